// Package status turns what a node knows into what people and programs read:
// roles, health, what needs attention, and why. The CLI, the status page, the
// API, the metrics and the scenarios all get their answers here, so they agree.
//
// It works in two steps. The methods of [Facts] describe a node's snapshot in
// the API's types. The functions that take those types, such as [Rows] and
// [Headline], judge a description. Those that the CLI calls must read only fields
// that older daemons send too, since a new CLI can meet one after a package upgrade.
//
// An agent's words and a program's output may be private. They go only into the
// fields Said and Output and into an alarm's Reason, which the page leaves out.
//
// The package is pure. It reads no clock and does no I/O.
package status

import (
	"time"

	"smd/internal/api"
	"smd/internal/engine"
	"smd/internal/ha"
	"smd/internal/state"
)

// Facts is everything that one answer about the cluster is made from.
type Facts struct {
	*engine.Snapshot
	Store ha.Status
	// Current says that the snapshot was confirmed to hold the store's latest change.
	Current bool
	// Leased says that this node's lease has not lapsed.
	Leased bool
	// Now and Wall are the same instant, in cluster time and on this node's wall clock.
	Now  state.Time
	Wall time.Time
}

func (f Facts) wallTime(t state.Time) time.Time { return wallTime(t, f.Now, f.Wall) }

// wallTime labels a cluster time for people, given the present on both clocks.
func wallTime(t, now state.Time, wall time.Time) time.Time {
	if t == 0 {
		return time.Time{}
	}
	return wall.Add(t.Sub(now)).UTC().Round(time.Millisecond)
}

// ageSeconds is how old the data about other nodes may be.
func (f Facts) ageSeconds() float64 {
	if f.Current {
		return 0
	}
	age := f.Store.Silence
	if !f.Fresh {
		// The data is from before the daemon started, and is known to have been good at these times.
		good := f.InTouchAt
		for _, e := range f.Stored.Events.All() {
			if e.Time.After(good) {
				good = e.Time
			}
		}
		if !good.IsZero() {
			age = max(age, f.Wall.Sub(good))
		}
	}
	return age.Round(time.Millisecond).Seconds()
}

// Status describes the whole cluster.
func (f Facts) Status() api.Status {
	s := api.Status{
		Cluster:    f.Config.Cluster,
		Node:       f.Node,
		Quorum:     f.Store.Quorum,
		Leader:     f.Store.Leader,
		AgeSeconds: f.ageSeconds(),
		Revision:   int64(f.View.Rev),
		Paused:     f.View.Paused(),
		Domains:    f.domains(),
		Alarms:     f.alarms(),
		Strategy:   f.strategySummary(),
	}
	s.Nodes = f.nodes(s.Domains)
	s.Groups, s.Services = f.groups()
	f.addMaintenance(&s)
	s.Healthy, s.Summary = f.summarize(s)
	return s
}
