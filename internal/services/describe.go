package services

import (
	"cmp"
	"fmt"
	"strings"

	"smd/internal/services/driver"
	"smd/internal/state"
)

// Publish adds to a change, up to limit writes, whatever the store does not yet
// know of this node's services. The ledger goes first, since policy rests on it.
func (s *Supervisor) Publish(view *state.View, c *state.Change, limit int) {
	if s.summaries == nil {
		return
	}
	for _, svc := range s.services {
		if svc.entry != nil && *svc.entry != view.Ledger.Value(svc.key) && c.Len() < limit {
			view.Ledger.Put(c, svc.key, *svc.entry)
		}
	}
	for _, svc := range s.services {
		if c.Len() >= limit {
			return
		}
		if r := s.describe(svc); r != view.Services.Value(svc.key) {
			view.Services.Put(c, svc.key, r)
		}
	}
}

// Sweep adds to a change the deletion of this node's records of services that it no longer has.
func (s *Supervisor) Sweep(view *state.View, c *state.Change, limit int) {
	for key := range view.Services.All() {
		if name, mine := strings.CutPrefix(key, s.node+"/"); mine && s.byName[name] == nil && c.Len()+2 <= limit {
			view.Services.Delete(c, key)
			view.Ledger.Delete(c, key)
		}
	}
}

// noteWord keeps track of when a service came into its present state.
func (s *Supervisor) noteWord(svc *service) {
	word := stateWord(svc)
	if word == svc.word {
		return
	}
	// What the last daemon reported still holds for a service that outlived it.
	if stored := s.world.View.Services.Value(svc.key); svc.word == "" && stored.State == word && stored.PID == svc.pid {
		svc.word, svc.since = word, stored.Since
		return
	}
	svc.word, svc.since = word, s.world.Time
}

func stateWord(svc *service) string {
	top, base := svc.top, svc.base
	switch {
	case base.Phase < Down:
		return state.Initial
	case svc.ailment != nil && svc.ailment.Presence == driver.Absent:
		return state.Disabled
	case top != base && top.Doom != "":
		return state.EnabledGoStandby
	case base.Doom != "":
		return state.Disabling
	case top.Phase == Up:
		return state.EnabledActive
	case top.present() || top.announced:
		return startingWord(svc, top)
	case base.Phase == Up:
		return state.EnabledStandby
	case base.present():
		return state.Enabling
	case base.decision.Cause == Throttled:
		return state.EnablingThrottle
	}
	return state.Disabled
}

func (s *Supervisor) describe(svc *service) state.ServiceReport {
	r := state.ServiceReport{
		Desired: state.EnabledStandby, State: svc.word, Since: svc.since, PID: svc.pid,
		Condition: svc.condition, Order: svc.order, Settled: true,
	}
	switch {
	case s.world.Evict != "" || svc.control.StoppedBy != "" || svc.removed:
		r.Desired = state.Disabled
	case svc.spec.Domain == "" || s.role(svc).Run:
		r.Desired = state.EnabledActive
	}
	for _, v := range svc.vertices() {
		r.Settled = r.Settled && (v.Phase == Stuck || (v.Phase == Up && v.Doom == "") || (v.Phase == Down && v.decision.Stalled))
	}
	r.Status, r.Reason = s.explain(svc)
	if cmp.Or(svc.top.stuck, svc.base.stuck) != "" {
		r.Condition = state.ActionFailure
	} else if r.Status == state.StatusFailed && s.ledger(svc).Marked {
		r.Condition = state.RecoveryFailure
	}
	if svc.control.UnmanagedBy != "" && svc.ailment == nil {
		r.Reason += "; unmanaged by " + svc.control.UnmanagedBy
	}
	return r
}

// explain gives a service's status and the one sentence for its state.
func (s *Supervisor) explain(svc *service) (status, reason string) {
	v, entry := svc.top, s.ledger(svc)
	if !v.present() && (svc.base.Phase != Up || svc.base.Doom != "" || !v.intent.Run) {
		v = svc.base
	}
	if svc.fell && v.intent.Run {
		status = state.StatusFailed
	}
	waiting := v.decision.Why(s.graph)
	switch {
	case v.Phase < Down:
		return "", "finding out whether it is running"
	case v.stuck != "":
		return state.StatusFailed, v.stuck + "; smd keeps trying, and nothing takes its place meanwhile"
	case svc.ailment != nil:
		return state.StatusFailed, fmt.Sprintf("%s; not restarted, as %s", svc.ailment.Reason, s.suspended(svc))
	case v.Doom != "" && waiting != "":
		return status, v.Doom + "; " + waiting
	case v.Doom != "":
		return status, "stopping: " + v.Doom
	case v.Phase == Starting || v.announced:
		return "", "starting"
	case v.Phase == Checking:
		return "", "started; waiting for its checks to pass"
	case v.Phase == Up:
		return s.explainRunning(svc, entry)
	case !v.intent.Run && entry.Marked:
		return "", fmt.Sprintf("%s; it spent its restart budget here, where it last %s", v.intent.Why, entry.Last.Reason)
	case v.intent.Parked:
		return state.StatusFailed, v.intent.Why
	}
	return status, cmp.Or(waiting, v.intent.Why)
}

func (s *Supervisor) explainRunning(svc *service, entry state.LedgerEntry) (status, reason string) {
	running := "running"
	if !svc.top.present() {
		running = "running as a standby"
	}
	stable := svc.spec.Restart.StableAfter
	switch degraded, doubted := svc.watchWith(driver.Degraded), svc.doubted(); {
	case svc.condition != "":
		return state.StatusDegraded, running + ", but " + svc.condition
	case degraded != nil:
		return state.StatusDegraded, running + ", but degraded: " + degraded.Last.Reason
	case doubted != nil:
		return state.StatusWarn, running + ", but a check gave a bad answer: " + doubted.Last.Reason
	case entry.Marked && svc.top.present():
		return state.StatusWarn, fmt.Sprintf("%s on trial; it last %s, and must stay healthy for %s", running, entry.Last.Reason, stable)
	case entry.Failures > 0 && !entry.Marked:
		return "", fmt.Sprintf("%s after restart %d of %d; it last %s", running, entry.Failures, svc.spec.Restart.Budget, entry.Last.Reason)
	}
	return "", running
}
