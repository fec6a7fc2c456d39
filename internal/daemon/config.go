package daemon

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"smd/internal/api"
	"smd/internal/clock"
	"smd/internal/config"
	"smd/internal/engine"
	"smd/internal/reconfig"
	"smd/internal/state"
)

// Config returns one version of the config.
func (d *daemon) Config(ctx context.Context, _ api.Caller, q api.ConfigQuery) (api.Config, error) {
	s, _ := d.recent(ctx)
	stored, err := reconfig.Find(s.Stored, q.Version)
	described := describeConfig(stored)
	described.Source, described.File = stored.Source, d.ConfigFile
	return described, refusal(err)
}

// ConfigHistory lists the kept versions.
func (d *daemon) ConfigHistory(ctx context.Context, _ api.None) ([]api.Config, error) {
	s, _ := d.recent(ctx)
	history := []api.Config{}
	for _, stored := range reconfig.History(s.Stored) {
		history = append(history, describeConfig(stored))
	}
	return history, nil
}

func describeConfig(c state.Config) api.Config {
	return api.Config{Version: c.Version, By: c.By, Time: c.Time, Summary: c.Summary}
}

func (d *daemon) reconfiguring(s *engine.Snapshot) reconfig.Cluster {
	return reconfig.Cluster{Config: s.Config, View: s.Stored, Now: s.TimeAt(clock.Now()), Members: d.store.Status().Members}
}

// ApplyConfig tries a config on every node, and stores it unless this is a dry run.
func (d *daemon) ApplyConfig(ctx context.Context, by api.Caller, req api.ConfigRequest) (api.ConfigChange, error) {
	s, err := d.groundFor(ctx, req)
	if err != nil {
		return api.ConfigChange{}, err
	}
	request, err := d.requested(s, req)
	if err != nil {
		return api.ConfigChange{}, refusal(err)
	}
	request.By, request.Time = by.Name, time.Now()
	answer := api.ConfigChange{From: s.Stored.Configs.Value(state.Current).Version, Problems: []string{}, Warnings: []string{}}
	outcome, err := d.reconfiguring(s).Apply(request, &state.Change{})
	switch {
	case err != nil && req.DryRun:
		outcome.Steps = reconfig.Diff(s.Config, request.Config, reconfig.Placed(s.Config, s.Stored))
		answer.Problems = append(answer.Problems, err.Error())
	case err != nil:
		return answer, refusal(err)
	case !outcome.Unchanged:
		answer.Warnings = append(answer.Warnings, request.Config.Warnings()...)
		d.tryEverywhere(ctx, s, request.Config, req, &answer)
	}
	if !req.DryRun && len(answer.Problems) > 0 {
		return answer, api.Errorf(api.Refused, "nothing was changed:\n  %s", strings.Join(answer.Problems, "\n  "))
	}
	if !req.DryRun {
		outcome, err = d.storeConfig(ctx, request)
	} else {
		err = nil
	}
	answer.Version, answer.Changed, answer.Steps = outcome.Version, !outcome.Unchanged, describeSteps(outcome.Steps)
	return answer, err
}

// groundFor returns the snapshot to judge a request by. Only a dry run makes do with an old one.
func (d *daemon) groundFor(ctx context.Context, req api.ConfigRequest) (s *engine.Snapshot, err error) {
	if req.DryRun {
		s, _ = d.recent(ctx)
		return s, nil
	}
	err = d.change(ctx, func(present *engine.Snapshot, _ state.Time, _ *state.Change) error {
		s = present
		return nil
	})
	return s, err
}

func (d *daemon) storeConfig(ctx context.Context, request reconfig.Request) (outcome reconfig.Outcome, err error) {
	for again := true; again && err == nil; again = outcome.Again {
		err = d.change(ctx, func(s *engine.Snapshot, _ state.Time, c *state.Change) (err error) {
			outcome, err = d.reconfiguring(s).Apply(request, c)
			return err
		})
	}
	return outcome, err
}

// requested finds the config that a request means.
func (d *daemon) requested(s *engine.Snapshot, req api.ConfigRequest) (r reconfig.Request, err error) {
	r.Base = req.Base
	name, source := "the config", req.Source
	switch current := s.Stored.Configs.Value(state.Current).Version; {
	case (req.Source != "" && (req.Rollback || req.Reload)) || (req.Rollback && req.Reload) || (req.To != 0 && !req.Rollback):
		return r, api.Errorf(api.Invalid, "give one of source, rollback and reload")
	case req.Reload:
		r.Config, err = d.reloadable(s)
		return r, err
	case req.Rollback && req.To == 0 && current < 2:
		return r, api.Errorf(api.Refused, "the config has never been changed, so there is nothing to go back to")
	case req.Rollback:
		past, err := reconfig.Find(s.Stored, cmp.Or(req.To, current-1))
		if err != nil {
			return r, err
		}
		name, source = fmt.Sprint("version ", past.Version), past.Source
		r.Base, r.Note = cmp.Or(req.Base, current), "back to "+name+": "
	}
	if r.Config, err = config.Parse(name, []byte(source)); err != nil {
		return r, api.Errorf(api.Invalid, "%v", err)
	}
	return r, nil
}

func describeSteps(steps []reconfig.Step) []api.ConfigStep {
	described := make([]api.ConfigStep, len(steps))
	for i, s := range steps {
		described[i] = api.ConfigStep{Action: string(s.Action), Kind: s.Kind, Name: s.Name, Nodes: s.Nodes, Reason: s.Reason}
	}
	return described
}

// ConfigProgress tells how far the nodes are with a version.
func (d *daemon) ConfigProgress(_ context.Context, q api.ConfigProgressQuery) (api.ConfigProgress, error) {
	s := d.look()
	if _, member := s.Config.Node(d.Node); !member && s.ConfigVersion >= q.Version {
		// A node that has removed itself hears no more of the others.
		return api.ConfigProgress{Reached: true, Done: true}, nil
	}
	p := d.reconfiguring(s).Progress(q.Version, strings.Split(q.Joining, ","))
	return api.ConfigProgress{Reached: p.Reached, Done: p.Done, Failed: p.Failed, Reason: p.Reason, Offline: p.Offline}, nil
}
