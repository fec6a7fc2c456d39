package command

import (
	"smd/internal/config"
	"smd/internal/engine"
	"smd/internal/maintenance"
	"smd/internal/replica"
	"smd/internal/services"
	"smd/internal/state"
	"smd/internal/swact"
)

// Swact stores a request for a planned swact, and returns the domain's full name.
func (r Runner) Swact(domain string, req swact.Request, by maintenance.Caller, dryRun bool) (string, Outcome, error) {
	if err := maintenance.CleanText("reason", &req.Reason); err != nil {
		return "", Outcome{}, err
	}
	if req.Reason != "" {
		req.Reason = "requested by " + by.Name + ": " + req.Reason
	}
	var name string
	o, err := r.change(dryRun, func(s *engine.Snapshot, now state.Time, c *state.Change) error {
		spec, err := swact.FindDomain(s.Config, domain)
		if err != nil {
			return err
		}
		name = spec.Name
		_, err = s.Maintenance(now).Swact(spec, req, by, c)
		return err
	})
	return name, o, err
}

// CancelSwact takes back a swact that is still waiting.
func (r Runner) CancelSwact(domain string, id uint64, by string) error {
	_, err := r.Change(func(s *engine.Snapshot, now state.Time, c *state.Change) error {
		spec, err := swact.FindDomain(s.Config, domain)
		if err != nil {
			return err
		}
		return swact.Cancel(s.Cluster(spec, now), id, by, c)
	})
	return err
}

// Lock stores a request for a lock.
func (r Runner) Lock(req maintenance.LockRequest, dryRun bool) (Outcome, error) {
	return r.change(dryRun, func(s *engine.Snapshot, now state.Time, c *state.Change) error {
		req.Silent = r.silentPeers(s.Node)
		_, err := s.Maintenance(now).Lock(req, c)
		return err
	})
}

// Unlock stores a request for an unlock.
func (r Runner) Unlock(req maintenance.LockRequest, dryRun bool) (Outcome, error) {
	return r.change(dryRun, func(s *engine.Snapshot, now state.Time, c *state.Change) error {
		_, err := s.Maintenance(now).Unlock(req, c)
		return err
	})
}

// WithdrawLock takes back a lock that has not been reached.
func (r Runner) WithdrawLock(node string, id uint64, by maintenance.Caller) (Outcome, error) {
	return r.Change(func(s *engine.Snapshot, now state.Time, c *state.Change) error {
		_, err := s.Maintenance(now).Withdraw(node, id, by, c)
		return err
	})
}

// silentPeers names the members that the store cannot reach. Their leases may not have ended yet.
func (r Runner) silentPeers(self string) []string {
	var names []string
	for _, m := range r.StoreStatus().Members {
		if !m.Reachable && m.Name != self {
			names = append(names, m.Name)
		}
	}
	return names
}

// Control stores an order for a service, and returns its serial.
func (r Runner) Control(order services.Order) (serial uint64, err error) {
	if err := maintenance.CleanText("reason", &order.Reason); err != nil {
		return 0, err
	}
	_, err = r.Change(func(s *engine.Snapshot, _ state.Time, c *state.Change) (err error) {
		serial, err = order.Store(s.Config, s.Stored, c)
		return err
	})
	return serial, err
}

// Pause suspends or resumes all automatic recovery.
func (r Runner) Pause(paused bool, by, reason string) error {
	if err := maintenance.CleanText("reason", &reason); err != nil {
		return err
	}
	_, err := r.Change(func(s *engine.Snapshot, _ state.Time, c *state.Change) error {
		services.Pause(s.Stored, paused, by, reason, c)
		return nil
	})
	if err != nil {
		return err
	}
	// The operator may pull a cable as soon as this returns.
	s, heard := r.Await(Patience, func(s *engine.Snapshot) bool { return s.Stored.Paused() != paused || unaware(s, paused) == "" })
	if paused && !heard {
		return state.Refuse(state.NotNow, "automatic recovery is paused, but %s has not confirmed it, and would still stop its services without quorum; "+
			"once its daemon runs, run 'smd pause' again", unaware(s, paused))
	}
	return nil
}

// unaware names a controller that holds a lease, and has yet to act on a pause or on its end.
func unaware(s *engine.Snapshot, paused bool) string {
	outdated := state.PauseOn
	if paused {
		outdated = state.PauseOff
	}
	for _, node := range s.Config.Controllers() {
		if report, live := s.Stored.Report(node); live && report.Pause == outdated {
			return node
		}
	}
	return ""
}

// Fence begins to power a node off, or with order.ConfirmDown records that it is off.
func (r Runner) Fence(node string, order engine.FenceOrder) (record state.Fence, err error) {
	known := r.latest()
	if _, err := swact.FindNodeOrHolder(known.Config, known.Stored, node); err != nil {
		return record, err
	}
	// A node of a pair that has lost its peer can store nothing, so its engine takes the order.
	if _, member := known.Config.Node(node); member && known.Config.Pair() && node != known.Node && !r.StoreStatus().Quorum {
		err := r.GoOnAlone(order)
		return r.latest().Stored.Fences.Value(node), err
	}
	_, err = r.Change(func(s *engine.Snapshot, now state.Time, c *state.Change) error {
		target, err := swact.FindNodeOrHolder(s.Config, s.Stored, node)
		if err != nil {
			return err
		}
		f := swact.Fencing{Config: s.Config, View: s.Stored, Now: now, Target: target}
		if order.ConfirmDown {
			record, err = f.ConfirmDown(c, order.By, order.Epoch)
		} else {
			record, err = f.Request(c, order.By)
		}
		return err
	})
	return record, err
}

// RecordFenceTest stores what an operator's test of a fence device has shown.
func (r Runner) RecordFenceTest(target config.Node, reading swact.Reading) error {
	reading.ByOperator = true
	_, err := r.Change(func(s *engine.Snapshot, now state.Time, c *state.Change) error {
		swact.Fencing{Config: s.Config, View: s.Stored, Now: now, Target: target}.Record(reading, c)
		return nil
	})
	return err
}

// Mark stores a word on one copy of a promotable service.
func (r Runner) Mark(mark replica.Mark) (Outcome, error) {
	return r.Change(func(s *engine.Snapshot, now state.Time, c *state.Change) error {
		return mark.Store(s.Config, s.Stored, now, c)
	})
}
