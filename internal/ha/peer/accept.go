package peer

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"time"
)

const (
	handshakeTimeout = 3 * time.Second
	// protocolPrefix and a channel's name make the ALPN protocol.
	protocolPrefix = "smd1/"
	// welcome tells the caller that its certificate was accepted. TLS 1.3 has no message for that.
	welcome = 1
)

func (n *Network) accept(port net.Listener) {
	began := time.Now()
	for {
		raw, err := port.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil { // out of descriptors, most likely
			time.Sleep(50 * time.Millisecond)
			continue
		}
		if !n.handshakes.enter(raw) {
			_ = raw.Close()
			continue
		}
		go func() {
			err := n.admit(raw)
			if err == nil {
				return
			}
			_ = raw.Close()
			// A peer may call a channel that this node has yet to open. A real fault goes on for longer.
			if n.handshakes.refuse(raw) && n.ctx.Err() == nil && time.Since(began) > time.Second {
				n.log.Warn("refused a connection to the peer port", "from", raw.RemoteAddr().String(), "error", err)
			}
		}()
	}
}

// admit checks a caller, and hands its connection to the channel that it names.
func (n *Network) admit(raw net.Conn) error {
	ctx, cancel := context.WithTimeout(n.ctx, handshakeTimeout)
	defer cancel()
	setDeadTimeout(raw, streamDeadTimeout)
	secure := tls.Server(raw, n.serverConfig())
	if err := secure.HandshakeContext(ctx); err != nil {
		return err
	}
	n.handshakes.leave(raw)
	channel := strings.TrimPrefix(secure.ConnectionState().NegotiatedProtocol, protocolPrefix)
	n.mu.Lock()
	l := n.channels[channel]
	n.mu.Unlock()
	if l == nil {
		return fmt.Errorf("channel %q is not open", channel)
	}
	if _, err := secure.Write([]byte{welcome}); err != nil {
		return err
	}
	conn, err := n.track(secure)
	if err != nil {
		return err
	}
	select {
	case l.conns <- conn:
		return nil
	case <-l.closed:
	case <-ctx.Done():
	}
	return errors.Join(fmt.Errorf("nothing serves channel %q", channel), conn.Close())
}

func (n *Network) serverConfig() *tls.Config {
	identity := n.identity.Load()
	config := &tls.Config{
		MinVersion:             tls.VersionTLS13,
		Certificates:           []tls.Certificate{identity.Certificate},
		ClientAuth:             tls.RequireAnyClientCert,
		SessionTicketsDisabled: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			_, err := identity.Verify(state.PeerCertificates, time.Now())
			return err
		},
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	for channel := range n.channels {
		config.NextProtos = append(config.NextProtos, protocolPrefix+channel)
	}
	return config
}

// Listener opens a channel. Each connection that it gives is a *Conn.
func (n *Network) Listener(channel string) net.Listener {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.channels[channel] == nil {
		n.channels[channel] = &listener{network: n, channel: channel, conns: make(chan *Conn), closed: make(chan struct{})}
	}
	return n.channels[channel]
}

type listener struct {
	network *Network
	channel string
	conns   chan *Conn
	closed  chan struct{}
	once    sync.Once
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
	case <-l.network.ctx.Done():
	}
	return nil, net.ErrClosed
}

func (l *listener) Close() error {
	l.once.Do(func() {
		l.network.mu.Lock()
		defer l.network.mu.Unlock()
		delete(l.network.channels, l.channel)
		close(l.closed)
	})
	return nil
}

func (l *listener) Addr() net.Addr { return channelAddr(l.channel) }

type channelAddr string

func (channelAddr) Network() string  { return "peer" }
func (a channelAddr) String() string { return string(a) }
