package sim

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"smd/internal/api"
	"smd/internal/config"
	"smd/internal/state"
)

const (
	truthInterval = 500 * time.Millisecond
	// A status may be wrong for a lease and noticeTime. An outage may lack an alarm for alarmTime, of which a default lease is part.
	noticeTime = 3 * time.Second
	alarmTime  = 10 * time.Second
	// failoverTime covers the longest wait for a watchdog or a fence in the configs.
	failoverTime = 90 * time.Second
)

// truthJudge holds what each daemon says against what really runs.
type truthJudge struct {
	nextLook time.Duration
	// downSince holds since when each service has not run where it should.
	downSince map[string]time.Duration
	said      map[*daemon]testimony
}

// testimony is since when a daemon has said, at every look, that all is well; and that nothing is urgent. Zero is "it has not".
type testimony struct{ well, calm time.Duration }

func since(holds bool, began, now time.Duration) time.Duration {
	switch {
	case !holds:
		return 0
	case began == 0:
		return now
	}
	return began
}

func (j *judge) lookAtTruth(w *World) {
	if w.Now < j.nextLook {
		return
	}
	j.nextLook = w.Now + truthInterval
	down := map[string]time.Duration{}
	for s := range w.Config.Services() {
		if !w.reallyRuns(s) {
			down[s.Name] = since(true, j.downSince[s.Name], w.Now)
		}
	}
	j.downSince = down
	said := map[*daemon]testimony{}
	for _, n := range w.Nodes {
		if n.running() && n.daemon.config != nil {
			s, before := n.daemon.currentStatus(), j.said[n.daemon]
			said[n.daemon] = testimony{since(s.Healthy, before.well, w.Now), since(!slices.ContainsFunc(s.Alarms, tellsOfOutage), before.calm, w.Now)}
			j.hear(w, n, said[n.daemon])
		}
	}
	j.said = said
}

// cameUp ends an outage when a start has succeeded, since the run may be over before the next look.
func (j *judge) cameUp(w *World, s *config.Service) {
	if w.reallyRuns(s) {
		delete(j.downSince, s.Name)
	}
}

func tellsOfOutage(a api.Alarm) bool {
	return a.Severity == string(state.Critical) || a.Kind == state.AlarmServiceStopped.String()
}

func (j *judge) hear(w *World, n *Node, said testimony) {
	lease := w.Config.Timing.Lease
	for _, name := range slices.Sorted(maps.Keys(j.downSince)) {
		down := j.downSince[name]
		spec, _ := w.Config.Service(name)
		if said.well != 0 && w.Now-max(said.well, down) > lease+noticeTime {
			j.fail("%s says that all is well, though %s has not run for %s", n.Name, name, w.Now-down)
		}
		critical := spec.Impact == config.Critical && spec.Domain != ""
		if critical && said.calm != 0 && w.Now-max(said.calm, down) > max(alarmTime, lease+alarmTime-2*time.Second) {
			j.fail("%s has no critical alarm, though %s has not run for %s", n.Name, name, w.Now-down)
		}
	}
}

// reallyRuns reports whether a service runs on some controller, or if it is all-active on each.
func (w *World) reallyRuns(s *config.Service) bool {
	runsOn := func(n *Node) bool {
		p := n.programs[s.Name]
		return p != nil && (s.Domain == "" || p.exclusive())
	}
	if s.Domain != "" {
		return slices.ContainsFunc(w.machines(), runsOn)
	}
	return !slices.ContainsFunc(w.Config.NodesFor(s), func(name string) bool { return !runsOn(w.bearer(name)) })
}

// killIfWell takes the status at its word: if a node has said for a while that all is well, an active loses power, and a failover must follow.
func (w *World) killIfWell() error {
	patience := 2*w.Config.Timing.Lease + noticeTime
	if fence := w.Config.Nodes[0].Fence; fence != nil {
		patience += fence.Interval + fence.Timeout
	}
	// A daemon that is to die in its next step may do so late in the wait, which then starts again.
	for doomed := -1; doomed != w.doomedDaemons(); {
		doomed = w.doomedDaemons()
		if err := w.Run(patience + truthInterval); err != nil {
			return err
		}
	}
	believed := slices.ContainsFunc(w.Nodes, func(n *Node) bool {
		well := w.judge.said[n.daemon].well
		return well != 0 && w.Now-well >= noticeTime
	})
	domain := pick(w, w.Config.Domains...).Name
	active := w.Node(w.Truth().Active(domain))
	if spec, _ := w.Config.Domain(domain); !believed || w.Config.DomainTolerates(spec) == 0 || w.hasHiddenFault() {
		return nil
	}
	if active == nil {
		return fmt.Errorf("all is said to be well, and domain %s has no active", domain)
	}
	w.Proofs++
	w.note("judge", "all is said to be well, so %s loses power", active.Name)
	active.Crash()
	for end := w.Now + failoverTime; w.Now < end; {
		if err := w.Run(truthInterval); err != nil || w.domainRuns(domain) {
			return err
		}
	}
	return fmt.Errorf("all was said to be well, but domain %s did not fail over from %s", domain, active.Name)
}

func (w *World) doomedDaemons() int {
	count := 0
	for _, n := range w.Nodes {
		if n.daemon != nil && n.daemon.dying {
			count++
		}
	}
	return count
}

func (w *World) domainRuns(domain string) bool {
	for s := range w.Config.Services() {
		if s.Domain == domain && !w.reallyRuns(s) {
			return false
		}
	}
	return true
}

// hasHiddenFault reports a fault that only a failover would show: a program that is broken where it does not run, or a slow network or disk.
func (w *World) hasHiddenFault() bool {
	return w.net.loss > 0 || w.net.delay > 0 || w.doomedDaemons() > 0 || slices.ContainsFunc(w.Nodes, func(n *Node) bool {
		broken := slices.ContainsFunc(slices.Collect(maps.Values(n.Habits)), func(h Habit) bool { return h != Habit{} })
		return broken || n.slowDisk > 0
	})
}
