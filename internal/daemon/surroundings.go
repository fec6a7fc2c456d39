package daemon

import (
	"errors"
	"io/fs"
	"reflect"
	"slices"
	"time"

	"smd/internal/config"
	"smd/internal/driver/ip"
	"smd/internal/engine"
	"smd/internal/guard"
	"smd/internal/reconfig"
	"smd/internal/state"
	"smd/internal/sys/clock"
	"smd/internal/sys/proc"
)

const (
	// lookInterval spaces the looks at what gives no sign when it changes: files, dates and links.
	lookInterval = 2 * time.Second
	// programInterval spaces the looks at all that the services need.
	programInterval = 10 * time.Second
	// afterChange keeps the looks out of the way of the change itself.
	afterChange = 150 * time.Millisecond
)

// watchSurroundings raises the alarms that only the shell can see. Each watch
// has its own goroutine, so that one on a hung disk holds up no other.
func (d *daemon) watchSurroundings() {
	go d.watch("file", new(fileWatch).look)
	programs := &programWatch{d: d}
	go d.repeat(programs.look)
	go d.keepTrustSaved()
	go d.watch("replica", lookAtReplica)
	go d.watchLinks()
	go d.watchInterfaces()
	go d.watch("network", new(networkWatch).look)
}

// watch tells the engine whenever a look finds other alarms than the last.
func (d *daemon) watch(source string, look func(*daemon, *engine.Snapshot) []state.Alarm) {
	var told []state.Alarm
	d.repeat(func(s *engine.Snapshot) {
		if alarms := look(d, s); !reflect.DeepEqual(alarms, told) {
			told = alarms
			d.tell(func(e *engine.Engine) { e.SetProblems(source, alarms) })
		}
	})
}

// repeat looks at intervals, and soon after the node has a new config.
func (d *daemon) repeat(look func(*engine.Snapshot)) {
	for {
		reconfigured := *d.reconfigured.Load()
		look(d.snapshot())
		select {
		case <-reconfigured:
			clock.Sleep(d.done, afterChange)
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

// programWatch names what this node lacks, before a failover finds out.
type programWatch struct {
	d       *daemon
	checked *config.Config
	// all is looked at again at nextRound. Until then only lacking is.
	all, lacking []*config.Service
	nextRound    time.Time
	told         []engine.Lack
}

func (w *programWatch) look(s *engine.Snapshot) {
	began := time.Now()
	if w.checked != s.Config {
		w.checked = s.Config
		w.all = withoutMounted(reconfig.Unproven(nil, s.Config, w.d.Node))
		w.nextRound = began
	}
	if !began.Before(w.nextRound) {
		w.nextRound = began.Add(programInterval)
		w.lacking = slices.Clone(w.all)
	}
	var lacks []engine.Lack
	w.lacking = slices.DeleteFunc(w.lacking, func(service *config.Service) bool {
		err := preflight(service)
		if err != nil {
			lacks = append(lacks, lackOf(service, err))
		}
		return err == nil
	})
	if !slices.Equal(lacks, w.told) {
		w.told = lacks
		w.d.tell(func(e *engine.Engine) { e.SetLacks(lacks) })
	}
}

func lackOf(service *config.Service, err error) engine.Lack {
	lack := engine.Lack{Service: service.Name, Reason: err.Error(), Probe: guard.Probe(*service, err)}
	if program, ok := errors.AsType[*proc.ProgramError](err); ok && errors.Is(program, fs.ErrNotExist) {
		lack.File = program.Path
	}
	if foreign, ok := errors.AsType[*ip.ForeignError](err); ok {
		lack.Cure = foreign.Cure()
	}
	return lack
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
			known[name] = s.Traits().MayMount || slices.ContainsFunc(s.Needs, brings)
		}
		return known[name]
	}
	return slices.DeleteFunc(services, func(s *config.Service) bool {
		return !s.Traits().InstalledLocally && slices.ContainsFunc(s.Needs, brings)
	})
}
