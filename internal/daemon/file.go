package daemon

import (
	"fmt"
	"os"
	"slices"
	"time"

	"smd/internal/api"
	"smd/internal/config"
	"smd/internal/engine"
	"smd/internal/lastconfig"
	"smd/internal/reconfig"
	"smd/internal/state"
)

// beginning is the configs that a daemon starts from.
type beginning struct {
	// last is what the node last ran, or else the file. If the file is broken, it stands in for that too.
	file, last *config.Config
	version    uint64
}

// begin reads the configs, and settles which node this is.
func (o *Options) begin() (b beginning, err error) {
	file, fileErr := config.Load(o.ConfigFile)
	if b.last, b.version, err = lastconfig.Read(o.DataDir, file); err != nil {
		o.Logger.Warn("starting from the config file alone", "error", err)
	}
	switch b.file = file; {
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
	_ = d.change(d.done, func(_ *engine.Snapshot, _ state.Time, c *state.Change) error {
		c.Log("config-refused", d.Node, "the config file of "+d.Node+" was not applied; 'smd config reload' there says why")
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
		if w.info = info; info != nil && time.Since(info.ModTime()).Abs() < time.Second {
			w.info = nil
		}
		if w.file, w.err = config.Load(d.ConfigFile); w.err == nil {
			file := w.file
			d.tell(func(e *engine.Engine) { e.SetFile(file) })
		}
	} else if w.against == s.Config {
		return w.alarms
	}
	drift := state.Alarm{Kind: "config-drift", Subject: d.Node, Severity: state.Minor}
	switch w.against, w.alarms = s.Config, nil; {
	case w.err != nil:
		drift.Reason, drift.Next = "the config file of "+d.Node+" cannot be read; the node runs the cluster's config", "smd validate "+d.ConfigFile
	case w.file.Source != s.Config.Source && w.file.Hash() != s.Config.Hash():
		drift.Reason = fmt.Sprintf("the config file of %s differs in %s from the cluster's config, which is what it runs", d.Node, reconfig.Differences(w.file, s.Config))
		drift.Next = "smd config diff " + d.ConfigFile
	default:
		return nil
	}
	drift.Next += "   # on " + d.Node
	w.alarms = []state.Alarm{drift}
	return w.alarms
}
