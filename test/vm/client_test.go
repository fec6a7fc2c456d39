//go:build chaos

package vm

import (
	"context"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"smd/internal/sys/clock"
	"smd/test/judge"
)

const (
	askInterval = 50 * time.Millisecond
	// A guest that answers before and after the other within this time never stopped. Two moves take longer.
	togetherWithin = time.Second
)

// client fetches lighttpd's page, which names its guest: from the floating address, and from each guest's own.
type client struct {
	*site
	// excused waives the verdict on two actives, for a test that measures how long they last.
	excused bool

	mu sync.Mutex
	// floating holds the answers at the floating address, and all those at any.
	floating, all []judge.Answer
}

// watch starts a client. The test fails if both guests ever serve at once.
func (s *site) watch() *client {
	c := &client{site: s}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for tick := time.Tick(askInterval); ctx.Err() == nil; <-tick {
			for _, ip := range []string{s.VIP, s.guests[0].ip, s.guests[1].ip} {
				running.Go(func() { c.ask(ctx, ip) })
			}
		}
	})
	s.t.Cleanup(func() {
		cancel()
		running.Wait()
		if at := c.together(); at != 0 && !c.excused {
			s.t.Errorf("both guests served at once, %s before the end", clock.Now().Sub(at))
		}
	})
	c.awaitAnswerFrom(s.guests...)
	return c
}

func (c *client) ask(ctx context.Context, ip string) {
	// Shorter than TCP's first retry, which would only repeat a later attempt.
	ctx, cancel := context.WithTimeout(ctx, 900*time.Millisecond)
	defer cancel()
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+ip+"/", nil)
	a := judge.Answer{Sent: clock.Now()}
	reply, err := (&http.Transport{DialContext: c.Client.Dial, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return
	}
	defer reply.Body.Close()
	page, err := io.ReadAll(reply.Body)
	if err != nil || reply.StatusCode != http.StatusOK {
		return
	}
	a.Node = strings.TrimSpace(string(page))
	c.mu.Lock()
	defer c.mu.Unlock()
	a.Received = clock.Now()
	c.all = append(c.all, a)
	if ip == c.VIP {
		c.floating = append(c.floating, a)
	}
}

func (c *client) answers() (floating, all []judge.Answer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clip(c.floating), slices.Clip(c.all)
}

// together returns a moment at which one guest served between two answers of the other, or zero.
func (c *client) together() clock.Instant {
	_, all := c.answers()
	for i, first := range all {
		var other clock.Instant
		for _, a := range all[i+1:] {
			if a.Received.Sub(first.Received) > togetherWithin {
				break
			}
			switch {
			case a.Node != first.Node && other == 0 && a.Sent > first.Received:
				other = a.Received
			case a.Node == first.Node && other != 0 && a.Sent > other:
				return other
			}
		}
	}
	return 0
}

// awaitAnswerFrom waits until one of the guests answers a new request at the floating address.
func (c *client) awaitAnswerFrom(guests ...*guest) {
	c.t.Helper()
	since := clock.Now()
	c.eventually("the client is answered", func() bool {
		floating, _ := c.answers()
		return slices.ContainsFunc(floating, func(a judge.Answer) bool {
			return a.Sent >= since && slices.ContainsFunc(guests, func(g *guest) bool { return g.name == a.Node })
		})
	})
}

// served returns when a guest's first and last answers since a moment came, at any address. Both are zero without one.
func (c *client) served(g *guest, since clock.Instant) (first, last clock.Instant) {
	_, all := c.answers()
	for _, a := range all {
		if a.Node == g.name && a.Received >= since {
			first = clock.Earliest(first, a.Received)
			last = a.Received
		}
	}
	return first, last
}

// outageSince is the longest time without an answer at the floating address.
func (c *client) outageSince(since clock.Instant) time.Duration {
	floating, _ := c.answers()
	return judge.Outage(floating, since, clock.Now())
}

// moves throws a fault, waits until a guest serves, and prints the outage.
func (c *client) moves(what string, to *guest, fault func()) (began clock.Instant) {
	c.t.Helper()
	began = clock.Now()
	fault()
	c.awaitAnswerFrom(to)
	c.figure(what, c.outageSince(began))
	return began
}

// undisturbed fails the test if something that it does restarts or moves lighttpd.
func (c *client) undisturbed(what string, active *guest, do func()) {
	c.t.Helper()
	const invocation = "systemctl show --value --property=InvocationID lighttpd"
	before := active.sh(invocation)
	began := clock.Now()
	do()
	c.awaitAnswerFrom(c.guests...)
	if after := active.sh(invocation); after != before {
		c.t.Fatalf("%s stopped lighttpd on %s", what, active)
	}
	c.figure(what, c.outageSince(began))
}
