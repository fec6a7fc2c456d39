package daemon

import (
	"fmt"
	"reflect"
	"slices"
	"time"

	"smd/internal/config"
	"smd/internal/engine"
	"smd/internal/lastconfig"
	"smd/internal/reconfig"
	"smd/internal/state"
)

const (
	// lookInterval spaces the looks at what gives no sign when it changes: files, dates and links.
	lookInterval = 2 * time.Second
	// afterChange keeps the looks out of the way of the change itself.
	afterChange = 150 * time.Millisecond
)

// watchSurroundings raises the alarms that only the shell can see. Each watch
// has its own goroutine, so that one on a hung disk holds up no other.
func (d *daemon) watchSurroundings() {
	go d.watch("file", new(fileWatch).look)
	go d.watch("programs", new(programWatch).look)
	go d.watch("copy", new(copyWatch).look)
	go d.watch("network", new(networkWatch).look)
}

// watch looks at intervals, and soon after the node has a new config.
func (d *daemon) watch(source string, look func(*daemon, *engine.Snapshot) []state.Alarm) {
	var told []state.Alarm
	for {
		reconfigured := *d.reconfigured.Load()
		if alarms := look(d, d.look()); !reflect.DeepEqual(alarms, told) {
			told = alarms
			d.tell(func(e *engine.Engine) { e.SetProblems(source, alarms) })
		}
		select {
		case <-reconfigured:
			d.sleep(afterChange)
		case <-time.After(lookInterval):
		case <-d.done.Done():
			return
		}
	}
}

// followConfig wakes the watches.
func (d *daemon) followConfig() {
	next := make(chan struct{})
	if last := d.reconfigured.Swap(&next); last != nil {
		close(*last)
	}
}

// copyWatch keeps the config in the data directory up to date.
type copyWatch struct{ written uint64 }

func (w *copyWatch) look(d *daemon, _ *engine.Snapshot) []state.Alarm {
	// A node that is still joining passes through configs from before its time.
	s, err := d.await(d.done, func(s *engine.Snapshot) bool { return s.Fresh && s.ConfigVersion != 0 })
	if err != nil || s.ConfigVersion == w.written {
		return nil
	}
	if err := lastconfig.Write(d.DataDir, s.Config, s.ConfigVersion); err != nil {
		return []state.Alarm{{
			Kind: "disk", Subject: d.Node, Severity: state.Major, Next: "df -h " + d.DataDir + "   # on " + d.Node,
			Reason: fmt.Sprintf("%s cannot keep its copy of the config in %s", d.Node, d.DataDir),
		}}
	}
	w.written = s.ConfigVersion
	return nil
}

// programWatch names what this node lacks, before a failover finds out.
type programWatch struct {
	checked *config.Config
	lacking []*config.Service
}

func (w *programWatch) look(d *daemon, s *engine.Snapshot) []state.Alarm {
	if w.checked != s.Config {
		w.checked, w.lacking = s.Config, withoutMounted(reconfig.Unproven(nil, s.Config, d.Node))
	}
	var first error
	w.lacking = slices.DeleteFunc(w.lacking, func(service *config.Service) bool {
		err := preflight(service)
		if first == nil {
			first = err
		}
		return err == nil
	})
	if first == nil {
		return nil
	}
	reason := fmt.Sprintf("%s lacks what %s needs: %v", d.Node, w.lacking[0].Name, first)
	if more := len(w.lacking) - 1; more > 0 {
		reason += fmt.Sprintf(" (and %d more)", more)
	}
	return []state.Alarm{{Kind: "cannot-run", Subject: d.Node, Severity: state.Major, Reason: reason}}
}

// withoutMounted leaves out the services whose files an agent that they need may bring along.
func withoutMounted(services []*config.Service) []*config.Service {
	byName, known := map[string]*config.Service{}, map[string]bool{}
	for _, s := range services {
		byName[s.Name] = s
	}
	var brings func(name string) bool
	brings = func(name string) bool {
		if _, seen := known[name]; !seen {
			s := byName[name]
			known[name] = s.Agent() || s.Systemd != nil || slices.ContainsFunc(s.Needs, brings)
		}
		return known[name]
	}
	return slices.DeleteFunc(services, func(s *config.Service) bool { return s.OCF == nil && slices.ContainsFunc(s.Needs, brings) })
}
