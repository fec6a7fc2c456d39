package core

import (
	"fmt"
	"maps"
	"slices"

	"smd/internal/guard/wire"
)

// caller is a request that waits for its reply.
type caller struct {
	daemon  ID
	request uint64
}

func (g *Guard) request(r wire.Request) {
	from := caller{daemon: g.daemon, request: r.ID}
	switch {
	case r.Op == wire.Extend:
		g.answer(from, g.extend(r.Grant))
	case r.Op == wire.Arm:
		g.answer(from, g.authority.Arm(r.Session, r.Domain, r.Epoch, g.now))
	case r.Op == wire.Keep:
		g.answer(from, g.keep(r.Domain, r.Epoch, r.Keep))
	case r.Op == wire.Disarm:
		g.disarm(from, r.Domain, r.Epoch)
	case r.Op == wire.Act && r.Unit != nil:
		g.act(from, r.Action, *r.Unit)
	case r.Op == wire.Run && r.Task != nil:
		g.runTask(from, *r.Task)
	case r.Op == wire.Forget && r.Task != nil:
		g.forgetTask(from, r.Task.ID)
	case r.Op == wire.Lost:
		g.losses = append(g.losses, loss{r.Domain, r.Epoch})
		g.answer(from, nil)
	case r.Op == wire.Configure && r.Settings != nil:
		g.configure(*r.Settings)
		g.answer(from, nil)
	case r.Op == wire.Quit:
		g.quit(from)
	default:
		g.answer(from, fmt.Errorf("the guard does not understand this %q request", r.Op))
	}
}

func (g *Guard) configure(s wire.Settings) {
	g.expectWatchdog(s.Watchdog)
	g.settings = s
	g.emit(ApplySettings{Settings: s})
}

// reply skips a caller whose daemon has gone, since the next daemon uses the same request IDs.
func (g *Guard) reply(e wire.Event, to ...caller) {
	e.Kind = wire.Reply
	for _, c := range to {
		if c.daemon == g.daemon {
			e.ID = c.request
			g.notify(e)
		}
	}
}

// answer replies with success, or with a refusal if err is set.
func (g *Guard) answer(to caller, err error) {
	var e wire.Event
	if err != nil {
		e.Refused = err.Error()
	}
	g.reply(e, to)
}

// notify drops the event if there is no daemon. The next one learns the state from Hello.
func (g *Guard) notify(e wire.Event) {
	if g.daemon != 0 {
		g.emit(Send{Event: e})
	}
}

// Hello describes the guard to a daemon that has just connected. The shell adds its PID and version.
func (g *Guard) Hello() wire.Hello {
	h := wire.Hello{
		Authority:  g.copyAuthority(),
		Units:      map[string]wire.UnitState{},
		Tasks:      slices.Sorted(maps.Keys(g.tasks)),
		Leaving:    g.leaving,
		Protection: g.protection,
	}
	for name, u := range g.units {
		if u.held || u.unconfirmed != 0 {
			h.Units[name] = u.state()
		}
	}
	return h
}
