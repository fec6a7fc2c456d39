package config

import (
	"time"

	"smd/internal/config/yamlfile"
)

const (
	ms = time.Millisecond
	// electionsPerLease is the room that a lease must leave: a follower takes up
	// to three timeouts to notice a dead leader, and a split vote takes two more.
	electionsPerLease = 6
	// minEtcdLease is the shortest lease that etcd grants with its default timeouts.
	minEtcdLease = 2 * time.Second
)

var presets = map[string]Timing{
	"default": {Lease: 2000 * ms, Renew: 250 * ms, Margin: 200 * ms, Election: 200 * ms, PreferPrevious: 5000 * ms},
	"fast":    {Lease: 250 * ms, Renew: 30 * ms, Margin: 30 * ms, Election: 25 * ms, PreferPrevious: 2000 * ms},
	"wan":     {Lease: 10000 * ms, Renew: 1000 * ms, Margin: 1000 * ms, Election: 1000 * ms, PreferPrevious: 20000 * ms},
}

func readTiming(v yamlfile.Value, etcd bool) Timing {
	var t Timing
	if v.IsMap() {
		t = explicitTiming(v)
	} else {
		t = presets[yamlfile.OneOf(v, "default", "default", "fast", "wan")]
	}
	if need := t.Margin + t.Renew + electionsPerLease*t.Election; t.Lease < need {
		v.Errorf("the lease is %s, but must be at least %s, or an election could stop the services: margin (%s) + renew (%s) + %d x election (%s)",
			t.Lease, need, t.Margin, t.Renew, electionsPerLease, t.Election)
	}
	if etcd && (t.Lease < minEtcdLease || t.Lease%time.Second != 0) {
		v.Errorf("the lease is %s, but with etcd as the store it must be whole seconds, and at least %s", t.Lease, minEtcdLease)
	}
	return t
}

// explicitTiming derives what is missing from the lease, in the default preset's proportions.
func explicitTiming(v yamlfile.Value) Timing {
	m := v.Map("timing", "lease", "renew", "margin", "election", "prefer_previous")
	lease := m.Get("lease").DurationIn(presets["default"].Lease, 100*ms, 10*time.Minute)
	return Timing{
		Lease: lease,
		Renew: m.Get("renew").DurationIn(lease/8, 5*ms, time.Hour),
		// The margin covers the kill, and clocks whose rates differ by up to 1%.
		Margin:         m.Get("margin").DurationIn(lease/10, max(10*ms, lease/100), time.Hour),
		Election:       m.Get("election").DurationIn(lease/10, 10*ms, time.Hour),
		PreferPrevious: m.Get("prefer_previous").DurationIn(max(lease*5/2, 2*time.Second), 0, time.Hour),
	}
}
