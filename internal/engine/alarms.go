package engine

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"smd/internal/config"
	"smd/internal/health"
	"smd/internal/maintenance"
	"smd/internal/state"
	"smd/internal/strategy"
	"smd/internal/swact"
)

// peerAlarm is StarlingX's ID for the loss of a peer's heartbeat.
const peerAlarm = "400.005"

// Alarms gathers every feature's alarms, the most severe first. Each node
// works them out for itself, so they need no quorum.
func Alarms(cfg *config.Config, v *state.View, now state.Time) []state.Alarm {
	alarms := slices.Concat(health.Alarms(cfg, v), clusterAlarms(cfg, v, now))
	alarms = append(alarms, maintenance.Cluster{Config: cfg, View: v, Now: now}.Alarms()...)
	alarms = append(alarms, strategy.Cluster{Config: cfg, View: v, Now: now}.Alarms()...)
	for _, d := range cfg.Domains {
		alarms = append(alarms, swact.Cluster{Config: cfg, View: v, Now: now, Domain: d}.Alarms()...)
	}
	rank := []state.Severity{state.Critical, state.Major, state.Minor}
	slices.SortStableFunc(alarms, func(a, b state.Alarm) int {
		return cmp.Compare(slices.Index(rank, a.Severity), slices.Index(rank, b.Severity))
	})
	seen := map[string]bool{}
	alarms = slices.DeleteFunc(alarms, func(a state.Alarm) bool {
		repeated := seen[a.Name()]
		seen[a.Name()] = true
		return repeated
	})
	for i := range alarms {
		alarms[i].Since = v.Alarms.Value(alarms[i].Name()).Since
	}
	return alarms
}

func clusterAlarms(cfg *config.Config, v *state.View, now state.Time) []state.Alarm {
	var alarms []state.Alarm
	for _, n := range cfg.Nodes {
		if a, ok := (swact.Fencing{Config: cfg, View: v, Now: now, Target: n}).Alarm(); ok {
			alarms = append(alarms, a)
		}
		if report, ok := v.Report(n.Name); ok {
			alarms = append(alarms, report.Problems...)
		} else if v.Sessions.Rev(n.Name) == 0 {
			alarms = append(alarms, state.Alarm{
				Kind: "node-offline", Subject: n.Name, Severity: state.Major, ID: peerAlarm,
				Reason: n.Name + " is offline: it holds no lease", Next: "systemctl status smd   # on " + n.Name,
			})
		}
	}
	if pause := v.Pauses.Value(state.Current); v.Paused() {
		alarms = append(alarms, state.Alarm{
			Kind: "paused", Subject: cfg.Cluster, Severity: state.Major, Next: "smd resume",
			Reason: strings.TrimSuffix(fmt.Sprintf("nothing restarts or fails over: %s paused automatic recovery: %s", pause.By, pause.Reason), ": "),
		})
	}
	for _, key := range slices.Sorted(maps.Keys(v.Unreadable)) {
		alarms = append(alarms, state.Alarm{
			Kind: "record-unreadable", Subject: key, Severity: state.Major, Next: "smd version",
			Reason: fmt.Sprintf("the stored record %s cannot be read, and what depends on it is stalled: %s", key, v.Unreadable[key]),
		})
	}
	return alarms
}
