package status

import (
	"cmp"

	"smd/internal/api"
	"smd/internal/replica"
	"smd/internal/state"
)

// Copies describes each controller's copy of each promotable service.
func (f Facts) Copies() []api.Copy {
	copies := []api.Copy{}
	for _, set := range replica.All(f.Config, f.View) {
		for _, node := range set.Nodes() {
			c := f.Copy(set, node)
			c.Unconfirmed = !f.Current
			copies = append(copies, c)
		}
	}
	return copies
}

// Copy describes one copy.
func (f Facts) Copy(set replica.Set, node string) api.Copy {
	name, entry := set.Service.Name, set.Record().Copies[node]
	reading, _ := set.Live(node, f.Readings[node][name])
	c := api.Copy{
		Service: name, Node: node, Role: string(cmp.Or(reading.Role, state.CopyUnknown)),
		Current: set.Stale(node) == "", Marked: entry.Marked, Reason: set.Explain(node), Since: f.wallTime(entry.Since),
	}
	if score, set := f.View.Score(node, set.Service); set {
		c.Score = &score
	}
	if reading.Position.Known {
		c.Position = &reading.Position.Value
	}
	primary, _ := set.Live(set.Primary(), f.Readings[set.Primary()][name])
	if lag, known := primary.Lags[node]; known {
		c.LagSeconds = new(lag.Seconds())
	}
	return c
}

// JudgeCopy says whether a copy is current. Without quorum that is only what it was.
func JudgeCopy(c api.Copy, quorum bool) Verdict {
	v := Verdict{OK, "current"}
	switch {
	case !c.Current:
		v = Verdict{Warn, "stale"}
	case c.Reason != "":
		v.Tone = Waiting
	}
	if !quorum {
		return Verdict{Old, "was " + v.Word}
	}
	return v
}
