package daemon

import (
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"slices"

	"smd/internal/api"
	"smd/internal/engine"
	"smd/internal/engine/command"
	"smd/internal/state"
	"smd/internal/status"
	"smd/internal/strategy"
	"smd/internal/text/say"
)

// CreateStrategy checks a plan against the cluster's config, and stores it.
func (d *daemon) CreateStrategy(ctx context.Context, by api.Caller, req api.CreateStrategyRequest) (api.Strategy, error) {
	s, _ := d.recent(ctx)
	plan, err := strategy.Parse(fmt.Sprintf("%.200s", cmp.Or(req.File, "plan")), []byte(req.Plan), s.Config)
	if err != nil {
		return api.Strategy{}, api.Errorf(api.Invalid, "the plan has problems, and was not stored:\n%v", err)
	}
	if !req.Force {
		if missing := d.missingEverywhere(ctx, s, strategy.Programs(plan)); len(missing) > 0 {
			return api.Strategy{}, api.Errorf(api.Invalid, "the plan was not stored: no node has the program %s, of those that are online; install it, or use --force if a step of the plan does", say.Or(missing))
		}
	}
	if req.DryRun {
		if err := command.MayRunStrategy(s); err != nil {
			return api.Strategy{}, refusal(err)
		}
		return status.PreviewStrategy(strategy.Cluster{Config: s.Config, View: s.Stored}, plan), nil
	}
	return d.strategyAnswer(d.commands(ctx).CreateStrategy(plan, by.Name))
}

// missingEverywhere keeps the programs that no online node has. One that does not answer may have them all.
func (d *daemon) missingEverywhere(ctx context.Context, s *engine.Snapshot, programs []string) []string {
	ctx, cancel := context.WithTimeout(ctx, trialPatience)
	defer cancel()
	missing := d.missingPrograms(programs)
	for _, node := range s.Config.NodeNames() {
		if node == d.Node || len(missing) == 0 || !s.Stored.Online(node) {
			continue
		}
		client := d.peerClient(node)
		if client == nil {
			return nil
		}
		trial, _ := client.Trial(ctx, api.TrialRequest{Programs: missing})
		client.Close()
		missing = slices.DeleteFunc(missing, func(program string) bool { return !slices.Contains(trial.Missing, program) })
	}
	return missing
}

func (d *daemon) missingPrograms(programs []string) []string {
	self, _ := d.snapshot().Config.Node(d.Node)
	return slices.DeleteFunc(slices.Clone(programs), func(program string) bool {
		path, _ := self.Expand(program)
		_, err := exec.LookPath(path)
		return err == nil
	})
}

// OrderStrategy stores an order for the strategy.
func (d *daemon) OrderStrategy(ctx context.Context, by api.Caller, req api.StrategyOrder) (api.Strategy, error) {
	order := strategy.Order{Verb: strategy.Verb(req.Action), By: by.Name, Force: req.Force}
	return d.strategyAnswer(d.commands(ctx).OrderStrategy(order))
}

// strategyAnswer describes the strategy as a command's own change left it, whatever has happened since.
func (d *daemon) strategyAnswer(o command.Outcome, err error) (api.Strategy, error) {
	if err != nil {
		return api.Strategy{}, refusal(err)
	}
	before, _ := status.Strategy(strategy.Cluster{Config: o.Before.Config, View: o.Before.Stored, Now: o.Now})
	after, exists := status.Strategy(strategy.Cluster{Config: o.Before.Config, View: o.After(), Now: o.Now})
	if !exists {
		before.State = api.StrategyDeleted
		before.Next = []string{}
		before.Reason = o.Change.Events[len(o.Change.Events)-1].Reason
		return before, nil
	}
	after.Revision = max(before.Revision, int64(d.snapshot().Stored.Strategies.Rev(state.Current)))
	return after, nil
}
