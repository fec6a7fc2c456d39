package guard

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"smd/internal/ha/guard/wire"
	"smd/internal/services/driver"
	"smd/internal/services/host"
	"smd/internal/services/proc"
)

// Client is a daemon's connection to its guard.
type Client struct {
	home   home
	link   *link
	scope  proc.Scope
	guard  *os.File // a pidfd, or nil if the guard had gone already
	events chan wire.Event
	closed chan struct{}
	close  func()

	// The client keeps its own journal, so that Abolish needs no disk.
	mu      sync.Mutex
	started map[string]driver.Unit
	stops   map[string]uint64 // the request that stops a started unit
}

func newClient(o Options, l *link, pid int, w welcome) *Client {
	c := &Client{
		home: o.home(), link: l, scope: w.Scope, events: make(chan wire.Event, 256), closed: make(chan struct{}),
		started: map[string]driver.Unit{}, stops: map[string]uint64{},
	}
	c.close = sync.OnceFunc(func() { close(c.closed) })
	c.guard, _ = proc.OpenPID(pid)
	for name, u := range w.Hello.Units {
		if journaled(&u.Unit.Service) {
			c.started[name] = u.Unit
		}
	}
	go c.receive()
	return c
}

// Send passes a request on. It never blocks. If the guard is gone, Events closes and no reply comes.
func (c *Client) Send(r wire.Request) {
	if r.Op == wire.Act && r.Unit != nil {
		name := r.Unit.Service.Name
		c.mu.Lock()
		if _, started := c.started[name]; started && r.Action == driver.Stop {
			c.stops[name] = r.ID
		} else if r.Action == driver.Start && journaled(&r.Unit.Service) {
			c.started[name] = *r.Unit
			delete(c.stops, name)
		}
		c.mu.Unlock()
	}
	post(c.link, r)
}

// Events delivers the guard's events in order. It closes when the guard is gone.
func (c *Client) Events() <-chan wire.Event { return c.events }

func (c *Client) receive() {
	defer close(c.events)
	for {
		e, err := receive[wire.Event](c.link)
		if err != nil {
			return
		}
		c.mu.Lock()
		if id, ok := c.stops[e.Service]; ok && e.Kind == wire.Reply && e.ID == id && e.Result.Presence == driver.Absent {
			delete(c.started, e.Service)
			delete(c.stops, e.Service)
		}
		c.mu.Unlock()
		select {
		case c.events <- e:
		case <-c.closed:
			return
		}
	}
}

// Logs returns a service's output after an earlier page's Next, or its last
// lines if after is zero. With wait, an empty page waits a few seconds for more.
func (c *Client) Logs(ctx context.Context, service string, after int64, lines int, wait bool) (wire.LogPage, error) {
	query := &logQuery{Service: service, After: after, Lines: lines, Wait: wait}
	page, err := c.query(ctx, query)
	if errors.Is(err, io.EOF) || errors.Is(err, unix.ECONNRESET) {
		return c.query(ctx, query) // an upgrade of the guard drops the queries under way
	}
	return page, err
}

func (c *Client) query(ctx context.Context, query *logQuery) (wire.LogPage, error) {
	conn, err := c.home.dial()
	if err != nil {
		return wire.LogPage{}, fmt.Errorf("cannot reach the guard: %w", err)
	}
	l := newLink(conn)
	defer l.close()
	_ = conn.SetReadDeadline(time.Now().Add(logWait + answerWait))
	defer context.AfterFunc(ctx, l.close)()
	post(l, greeting{Logs: query})
	page, err := receive[wire.LogPage](l)
	if err != nil {
		return page, fmt.Errorf("cannot get the output from the guard: %w", errors.Join(ctx.Err(), err))
	}
	return page, nil
}

// Close disconnects, and leaves the guard and its services running.
func (c *Client) Close() error {
	c.link.flush(time.Second)
	c.Drop()
	return nil
}

// Drop disconnects at once, even if the guard has yet to read some requests.
func (c *Client) Drop() {
	c.close()
	c.link.close()
}

// Abolish kills the guard, dead or frozen as it may be, and does its killing.
// It returns nil once no process tree of that guard, and no unit or address of
// a domain, is left. Agents are left to the next guard, which undoes them as
// best it can and lists them in its Hello.
func (c *Client) Abolish(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, host.KillWait, host.ErrTimeout)
	defer cancel()
	c.Drop()
	c.mu.Lock()
	left := legacy{Scope: c.scope, Units: slices.Collect(maps.Values(c.started))}
	c.mu.Unlock()
	if c.guard != nil {
		proc.SignalPID(c.guard, unix.SIGKILL)
		// An exit can take tens of milliseconds, and the services must not have those.
		_ = left.sweep(ctx)
		if err := proc.AwaitPID(ctx, c.guard); err != nil {
			return fmt.Errorf("the guard has not ended after SIGKILL: %w", err)
		}
	}
	return left.sweep(ctx)
}
