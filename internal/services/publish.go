package services

import (
	"strings"

	"smd/internal/state"
)

// Publish adds to a change, up to limit writes, whatever the store does not yet
// know of this node's services. The ledger goes first, since the decision to swact depends on it.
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
	const forgotten = "its stop had failed when smd was stopped, so it may still run; put it back in the config as it was and remove it again, or reboot the node"
	for key, r := range view.Services.All() {
		name, mine := strings.CutPrefix(key, s.node+"/")
		switch {
		case !mine || s.byName[name] != nil || c.Len()+2 > limit:
		case r.StuckIn == "" || r.StuckIn != s.Boot || s.dropped[name]:
			view.Services.Delete(c, key)
			view.Ledger.Delete(c, key)
		case r.Reason != forgotten:
			r.Reason = forgotten
			view.Services.Put(c, key, r)
		}
	}
}
