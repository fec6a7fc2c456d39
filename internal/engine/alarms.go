package engine

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"smd/internal/config"
	"smd/internal/health"
	"smd/internal/maintenance"
	"smd/internal/notice"
	"smd/internal/state"
	"smd/internal/strategy"
	"smd/internal/swact"
	"smd/internal/text/say"
)

// alarmFacts is what a node works the cluster's alarms out from. Each does so for itself, so they need no quorum.
type alarmFacts struct {
	cfg  *config.Config
	view *state.View
	now  state.Time
	// lasting holds the keys of the outages that are old enough for an alarm.
	lasting map[string]bool
	links   Links
}

// Alarms gathers every feature's alarms, the most severe first.
func (s *Snapshot) Alarms(now state.Time) []state.Alarm {
	return alarmFacts{cfg: s.Config, view: s.View, now: now, lasting: s.lasting, links: s.links}.all()
}

func (e *Engine) alarms() []state.Alarm {
	return alarmFacts{cfg: e.configs.whole, view: e.view, now: e.clusterTime(), lasting: e.outages.lasting, links: e.links.last}.all()
}

func (f alarmFacts) all() []state.Alarm {
	cfg, v, now := f.cfg, f.view, f.now
	alarms := slices.Concat(health.Alarms(cfg, v), f.ofCluster(), notice.Alarms(v), swact.BarAlarms(cfg, v))
	alarms = append(alarms, maintenance.Cluster{Config: cfg, View: v, Now: now}.Alarms()...)
	alarms = append(alarms, strategy.Cluster{Config: cfg, View: v, Now: now}.Alarms()...)
	for _, d := range cfg.Domains {
		alarms = append(alarms, swact.Cluster{Config: cfg, View: v, Now: now, Domain: d}.Alarms()...)
	}
	alarms = append(alarms, health.DownAlarms(cfg, v, f.lasting, alarms)...)
	slices.SortStableFunc(alarms, func(a, b state.Alarm) int { return cmp.Compare(urgency(b), urgency(a)) })
	seen := map[string]bool{}
	alarms = slices.DeleteFunc(alarms, func(a state.Alarm) bool {
		repeated := seen[a.Name()]
		seen[a.Name()] = true
		return repeated
	})
	for i := range alarms {
		alarms[i].Since = v.Alarms.Value(alarms[i].Name()).Since
		borrowNext(&alarms[i], alarms)
	}
	return alarms
}

// urgency puts a link behind the other alarms of its severity, since one of them often names its cause.
func urgency(a state.Alarm) int {
	if a.Kind == state.AlarmLinkDown {
		return 2*a.Severity.Rank() - 1
	}
	return 2 * a.Severity.Rank()
}

// borrowNext gives an alarm the next command of the one that causes it.
func borrowNext(a *state.Alarm, all []state.Alarm) {
	for _, subject := range a.Causes {
		if i := slices.IndexFunc(all, func(cause state.Alarm) bool { return cause.Subject == subject && cause.Causes == nil }); i >= 0 {
			a.Next = all[i].Next
			a.Then = all[i].Then
			return
		}
	}
}

func (f alarmFacts) ofCluster() []state.Alarm {
	cfg, v, now := f.cfg, f.view, f.now
	var alarms []state.Alarm
	for _, n := range cfg.Nodes {
		if a, ok := (swact.Fencing{Config: cfg, View: v, Now: now, Target: n}).Alarm(); ok {
			alarms = append(alarms, a)
		}
		if report, ok := v.Report(n.Name); ok {
			alarms = append(alarms, report.Problems...)
		} else if v.Sessions.Rev(n.Name) == 0 {
			alarms = append(alarms, f.links.explain(n.Name, state.AlarmNodeOffline.Raise(n.Name, n.Name+" is offline: it holds no lease")))
		}
	}
	// A controller's own report on a device says more, and so comes first.
	for _, n := range cfg.Nodes {
		if a, ok := (swact.Fencing{Config: cfg, View: v, Now: now, Target: n}).DeviceAlarm(); ok {
			alarms = append(alarms, a)
		}
	}
	if pause := v.Pauses.Value(state.Current); v.Paused() {
		alarms = append(alarms, state.AlarmPaused.Raise(cfg.Cluster,
			say.WithReason("nothing restarts or fails over: "+pause.By+" paused automatic recovery", pause.Reason)))
	}
	for _, key := range slices.Sorted(maps.Keys(v.Unreadable)) {
		alarms = append(alarms, state.AlarmRecordUnreadable.Raise(key,
			fmt.Sprintf("the stored record %s cannot be read, and what depends on it is stalled: %s", key, v.Unreadable[key])))
	}
	return alarms
}
