// Package notice decides how alarm hooks are run. It is pure.
//
// The change that records an alarm also stores one notice for each hook, so an alarm
// is told once for the cluster, and by another node if the first one dies. A notice
// is deleted when its hook has succeeded. A node that can store nothing keeps a
// queue of its own, by the same rules.
package notice

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"smd/internal/config"
	"smd/internal/guard/wire"
	"smd/internal/state"
	"smd/internal/sys/clock"
)

const (
	// The pause after a failure doubles from firstPause to LastPause, so maxTries take about a day.
	firstPause = time.Second
	LastPause  = time.Minute
	maxTries   = 1440
	// failingAfter failures of one notice are an alarm.
	failingAfter = 3
	// MaxWaiting bounds the notices of one hook, and maxRunning those that one node runs at once.
	MaxWaiting = 100
	maxRunning = 3
)

// Entry is a notice in a queue. IDs sort by age.
type Entry struct {
	ID string
	state.Notice
}

// Make returns a notice for each hook of a point. Their IDs begin with the given one.
func Make(cfg *config.Config, id string, n state.Notice) (entries []Entry) {
	n.Alarm.Said = ""
	for _, hook := range cfg.HooksOn(n.Point) {
		n.Hook = hook.Name
		entries = append(entries, Entry{ID: id + "-" + hook.Name, Notice: n})
	}
	return entries
}

// Stored returns the cluster's queue.
func Stored(v *state.View) (queue []Entry) {
	for id, n := range v.Notices.All() {
		queue = append(queue, Entry{ID: id, Notice: n})
	}
	return queue
}

// HookIn finds the entry's hook, unless that has left the config.
func (e Entry) HookIn(cfg *config.Config) (config.Hook, bool) {
	i := slices.IndexFunc(cfg.Hooks, func(h config.Hook) bool { return h.Name == e.Hook && h.On == e.Point })
	// Any node can have written the notice, and must not get other hooks run by it.
	if i < 0 || (e.Point != config.AlarmRaised && e.Point != config.AlarmCleared) {
		return config.Hook{}, false
	}
	return cfg.Hooks[i], true
}

// Due returns the entries that a node should be running, and when the next falls due. An entry waits
// only for earlier ones of the same alarm and the same command, which so hears of an alarm's end last.
// A try that has begun is never cut short.
func Due(queue []Entry, cfg *config.Config, node string, now state.Time, begun func(Entry) bool) (due []Entry, next state.Time) {
	running := map[string]int{}
	ahead := map[string]bool{}
	for _, e := range queue {
		hook, configured := e.HookIn(cfg)
		line := fmt.Sprintf("%s %q", e.Alarm.Name(), hook.Command)
		switch {
		case !configured || e.Node != node:
		case begun(e):
			running[e.Hook]++
			due = append(due, e)
		case ahead[line]:
		case now < e.NextTry:
			next = clock.Earliest(next, e.NextTry)
		default:
			running[e.Hook]++
			if running[e.Hook] <= maxRunning {
				due = append(due, e)
			}
		}
		ahead[line] = true
	}
	return due, next
}

// After says what follows from a try: whether the notice is done with, how it stands if not, and what goes in the history.
func (e Entry) After(result wire.TaskResult, now state.Time) (next state.Notice, done bool, events []state.Event) {
	next = e.Notice
	event := state.Event{Kind: state.EventHookRan, Subject: e.Hook, Reason: fmt.Sprintf("the %s hook %s told of %s on %s", e.Point, e.Hook, e.about(), e.Node)}
	if result.Status == 0 {
		return next, true, []state.Event{event}
	}
	next.Failures++
	next.Failure = fmt.Sprintf("the %s hook %s failed on %s for %s: %s", e.Point, e.Hook, e.Node, e.about(), result.Reason)
	next.NextTry = now.Add(min(firstPause<<min(max(e.Failures, 0), 10), LastPause))
	event.Kind = state.EventHookFailed
	event.Output = result.EndOfOutput()
	switch {
	case next.Failures >= maxTries:
		event.Reason = next.Failure + "; smd gives up"
		return next, true, []state.Event{event}
	case next.Failures <= failingAfter:
		event.Reason = next.Failure + "; smd tries again"
		return next, false, []state.Event{event}
	}
	return next, false, nil
}

func (e Entry) about() string { return e.Alarm.Kind.String() + " " + e.Alarm.Subject }

// Teller picks the node for a try. Each failure moves on to the next controller, since the fault may be one node's.
func Teller(cfg *config.Config, v *state.View, failures int) string {
	working := slices.DeleteFunc(cfg.Controllers(), func(node string) bool { return !v.AtWork(node) })
	if len(working) == 0 {
		return v.Coordinator(cfg)
	}
	return working[max(failures, 0)%len(working)]
}

// Surplus returns the entries that are to be dropped: those of a hook that is gone, and the oldest of one that has too many.
func Surplus(queue []Entry, cfg *config.Config) (surplus []Entry) {
	newer := map[string]int{}
	for _, e := range slices.Backward(queue) {
		newer[e.Hook]++
		if _, configured := e.HookIn(cfg); !configured || newer[e.Hook] > MaxWaiting {
			surplus = append(surplus, e)
		}
	}
	return surplus
}

// Tend adds to a change what the coordinator does for the stored queue: it drops the surplus, and hands on the notices of nodes that are gone.
func Tend(cfg *config.Config, v *state.View, c *state.Change, limit int) {
	queue := Stored(v)
	surplus := Surplus(queue, cfg)
	for _, e := range surplus[:min(len(surplus), limit/2)] {
		v.Notices.RequireUnchanged(c, e.ID)
		v.Notices.Delete(c, e.ID)
		c.Log(state.EventHookSkipped, e.Hook, fmt.Sprintf("the %s hook %s does not tell of %s: it has left the config, or has %d newer notices", e.Point, e.Hook, e.about(), MaxWaiting))
	}
	for _, e := range queue {
		if len(surplus) == 0 && c.Len() < limit && v.Sessions.Rev(e.Node) == 0 {
			e.Node = Teller(cfg, v, e.Failures)
			v.Notices.Swap(c, e.ID, e.Notice)
		}
	}
}

// Alarms tells of the hooks that keep failing.
func Alarms(v *state.View) (alarms []state.Alarm) {
	for _, n := range v.Notices.All() {
		if n.Failures >= failingAfter {
			alarms = append(alarms, state.AlarmHookFailing.Raise(n.Hook, cmp.Or(n.Failure, "the hook "+n.Hook+" fails")))
		}
	}
	return alarms
}
