package engine

import (
	"cmp"
	"log/slog"
	"time"

	"smd/internal/config"
	"smd/internal/guard/wire"
	"smd/internal/ha"
	"smd/internal/state"
	"smd/internal/swact"
	"smd/internal/sys/clock"
)

// keepRetry follows a refusal by a guard that has yet to be upgraded.
const keepRetry = time.Second

// keeping is how the guard keeps a domain's epoch past the lease.
type keeping struct {
	// epoch is the one that it has been told to keep, or zero.
	epoch    uint64
	unbacked bool
	told     ha.Keep
	// unanswered counts the requests that it has yet to confirm.
	unanswered int
	notBefore  clock.Instant
}

func (e *Engine) followKeep(spec config.Domain, d *domain, decision swact.Decision) {
	k := &d.keeping
	switch {
	case d.armed == 0:
	case decision.Keep && (decision.Unbacked || !e.waitsUntil(k.notBefore)):
		k.epoch = d.armed
		k.unbacked = decision.Unbacked
		e.renewKeep(spec, d)
	case k.epoch != 0:
		k.epoch = 0
		k.unbacked = false
		e.tellKeep(spec.Name, d, ha.Keep{})
	}
}

// renewKeeps has the guard drop the addresses of a daemon that has stalled, as it would with the lease.
func (e *Engine) renewKeeps() {
	for _, spec := range e.configs.whole.Domains {
		if d := e.domains[spec.Name]; spec.QuorumOptional && d != nil && d.keeping.epoch != 0 {
			e.renewKeep(spec, d)
		}
	}
}

func (e *Engine) renewKeep(spec config.Domain, d *domain) {
	k, timing := &d.keeping, e.configs.whole.Timing
	want := ha.Keep{Until: ha.Forever}
	if spec.QuorumOptional {
		want.Rank = e.cluster(spec).Rank(e.Node)
		want.Unbacked = k.unbacked
	}
	if spec.QuorumOptional && !e.view.Paused() {
		want.Until = e.now.Add(e.leaseLength() - timing.Margin)
		if gain := want.Until.Sub(k.told.Until); gain >= 0 && (gain < timing.Renew || (gain < timing.Lease && k.unanswered > 0)) {
			want.Until = k.told.Until
		}
		e.wake(e.now.Add(timing.Renew))
	}
	if want != k.told {
		e.tellKeep(spec.Name, d, want)
	}
}

func (e *Engine) tellKeep(name string, d *domain, keep ha.Keep) {
	if !e.guard.connected {
		return
	}
	k, epoch := &d.keeping, d.armed
	renewal := k.told.Rank != 0 && keep.Until.Sub(k.told.Until).Abs() < e.configs.whole.Timing.Lease
	k.told = keep
	k.unanswered++
	e.ask(wire.Request{Op: wire.Keep, Domain: name, Epoch: epoch, Keep: keep}, func(reply wire.Event) {
		k.unanswered--
		e.stale = e.stale || !renewal || reply.Refused != "" || e.ending.suspending
		if reply.Refused != "" && k.epoch == epoch {
			e.logf(slog.LevelWarn, name, "the guard does not keep the services past the lease: %s", reply.Refused)
			*k = keeping{unanswered: k.unanswered, notBefore: e.now.Add(keepRetry)}
		}
	})
}

// epochClosed brings the end of an epoch that was kept.
func (e *Engine) epochClosed(event wire.Event) {
	if d := e.domain(event.Domain); d.armed == event.Epoch {
		d.close()
		why := cmp.Or(event.Refused, "its daemon did not renew it in time")
		e.event(state.Event{Kind: state.EventReleased, Subject: event.Domain, Reason: e.Node + " gave up domain " + event.Domain + ": " + why})
	}
}

// keepsConfirmed reports whether the guard has confirmed all that it was told about keeping.
func (e *Engine) keepsConfirmed() bool {
	for _, d := range e.domains {
		if d.keeping.unanswered > 0 {
			return false
		}
	}
	return true
}

// pauseState is "on" from when the guard keeps every epoch of the node, and until no record says so any more.
func (e *Engine) pauseState() state.PauseState {
	paused := e.view.Paused()
	for name, d := range e.domains {
		record := e.view.Domains.Value(name)
		kept := d.keeping.told.Until == ha.Forever
		switch {
		case d.armed == 0:
		case paused && (!kept || d.keeping.unanswered > 0):
			return state.PauseOff
		case !paused && record.Paused:
			return state.PauseOn
		}
	}
	if paused {
		return state.PauseOn
	}
	return state.PauseOff
}
