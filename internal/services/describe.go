package services

import (
	"cmp"
	"fmt"

	"smd/internal/driver"
	"smd/internal/state"
	"smd/internal/text/say"
)

// noteState keeps track of when a service came into its present state.
func (s *Supervisor) noteState(svc *service) {
	stateName := currentState(svc)
	if stateName == svc.stateName {
		return
	}
	// What the last daemon reported still holds for a service that outlived it.
	if stored := s.world.View.Services.Value(svc.key); svc.stateName == "" && stored.State == stateName && stored.PID == svc.pid {
		svc.stateName = stateName
		svc.since = stored.Since
		return
	}
	svc.stateName = stateName
	svc.since = s.world.Time
}

func currentState(svc *service) string {
	top := svc.top
	base := svc.base
	switch {
	case base.Phase < Down:
		return state.Initial
	case svc.failure != nil && svc.failure.Presence == driver.Absent:
		return state.Disabled
	case top != base && top.StopReason != "":
		return state.EnabledGoStandby
	case base.StopReason != "":
		return state.Disabling
	case top.Phase == Up:
		return state.EnabledActive
	case top.present() || top.awaitsStore:
		return startingState(svc, top)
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
		Desired: state.EnabledStandby, State: svc.stateName, Since: svc.since, PID: svc.pid,
		Condition: svc.condition, Order: svc.order, Settled: true, Lingers: svc.whyLingers, AllActive: svc.spec.Domain == "", Copy: svc.spec.Promotable(),
	}
	switch {
	case s.world.Evict != "" || svc.stoppedBy != "" || svc.removed:
		r.Desired = state.Disabled
	case svc.spec.Domain == "" || s.role(svc).Run:
		r.Desired = state.EnabledActive
	}
	for _, v := range svc.vertices() {
		r.Settled = r.Settled && (v.Phase == Stuck || (v.Phase == Up && v.StopReason == "") || (v.Phase == Down && v.decision.Stalled))
	}
	r.Turn = s.describeTurn(svc)
	r.Settled = r.Settled && !r.Turn.Holds() && r.Turn.Phase != state.TurnWaiting
	r.NeedsNoQuorum = svc.spec.IP != nil && s.role(svc).QuorumOptional
	r.Unsaved = !svc.saved && svc.spec.OutlivesSmd()
	if r.NeedsNoLease() || r.NeedsNoQuorum {
		r.Of = s.Identity
	}
	r.Status, r.Reason = s.explain(svc)
	if d := svc.explained().decision; d.Cause == AwaitsNeed || d.Cause == AwaitsStart {
		r.WaitsFor = s.graph.Vertices[d.Other].Service.Name
	}
	r.Said = s.agentsWords(svc, r.Status)
	if degraded := svc.watchWith(driver.Degraded); degraded != nil {
		r.Rival = degraded.Last.Rival
	}
	if cmp.Or(svc.top.stopFailure, svc.base.stopFailure) != "" {
		r.Condition = state.ActionFailure
	} else if r.Status == state.StatusFailed && s.ledger(svc).Marked {
		r.Condition = state.RecoveryFailure
	}
	if svc.control.UnmanagedBy != "" && svc.failure == nil {
		r.Reason += "; unmanaged by " + svc.control.UnmanagedBy
	}
	return r
}

// describeTurn leaves the last daemon's word as it is, until this one has taken it over.
func (s *Supervisor) describeTurn(svc *service) state.Turn {
	if !svc.turn.restored {
		return s.world.View.Services.Value(svc.key).Turn
	}
	return svc.turn.Turn
}

// explained returns the vertex that accounts for the service's state.
func (svc *service) explained() *vertex {
	if !svc.top.present() && (svc.base.Phase != Up || svc.base.StopReason != "" || !svc.top.intent.Run) {
		return svc.base
	}
	return svc.top
}

// explain gives a service's status and the one sentence for its state.
func (s *Supervisor) explain(svc *service) (status, reason string) {
	v := svc.explained()
	entry := s.ledger(svc)
	if svc.downByFailure && v.intent.Run {
		status = state.StatusFailed
	}
	waiting := v.decision.Why(s.graph)
	switch {
	case v.Phase < Down:
		return "", "finding out whether it is running"
	case v.stopFailure != "":
		return state.StatusFailed, v.stopFailure + "; smd keeps trying, and nothing takes its place meanwhile"
	case svc.failure != nil:
		return state.StatusFailed, fmt.Sprintf("%s; not restarted, as %s", svc.failure.Reason, s.suspendedReason(svc))
	case v.StopReason != "" && waiting != "":
		return status, v.StopReason + "; " + waiting
	case v.StopReason != "":
		return status, "stopping: " + v.StopReason
	case v.Phase == Starting || v.awaitsStore:
		return "", "starting"
	case svc.restarting:
		return "", "being restarted through systemd"
	case v.Phase == Checking:
		return "", svc.awaitedCheck()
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
	switch degraded, unsure := svc.watchWith(driver.Degraded), svc.unsureWatch(); {
	case svc.condition != "":
		return state.StatusDegraded, running + ", but " + svc.condition
	case degraded != nil:
		return state.StatusDegraded, running + ", but degraded: " + degraded.Last.Reason
	case unsure != nil:
		return state.StatusWarn, running + ", but a check gave a bad answer: " + unsure.Last.Reason
	case svc.turn.Phase == state.TurnHalted:
		return state.StatusDegraded, fmt.Sprintf("%s under the earlier config, since %s; mend that, or run 'smd config rollback'", running, svc.turn.why)
	case svc.turn.why != "":
		return "", running + "; " + svc.turn.why
	case entry.Marked && svc.top.present():
		return state.StatusWarn, fmt.Sprintf("%s on trial; it last %s, and must stay healthy for %s", running, entry.Last.Reason, say.Duration(stable))
	case entry.Failures > 0 && !entry.Marked:
		return "", fmt.Sprintf("%s after restart %d of %d; it last %s", running, entry.Failures, svc.spec.Restart.Budget, entry.Last.Reason)
	case svc.turn.trial != nil:
		return "", running + "; making sure that it stays well"
	}
	return "", running
}

// agentsWords returns what the service's agent said of the trouble that a status stands for.
func (s *Supervisor) agentsWords(svc *service, status string) string {
	switch troubled := cmp.Or(svc.watchWith(driver.Degraded), svc.unsureWatch()); {
	case status == "":
		return svc.notice
	case svc.top.stopFailure != "":
		return svc.top.stopFailureSaid
	case svc.base.stopFailure != "":
		return svc.base.stopFailureSaid
	case svc.failure != nil:
		return svc.failure.Said
	case troubled != nil:
		return troubled.Last.Said
	case svc.condition != "":
		return ""
	}
	return s.ledger(svc).Last.Said
}
