package daemon

import (
	"reflect"
	"time"

	"smd/internal/engine"
	"smd/internal/state"
	"smd/internal/sys/clock"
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
