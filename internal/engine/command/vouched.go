package command

import (
	"smd/internal/engine"
	"smd/internal/reconfig"
	"smd/internal/state"
	"smd/internal/strategy"
)

// The commands in this file decide what runs on the controllers, so a controller signs what they store.

// CreateStrategy stores a plan.
func (r Runner) CreateStrategy(plan state.Plan, by string) (Outcome, error) {
	return r.changeStrategy(func(s *engine.Snapshot, now state.Time, c *state.Change) error {
		if err := MayRunStrategy(s); err != nil {
			return err
		}
		return strategy.Create(strategy.Cluster{Config: s.Config, View: s.Stored, Now: now}, plan, by, c)
	})
}

// OrderStrategy stores an order for the strategy.
func (r Runner) OrderStrategy(order strategy.Order) (Outcome, error) {
	return r.changeStrategy(func(s *engine.Snapshot, now state.Time, c *state.Change) error {
		if err := MayRunStrategy(s); err != nil && order.Verb != strategy.Delete {
			return err
		}
		order.Alarms = s.Alarms(now)
		return strategy.Execute(strategy.Cluster{Config: s.Config, View: s.Stored, Now: now}, order, c)
	})
}

// changeStrategy lets a witness repeat an order that is met already, which is how a command there follows a strategy.
func (r Runner) changeStrategy(decide Decider) (Outcome, error) {
	return r.Change(func(s *engine.Snapshot, now state.Time, c *state.Change) error {
		if err := decide(s, now, c); err != nil || c.Len() == 0 {
			return err
		}
		if err := s.Trust.MayChange(s.Stored, "the strategy"); err != nil {
			return err
		}
		return s.Trust.VouchForStrategy(s.Stored, c)
	})
}

// MayRunStrategy refuses to sign what somebody else has written, and a strategy that an older member would write to.
func MayRunStrategy(s *engine.Snapshot) error {
	if s.StrategyUnvouched {
		return state.Refuse(state.NotNow, "no controller has vouched for the stored strategy; remove it with 'smd strategy delete --force'")
	}
	if !s.Trust.Enforcing() {
		return nil
	}
	for _, node := range s.Config.NodeNames() {
		if report, ok := s.Stored.Reports.Get(node); ok && !report.CanVouch {
			return state.Refuse(state.NotNow, "a strategy must wait until every member can check vouchers: %s has no certificates, or its smd %s is too old", node, report.Version)
		}
	}
	return nil
}

// StoreConfig stores a config, in as many changes as that takes.
func (r Runner) StoreConfig(req reconfig.Request) (reconfig.Outcome, error) {
	for {
		var outcome reconfig.Outcome
		_, err := r.Change(func(s *engine.Snapshot, now state.Time, c *state.Change) (err error) {
			if err := s.Trust.MayChange(s.Stored, "the config"); err != nil {
				return err
			}
			cluster := reconfig.Cluster{Config: s.Config, View: s.Stored, Now: now, Members: r.StoreStatus().Members, InDoubt: s.InDoubt}
			outcome, err = cluster.Apply(AgainstTrusted(s, req), c)
			if err != nil || outcome.Unchanged || outcome.Again {
				return err
			}
			return s.Trust.VouchForConfig(s.Stored, c, s.Trust.Memory.Config.Then(outcome.Version, req.Config))
		})
		if err != nil || !outcome.Again {
			return outcome, err
		}
	}
}

// AgainstTrusted returns a request that starts from the node's own config, and replaces the stored one if that is not vouched for.
func AgainstTrusted(s *engine.Snapshot, req reconfig.Request) reconfig.Request {
	req.Node = s.Node
	if s.ConfigUnvouched {
		stored := s.Stored.Configs.Value(state.Current).Version
		req.Replace = &reconfig.Replacement{Running: s.CurrentConfig(), Version: s.Trust.Memory.Config.Replacing(stored)}
	}
	return req
}
