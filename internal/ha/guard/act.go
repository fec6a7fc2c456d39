package guard

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"time"

	"smd/internal/clock"
	"smd/internal/ha/guard/wire"
	"smd/internal/services/driver"
	"smd/internal/services/host"
	"smd/internal/services/output"
)

func (g *guard) act(from caller, kind driver.Action, want driver.Unit) {
	if err := checkAction(kind, &want.Service); err != nil {
		from.answer(err)
		return
	}
	u := g.unit(want.Service.Name)
	if n := len(u.queue); n > 0 {
		if last := u.queue[n-1]; last.kind == kind && last.cause == nil && !last.own && (!last.starts() || last.want.Epoch == want.Epoch) {
			last.callers = append(last.callers, from)
			return
		}
	}
	if kind == driver.Stop && !u.spec.Service.Agent() {
		u.cut(host.ErrStopAsked, driver.Start)
	}
	g.enqueue(&action{unit: u, kind: kind, want: want, callers: []caller{from}, done: make(chan struct{})})
}

func (g *guard) unit(name string) *unit {
	if g.units[name] == nil {
		g.units[name] = &unit{log: &output.Log{}}
	}
	return g.units[name]
}

func (g *guard) enqueue(a *action) {
	u := a.unit
	if u.queue = append(u.queue, a); len(u.queue) == 1 {
		g.advance(u)
	}
}

// advance begins the unit's next action, after settling those that need no driver.
func (g *guard) advance(u *unit) {
	for len(u.queue) > 0 {
		a := u.queue[0]
		if a.cause == nil && a.starts() {
			a.cause = g.admit(a)
		}
		switch {
		case a.after != nil:
			go g.advanceAfter(a)
			return
		case a.cause != nil:
			a.result = host.Unsure(a.cause.Error())
			if !u.live {
				a.result.Presence = driver.Absent
			}
		case a.own && a.want.Epoch != 0 && a.want.Epoch != u.spec.Epoch:
			a.result = host.Healthy(driver.Absent)
		case u.held && !u.live && a.kind == driver.Stop && (u.last.OK() || u.last.Hopeless):
			a.result = host.Healthy(driver.Absent) // the guard has stopped it already, or it never began
			u.record(a)
			g.journal.prune()
		default:
			g.begin(a)
			return
		}
		g.settle(a)
	}
}

func (g *guard) advanceAfter(a *action) {
	<-a.after
	g.mu.Lock()
	defer g.mu.Unlock()
	a.after = nil
	g.advance(a.unit)
}

// admit says why a start or a promotion may not happen now, if so.
func (g *guard) admit(a *action) error {
	u, s := a.unit, &a.want.Service
	switch {
	case g.closing:
		return errClosing
	case u.live && u.spec.Service.Domain != s.Domain:
		return fmt.Errorf("%s still runs as part of another domain; stop it first", s.Name)
	case u.evicted && u.live && !s.Agent():
		return fmt.Errorf("%s is left from a closed epoch; stop it first", s.Name)
	case a.needsEpoch():
		return g.authority.Allows(s.Domain, a.want.Epoch, clock.Now())
	}
	return nil
}

func (g *guard) begin(a *action) {
	u := a.unit
	switch changed := !reflect.DeepEqual(u.spec.Service, a.want.Service); {
	// A probe keeps its instance, which watches what it found.
	case !u.live && (u.instance == nil || a.starts() || changed):
		u.gone()
		u.spec.Service = a.want.Service
		u.instance = g.newInstance(u)
	case changed && !a.own && u.spec.Service.Fingerprint() == a.want.Service.Fingerprint():
		// Timeouts change without a restart.
		u.spec.Service = a.want.Service
	}
	if a.starts() {
		g.starts++
		a.wasLive = u.live
		u.held, u.live, u.order = true, true, g.starts
		if a.needsEpoch() {
			u.spec.Epoch, u.evicted = a.want.Epoch, false
		} else if u.spec.Epoch == 0 {
			u.evicted = false
		}
	}
	if a.kind == driver.Stop {
		u.up = false
	}
	ctx, cancel := context.WithCancelCause(context.Background())
	a.cancel = cancel
	var noted <-chan struct{}
	if a.needsEpoch() && journaled(&u.spec.Service) {
		noted = g.journal.add(u.spec)
	}
	instance, spec, env, began := u.instance, u.spec, g.env, time.Now()
	go func() {
		g.journal.await(noted)
		result := g.perform(ctx, a, instance, spec, env)
		result.Took = time.Since(began)
		g.finish(a, result)
	}()
}

func (g *guard) perform(ctx context.Context, a *action, instance host.Instance, spec driver.Unit, env []string) driver.Result {
	if a.needsEpoch() && spec.Service.Agent() {
		// The other nodes count on the watchdog to end what an agent starts.
		if _, err := g.tendWatchdog(); err != nil && !errors.Is(err, errStarving) {
			r := host.Failed(driver.Absent, err.Error())
			if r.Hopeless = true; a.wasLive {
				r.Presence = driver.Unknown
			}
			return r
		}
	}
	limit := host.Timeout(&spec.Service, a.kind)
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("%w after %s", host.ErrTimeout, limit))
	defer cancel()
	env = slices.Concat(env, []string{"SMD_SERVICE=" + spec.Service.Name, "SMD_EPOCH=" + strconv.FormatUint(spec.Epoch, 10)})
	return instance.Do(ctx, host.Call{Action: a.kind, Timeout: limit, Env: env, Allowed: func() error { return g.allowed(a) }})
}

func (g *guard) finish(a *action, result driver.Result) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.expire()
	u := a.unit
	a.result = result
	u.record(a)
	if a.kind != driver.Probe && u.spec.Epoch == 0 && journaled(&u.spec.Service) {
		g.journal.prune()
	}
	if a.own && !result.OK() {
		g.log.Error("cannot "+string(a.kind)+" a service", "service", u.spec.Service.Name, "reason", result.Reason)
	}
	g.settle(a)
	if news := u.news; news != nil {
		u.news = nil
		g.announceEnd(u, *news)
	}
	g.advance(u)
}

// allowed is the last word before a driver starts something.
func (g *guard) allowed(a *action) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if now := g.expire(); a.cause == nil && a.needsEpoch() {
		a.cause = g.authority.Allows(a.want.Service.Domain, a.want.Epoch, now)
	}
	return a.cause
}

// settle answers the first action of its unit's queue, and drops it.
func (g *guard) settle(a *action) {
	event := wire.Event{Service: a.want.Service.Name, Result: a.result}
	if a.cause != nil {
		event.Refused = a.cause.Error()
	}
	for _, c := range a.callers {
		c.reply(event)
	}
	if a.cancel != nil {
		a.cancel(nil)
	}
	close(a.done)
	a.unit.queue = slices.Delete(a.unit.queue, 0, 1)
}

// ended hears from an instance that its service failed.
func (g *guard) ended(u *unit, from host.Instance, r driver.Result) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.expire()
	switch {
	case u.instance != from:
	case len(u.queue) > 0 && (u.queue[0].kind != driver.Probe || !u.up):
		u.news = &r
	default:
		// A slow monitor must not hold the news back, nor contradict it later.
		g.announceEnd(u, r)
		u.cut(errors.New("the service has ended meanwhile"), driver.Probe)
	}
}

func (g *guard) announceEnd(u *unit, r driver.Result) {
	if !u.up || u.evicted {
		return
	}
	u.up, u.last = false, r
	if r.Presence == driver.Absent {
		if u.gone(); journaled(&u.spec.Service) {
			g.journal.prune()
		}
	}
	g.daemon.send(wire.Event{Kind: wire.Ended, Service: u.spec.Service.Name, Result: r})
}
