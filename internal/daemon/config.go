package daemon

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"smd/internal/api"
	"smd/internal/config"
	"smd/internal/engine"
	"smd/internal/engine/command"
	"smd/internal/reconfig"
	"smd/internal/state"
	"smd/internal/sys/clock"
)

// Config returns one version of the config.
func (d *daemon) Config(ctx context.Context, _ api.Caller, q api.ConfigQuery) (api.Config, error) {
	s, _ := d.recent(ctx)
	stored, err := findConfig(s, q.Version)
	described := describeConfig(stored)
	described.Source = stored.Source
	described.File = d.ConfigFile
	return described, refusal(err)
}

// findConfig returns a version of the config, but none that an operator could be led to sign unseen.
// Version zero means the present one.
func findConfig(s *engine.Snapshot, version uint64) (state.Config, error) {
	if s.ConfigUnvouched && (version == 0 || version == s.ConfigVersion) {
		return s.CurrentConfig(), nil
	}
	found, err := reconfig.Find(s.Stored, version)
	present := !s.ConfigUnvouched && found == s.CurrentConfig()
	if err != nil || present || !s.Trust.Enforcing() || s.Trust.Memory.Config.Covers(found) {
		return found, err
	}
	return state.Config{}, state.Refuse(state.NotNow, "no controller that %s trusts has vouched for the stored text of version %d", s.Node, found.Version)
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
	return reconfig.Cluster{Config: s.Config, View: s.Stored, Now: s.TimeAt(clock.Now()), Members: d.store.Status().Members, InDoubt: s.InDoubt}
}

// ApplyConfig tries a config on every node, and stores it unless this is a dry run.
func (d *daemon) ApplyConfig(ctx context.Context, by api.Caller, req api.ConfigRequest) (api.ConfigChange, error) {
	s, err := d.snapshotFor(ctx, req)
	if err != nil {
		return api.ConfigChange{}, err
	}
	if err := s.Trust.MayChange(s.Stored, "the config"); err != nil && !req.DryRun {
		return api.ConfigChange{}, refusal(err)
	}
	request, err := d.requested(s, req)
	if err != nil {
		return api.ConfigChange{}, refusal(err)
	}
	request.By = by.Name
	request.Time = time.Now()
	answer := api.ConfigChange{From: s.CurrentConfig().Version, Problems: []string{}, Warnings: []string{}}
	outcome, err := d.reconfiguring(s).Apply(command.AgainstTrusted(s, request), &state.Change{})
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
		outcome, err = d.commands(ctx).StoreConfig(request)
		if err != nil {
			return answer, refusal(err)
		}
	}
	answer.Version = outcome.Version
	answer.Changed = !outcome.Unchanged
	answer.Steps = describeSteps(outcome.Steps)
	return answer, nil
}

// snapshotFor returns the snapshot to judge a request by. Only a dry run makes do with an old one.
func (d *daemon) snapshotFor(ctx context.Context, req api.ConfigRequest) (*engine.Snapshot, error) {
	if req.DryRun {
		s, _ := d.recent(ctx)
		return s, nil
	}
	s, err := d.commands(ctx).Present()
	return s, refusal(err)
}

// requested finds the config that a request means.
func (d *daemon) requested(s *engine.Snapshot, req api.ConfigRequest) (r reconfig.Request, err error) {
	r.Base = req.Base
	name, source := "the config", req.Source
	switch current := s.CurrentConfig().Version; {
	case (req.Source != "" && (req.Rollback || req.Reload)) || (req.Rollback && req.Reload) || (req.To != 0 && !req.Rollback):
		return r, api.Errorf(api.Invalid, "give one of source, rollback and reload")
	case req.Reload:
		r.Config, err = d.reloadable(s)
		return r, err
	case req.Rollback && req.To == 0 && current < 2:
		return r, api.Errorf(api.Refused, "the config has never been changed, so there is nothing to go back to")
	case req.Rollback:
		past, err := findConfig(s, cmp.Or(req.To, reconfig.Before(s.Stored, current)))
		if err != nil {
			return r, err
		}
		name = fmt.Sprint("version ", past.Version)
		source = past.Source
		r.Base = cmp.Or(req.Base, current)
		r.Note = "back to " + name + ": "
	}
	r.Config, err = config.Parse(name, []byte(source))
	if err != nil {
		return r, api.Errorf(api.Invalid, "%v", err)
	}
	return r, nil
}

func describeSteps(steps []reconfig.Step) []api.ConfigStep {
	described := make([]api.ConfigStep, len(steps))
	for i, s := range steps {
		described[i] = api.ConfigStep{Action: string(s.Action), Kind: string(s.Kind), Name: s.Name, Nodes: s.Nodes, Reason: s.Reason}
	}
	return described
}

// ConfigProgress tells how far the nodes are with a version.
func (d *daemon) ConfigProgress(_ context.Context, q api.ConfigProgressQuery) (api.ConfigProgress, error) {
	s := d.snapshot()
	if _, member := s.Config.Node(d.Node); !member && s.ConfigVersion >= q.Version {
		// A node that has removed itself hears no more of the others.
		return api.ConfigProgress{Reached: true, Done: true}, nil
	}
	p := d.reconfiguring(s).Progress(q.Version, strings.Split(q.Joining, ","))
	return api.ConfigProgress{Reached: p.Reached, Done: p.Done, Failed: p.Failed, Reason: p.Reason, Offline: p.Offline, Halted: p.Halted}, nil
}
