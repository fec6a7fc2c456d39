package services

import (
	"strings"

	"smd/internal/state"
)

// Publish finds, up to limit writes, whatever the store does not yet know of this node's services. It returns
// their reports, and adds the rest to a change. The ledger goes first, since the decision to swact depends on it.
func (s *Supervisor) Publish(view *state.View, c *state.Change, limit int) (reports []state.KeyedReport) {
	if s.summaries == nil {
		return nil
	}
	for _, svc := range s.services {
		if svc.entry != nil && *svc.entry != view.Ledger.Value(svc.key) && c.Len() < limit {
			view.Ledger.Put(c, svc.key, *svc.entry)
		}
	}
	for _, svc := range s.services {
		if c.Len()+len(reports)+2 > limit {
			break
		}
		if r := s.describe(svc); r != view.Services.Value(svc.key) {
			s.keepEarlier(view, svc.spec.Name, c)
			reports = append(reports, state.KeyedReport{Key: svc.key, Report: r})
		}
	}
	return reports
}

// Sweep adds to a change the deletion of this node's records of services that it no longer has.
func (s *Supervisor) Sweep(view *state.View, c *state.Change, limit int) {
	for key, r := range view.Services.All() {
		name, mine := strings.CutPrefix(key, s.node+"/")
		switch {
		case !mine || s.byName[name] != nil || c.Len()+3 > limit:
		case !mayHaveOutlivedSmd(r) || r.Of != s.Identity || s.dropped[name]:
			s.keepEarlier(view, name, c)
			view.Services.Delete(c, key)
			view.Ledger.Delete(c, key)
		case !r.Forgotten:
			view.Services.Put(c, key, forgotten(r))
		}
	}
}

// mayHaveOutlivedSmd reports whether the last daemon may have left a service running, of which this one knows only by its record.
func mayHaveOutlivedSmd(r state.ServiceReport) bool {
	stuck := r.NeedsNoLease() && r.Condition == state.ActionFailure
	return stuck || r.Unsaved && r.State != state.Disabled
}

// forgotten makes the record that of a failed stop, which raises an alarm and keeps the service from every domain.
func forgotten(r state.ServiceReport) state.ServiceReport {
	r.Forgotten = true
	r.Desired = state.Disabled
	r.State = state.Disabling
	r.Status = state.StatusFailed
	r.Condition = state.ActionFailure
	r.Reason = "smd ended before it had stopped, so it may still run; put it back in the config as it was and remove it again, or reboot the node"
	return r
}

// keepEarlier sets the record of a service aside if it is of another node of this name, which may run it still.
func (s *Supervisor) keepEarlier(view *state.View, service string, c *state.Change) {
	key := state.OnNode(s.node, service)
	r := view.Services.Value(key)
	if r.NeedsNoQuorum {
		// Whatever it last said, it may hold the address, as if that were all-active.
		r.AllActive = true
		r.State = state.Unknown
	}
	// Another machine starts again what it had stopped, if it boots cut off. This one has lost the data to do so.
	ended := r.State == state.Disabled && s.Identity.SameMachine(r.Of)
	if r.NeedsNoLease() && !ended && !s.Identity.Continues(r.Of) && !view.OffSince(s.node, r.Of, view.Services.Rev(key)) {
		view.Services.Put(c, state.OnNode(state.Earlier(s.node), service), r)
	}
}
