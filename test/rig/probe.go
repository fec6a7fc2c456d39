package rig

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"smd/internal/sys/clock"
	"smd/test/judge"
)

// The times between a probe's connections.
const (
	Cheap = 50 * time.Millisecond // for tests
	Fine  = time.Millisecond      // for benchmarks
)

// WebPort is where the stand-in of WebConfig listens.
const WebPort = 8080

// Probe is a client that keeps opening connections to a stand-in, and records
// who answers. Attempts overlap, so that a lost one does not delay the next.
type Probe struct {
	c *Cluster
	// Stop ends the probe and waits for it. The end of the test does so too.
	Stop func()

	mu      sync.Mutex
	answers []judge.Answer
}

// Probe starts a client of WebPort on the floating address.
func (c *Cluster) Probe(interval time.Duration) *Probe { return c.ProbeAt(c.VIP, WebPort, interval) }

// ProbeAt starts a client of any address of the test network.
func (c *Cluster) ProbeAt(ip string, port int, interval time.Duration) *Probe {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	p := &Probe{c: c, Stop: func() { cancel(); running.Wait() }}
	c.mu.Lock()
	c.probes = append(c.probes, p)
	c.mu.Unlock()
	running.Go(func() {
		if err := c.Client.Do(func() error { return p.run(ctx, netip.MustParseAddr(ip), port, interval) }); err != nil {
			c.tb.Errorf("the client failed: %v", err)
		}
	})
	return p
}

func (p *Probe) run(ctx context.Context, ip netip.Addr, port int, interval time.Duration) error {
	family := unix.AF_INET6
	to := unix.Sockaddr(&unix.SockaddrInet6{Addr: ip.As16(), Port: port})
	if ip.Is4() {
		family = unix.AF_INET
		to = &unix.SockaddrInet4{Addr: ip.As4(), Port: port}
	}
	for tick := time.Tick(interval); ctx.Err() == nil; <-tick {
		fd, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
		if err != nil {
			return err
		}
		// Closing with a reset leaves no TIME_WAIT to use up the ports.
		if err := unix.SetsockoptLinger(fd, unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{Onoff: 1}); err != nil {
			return err
		}
		sent := clock.Now()
		if err := unix.Connect(fd, to); err != nil && !errors.Is(err, unix.EINPROGRESS) {
			unix.Close(fd)
			continue
		}
		go p.listen(os.NewFile(uintptr(fd), "probe"), sent)
	}
	return nil
}

func (p *Probe) listen(conn *os.File, sent clock.Instant) {
	defer conn.Close()
	line := make([]byte, 128)
	// Shorter than TCP's first retry, which would only repeat a later attempt.
	_ = conn.SetReadDeadline(time.Now().Add(900 * time.Millisecond))
	size, _ := conn.Read(line)
	a := judge.Answer{Sent: sent}
	if _, err := fmt.Sscan(string(line[:size]), &a.Node, &a.Epoch); err != nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	a.Received = clock.Now()
	p.answers = append(p.answers, a)
}

// Answers lists the answers so far, in the order received. The caller must not change them.
func (p *Probe) Answers() []judge.Answer {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clip(p.answers)
}

// AwaitAnswerFrom waits until one of the nodes answers a connection opened after this call.
func (p *Probe) AwaitAnswerFrom(nodes ...*Node) judge.Answer {
	p.c.tb.Helper()
	var found judge.Answer
	since := clock.Now()
	seen := len(p.Answers())
	p.c.Eventually(fmt.Sprintf("the client is answered by %v", nodes), func() bool {
		for _, found = range p.Answers()[seen:] {
			seen++
			if found.Sent >= since && slices.Contains(nodes, p.c.Node(found.Node)) {
				return true
			}
		}
		return false
	})
	return found
}

// OutageSince is the longest time without an answer since the given moment.
func (p *Probe) OutageSince(since clock.Instant) time.Duration {
	now := clock.Now()
	return judge.Outage(p.Answers(), since, now)
}
