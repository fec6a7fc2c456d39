package fm

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"smd/internal/api"
	"smd/internal/state"
	"smd/internal/text/say"
)

// groupLogs tells how this node's own groups have changed. Each controller tells of its own.
func groupLogs(before, after cluster, now time.Time) (logs []Record) {
	for _, g := range after.Groups {
		i := slices.IndexFunc(before.Groups, func(old api.Group) bool { return old.Name == g.Name && old.Node == g.Node })
		if g.Node != after.Node || i < 0 || stateOf(before.Groups[i]) == stateOf(g) {
			continue
		}
		reason := fmt.Sprintf("Service group %s state change from %s to %s on host %s", g.Name, stateOf(before.Groups[i]), stateOf(g), g.Node)
		if trouble := after.describeTrouble(g); trouble != "" {
			reason += "; " + trouble
		}
		logs = append(logs, Record{ID: groupLog, Entity: groupOnHost(g), Reason: reason, Time: now})
	}
	return logs
}

func stateOf(g api.Group) string { return strings.TrimSuffix(g.State+"-"+g.Status, "-") }

var logOfAlarm = map[string]string{redundancyAlarm: redundancyLog, linkAlarm: linkLog}

// alarmLogs tells of redundancy and links that were lost or have come back.
func alarmLogs(before, after alarmSet, now time.Time) (logs []Record) {
	for _, r := range after.sorted() {
		if id := logOfAlarm[r.ID]; id != "" && before[r.key()].Severity != r.Severity {
			logs = append(logs, Record{ID: id, Entity: r.Entity, Reason: r.Reason, Time: now})
		}
	}
	for _, r := range before.sorted() {
		if _, lasts := after[r.key()]; logOfAlarm[r.ID] != "" && !lasts {
			logs = append(logs, Record{ID: logOfAlarm[r.ID], Entity: r.Entity, Reason: "No longer so: " + r.Reason, Time: now})
		}
	}
	return logs
}

// eventLog translates an event that this node has stored, if the fault manager has an ID for it.
func (c cluster) eventLog(e api.Event) (Record, bool) {
	if e.Node != c.Node {
		return Record{}, false
	}
	r := Record{Reason: say.WithWords(e.Reason, e.Said), Time: e.Time}
	switch e.Kind {
	case state.EventSwactStarted.String(), state.EventSwact.String(), state.EventActivated.String(), state.EventSwactFailed.String():
		r.ID = swactLog
		r.Entity = "host=" + e.Node
		return r, true
	case state.EventServiceFailed.String(), state.EventQuarantined.String(), state.EventStopFailed.String():
		i := slices.IndexFunc(c.Services, func(s api.Service) bool { return s.Name == e.Subject && s.Node == e.Node })
		if i < 0 {
			return Record{}, false
		}
		r.ID = groupLog
		r.Entity = groupOnHost(c.groupOf(c.Services[i]))
		if line := say.LastLine(e.Output); line != "" {
			r.Reason += "; last output: " + line
		}
		return r, true
	}
	return Record{}, false
}
