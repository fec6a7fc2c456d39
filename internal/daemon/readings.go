package daemon

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"net"
	"sync/atomic"
	"time"

	"smd/internal/engine"
	"smd/internal/ha/peer"
)

const (
	// readingsChannel carries a line of JSON, which an empty line acknowledges.
	readingsChannel = "readings"
	maxReadings     = 1 << 20
	readingsTimeout = 2 * time.Second
)

// readingsLink sends this node's readings to one peer. Only the latest matter, so it keeps no queue.
type readingsLink struct {
	busy atomic.Bool
	conn net.Conn
}

// shareReadings is called on the loop, and waits for nothing.
func (d *daemon) shareReadings(readings engine.Readings) {
	for _, node := range d.snapshot().Config.NodeNames() {
		if node == d.Node {
			continue
		}
		if d.readingsLinks[node] == nil {
			d.readingsLinks[node] = &readingsLink{}
		}
		link := d.readingsLinks[node]
		if link.busy.Swap(true) {
			continue
		}
		go func() {
			reused := link.conn != nil
			err := d.sendReadings(link, node, readings)
			if err != nil && reused {
				err = d.sendReadings(link, node, readings) // the peer may have restarted
			}
			link.busy.Store(false)
			d.tell(func(e *engine.Engine) { e.ReadingsSent(node, err == nil) })
		}()
	}
}

func (d *daemon) sendReadings(link *readingsLink, node string, readings engine.Readings) (err error) {
	network := d.network.Load()
	if network == nil {
		return peer.ErrNotSent
	}
	if link.conn == nil {
		ctx, cancel := context.WithTimeout(d.done, readingsTimeout)
		defer cancel()
		conn, err := network.Dial(ctx, node, readingsChannel)
		if err != nil {
			return err
		}
		link.conn = conn
	}
	err = errors.Join(link.conn.SetDeadline(time.Now().Add(readingsTimeout)), json.NewEncoder(link.conn).Encode(readings))
	if err == nil {
		_, err = link.conn.Read(make([]byte, 1))
	}
	if err != nil {
		_ = link.conn.Close()
		link.conn = nil
	}
	return err
}

func (d *daemon) receiveReadings(conn *peer.Conn) {
	defer conn.Close()
	lines := bufio.NewScanner(conn)
	lines.Buffer(nil, maxReadings)
	for conn.Node != d.Node && lines.Scan() {
		var readings engine.Readings
		if json.Unmarshal(lines.Bytes(), &readings) != nil {
			return
		}
		d.tell(func(e *engine.Engine) { e.PeerRead(conn.Node, readings) })
		if _, err := conn.Write([]byte{'\n'}); err != nil {
			return
		}
	}
}
