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

	"smd/internal/driver"
	"smd/internal/driver/host"
	"smd/internal/guard/core"
	"smd/internal/guard/wire"
	"smd/internal/ha"
	"smd/internal/sys/proc"
)

// Client is a daemon's connection to its guard.
type Client struct {
	home   home
	socket string
	link   *link
	scope  proc.Scope
	guard  *os.File // a pidfd, or nil if the guard had gone already
	events chan wire.Event
	closed chan struct{}
	close  func()
	// session is that of the last extension. Only Send uses it.
	session ha.SessionID

	// The client keeps its own journal, so that KillGuard needs no disk.
	mu      sync.Mutex
	started map[string]driver.Unit
	stops   map[string]uint64 // the request that stops a started unit
}

func newClient(o Options, h home, l *link, pid int, w welcome) *Client {
	c := &Client{
		home: h, socket: o.Socket, link: l, scope: w.Scope, events: make(chan wire.Event, 256), closed: make(chan struct{}),
		started: map[string]driver.Unit{}, stops: map[string]uint64{},
	}
	c.close = sync.OnceFunc(func() { close(c.closed) })
	c.guard, _ = proc.OpenPID(pid)
	for name, u := range w.Hello.Units {
		if core.Journaled(&u.Unit.Service) {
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
		} else if r.Action == driver.Start && core.Journaled(&r.Unit.Service) {
			c.started[name] = *r.Unit
			delete(c.stops, name)
		}
		c.mu.Unlock()
	}
	if r.Settings != nil {
		settings := *r.Settings
		settings.Socket = c.socket
		r.Settings = &settings
	}
	if r.Op == wire.Extend && r.Grant.Session == c.session {
		// A renewal changes only the deadline, so it need not wait for thousands of starts.
		postFirst(c.link, r)
		return
	}
	if r.Op == wire.Extend {
		c.session = r.Grant.Session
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

// Unsaved returns the lines that are to outlast the guard, each once. It can wait a few seconds for some.
func (c *Client) Unsaved(ctx context.Context, wait bool) (map[string][]wire.LogLine, error) {
	page, err := c.query(ctx, &logQuery{Unsaved: true, Wait: wait})
	return page.Unsaved, err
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

// KillGuard kills the guard, which may be dead or frozen, and then what it had started.
// It returns nil once no process tree of that guard, and no unit or address of
// a domain, is left. Agents are left to the next guard, which undoes them as
// best it can and lists them in its Hello.
func (c *Client) KillGuard(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, host.KillWait, host.ErrTimeout)
	defer cancel()
	c.Drop()
	c.mu.Lock()
	left := leftovers{Scope: c.scope, Units: slices.Collect(maps.Values(c.started))}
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
