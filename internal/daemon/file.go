package daemon

import (
	"fmt"
	"os"
	"slices"
	"time"

	"smd/internal/api"
	"smd/internal/config"
	"smd/internal/datadir"
	"smd/internal/engine"
	"smd/internal/reconfig"
	"smd/internal/state"
)

// startConfigs is the configs that a daemon starts from.
type startConfigs struct {
	// last is what the node last ran, or else the file. If the file is broken, it stands in for that too.
	file, last *config.Config
	version    uint64
}

// begin reads the configs, and settles which node this is.
func (o *Options) begin() (b startConfigs, err error) {
	file, fileErr := config.Load(o.ConfigFile)
	b.last, b.version, err = datadir.ReadConfig(o.DataDir, file)
	if err != nil {
		o.Logger.Warn("starting from the config file alone", "error", err)
	}
	b.file = file
	switch {
	case fileErr != nil && b.last == nil:
		return b, fileErr
	case fileErr != nil:
		o.Logger.Error("the config file cannot be used, so the node starts from the config that it last ran", "error", fileErr)
		b.file = b.last
	case b.last == nil:
		b.last = file
	case b.last.Cluster != file.Cluster:
		return b, fmt.Errorf("%s is for cluster %s, but the data directory %s belongs to %s", o.ConfigFile, file.Cluster, o.DataDir, b.last.Cluster)
	case reconfig.SameCluster(b.last, file) != nil:
		return b, fmt.Errorf("%s does not fit the data directory %s: %w", o.ConfigFile, o.DataDir, reconfig.SameCluster(b.last, file))
	}
	for _, problem := range b.last.Unworkable() {
		o.Logger.Warn(problem.Message)
	}
	name, err := PickNode(b.last, o.Node)
	if err != nil {
		// A node that was removed, and is being added again, must not run by what it last knew.
		name, err = PickNode(b.file, o.Node)
	}
	o.Node = name
	return b, err
}

// reload applies the local file, for SIGHUP. There is no caller to tell, so a refusal goes to the log and the history.
func (d *daemon) reload() {
	change, err := d.ApplyConfig(d.done, api.Caller{Name: "SIGHUP@" + d.Node}, api.ConfigRequest{Reload: true})
	if err == nil {
		d.Logger.Info("reloaded the config file", "version", change.Version, "changed", change.Changed)
		return
	}
	d.Logger.Error("the config file was not applied", "error", err)
	_, _ = d.commands(d.done).Change(func(_ *engine.Snapshot, _ state.Time, c *state.Change) error {
		c.Log(state.EventConfigRefused, d.Node, "the config file of "+d.Node+" was not applied; 'smd config reload' there says why")
		return nil
	})
}

// reloadable reads the local file, unless applying it would undo changes that it merely missed.
func (d *daemon) reloadable(s *engine.Snapshot) (*config.Config, error) {
	file, err := config.Load(d.ConfigFile)
	if err != nil {
		return nil, api.Errorf(api.Invalid, "%v\nnothing was changed", err)
	}
	history := reconfig.History(s.Stored)
	i := slices.IndexFunc(history, func(c state.Config) bool { return c.Source == file.Source })
	info, err := os.Stat(d.ConfigFile)
	if err != nil || i == 0 || len(history) == 0 {
		return file, err
	}
	// A file from before the oldest kept version can be told only by its age.
	forgotten := history[len(history)-1].Version > 1 && info.ModTime().Before(history[len(history)-1].Time)
	if forgotten || (i > 0 && info.ModTime().Before(history[0].Time)) {
		return nil, api.Errorf(api.Refused, "%s is older than version %d of the cluster's config, and would undo it; "+
			"update it from 'smd config show', or if you mean it, use 'smd config apply'", d.ConfigFile, history[0].Version)
	}
	return file, nil
}

// fileWatch compares the local file with the cluster's config.
type fileWatch struct {
	info    os.FileInfo
	file    *config.Config
	err     error
	against *config.Config
	alarms  []state.Alarm
}

func (w *fileWatch) look(d *daemon, s *engine.Snapshot) []state.Alarm {
	info, _ := os.Stat(d.ConfigFile)
	same := info != nil && w.info != nil && os.SameFile(info, w.info) && info.ModTime().Equal(w.info.ModTime()) && info.Size() == w.info.Size()
	if info != nil && !info.Mode().IsRegular() {
		return nil // a pipe can be read only once
	}
	if !same {
		// A file can change twice within one tick of its clock, so a young one is read again.
		w.info = info
		if info != nil && time.Since(info.ModTime()).Abs() < time.Second {
			w.info = nil
		}
		w.file, w.err = config.Load(d.ConfigFile)
		if w.err == nil {
			file := w.file
			d.tell(func(e *engine.Engine) { e.SetFile(file) })
		}
	} else if w.against == s.Config {
		return w.alarms
	}
	w.against = s.Config
	w.alarms = nil
	switch {
	case w.err != nil:
		drift := state.AlarmConfigDrift.Raise(d.Node, "the config file of "+d.Node+" cannot be read; the node runs the cluster's config")
		drift.Next = "smd validate " + d.ConfigFile + "   # on " + d.Node
		w.alarms = []state.Alarm{drift}
	case w.file.Source != s.Config.Source && w.file.Hash() != s.Config.Hash():
		reason := fmt.Sprintf("the config file of %s differs in %s from the cluster's config, which is what it runs", d.Node, reconfig.Differences(w.file, s.Config))
		w.alarms = []state.Alarm{state.AlarmConfigDrift.Raise(d.Node, reason, d.ConfigFile)}
	}
	return w.alarms
}
