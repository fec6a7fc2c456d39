package config

import (
	"cmp"
	"fmt"
	"time"

	"smd/internal/config/yamlfile"
)

const (
	ms = time.Millisecond
	// electionsPerLease is the room that a lease must leave: a follower takes up
	// to four timeouts to give up a dead leader, and the vote takes two more.
	electionsPerLease = 6
	// minEtcdLease is the shortest lease that etcd grants with its default timeouts.
	minEtcdLease = 2 * time.Second
	// etcdElection is etcd's default election timeout. An election takes up to
	// two of them, so a lease has room for one and for two more after split votes.
	etcdElection = time.Second
)

var presets = map[string]Timing{
	"default": {Lease: 2000 * ms, Renew: 250 * ms, Margin: 200 * ms, Election: 200 * ms, PreferPrevious: 5000 * ms},
	"fast":    {Lease: 250 * ms, Renew: 30 * ms, Margin: 30 * ms, Election: 25 * ms, PreferPrevious: 2000 * ms},
	"wan":     {Lease: 10000 * ms, Renew: 1000 * ms, Margin: 1000 * ms, Election: 1000 * ms, PreferPrevious: 20000 * ms},
}

// etcdDefault is the default preset with etcd as the store. Its lease is the shortest for etcd's default timeouts.
var etcdDefault = Timing{Lease: 8000 * ms, Renew: 250 * ms, Margin: 800 * ms, Election: etcdElection, PreferPrevious: 5000 * ms}

// readTiming also returns the lease that was written, if it had to be made longer.
func readTiming(v yamlfile.Value, etcd bool) (t Timing, tooShort time.Duration) {
	if v.IsMap() {
		t, tooShort = explicitTiming(v, etcd)
	} else if name := yamlfile.OneOf(v, "default", "default", "fast", "wan"); etcd && name == "default" {
		t = etcdDefault
	} else {
		t = presets[name]
	}
	if need := t.shortestLease(); t.Lease < need {
		v.Errorf("the lease is %s, but must be at least %s, or an election could stop the services: margin (%s) + renew (%s) + %d x election (%s)",
			t.Lease, need, t.Margin, t.Renew, electionsPerLease, t.Election)
	}
	if written := cmp.Or(tooShort, t.Lease); etcd && (written < minEtcdLease || written%time.Second != 0) {
		v.Errorf("the lease is %s, but with etcd as the store it must be whole seconds, and at least %s", written, minEtcdLease)
	}
	return t, tooShort
}

func (t Timing) shortestLease() time.Duration {
	return t.Margin + t.Renew + electionsPerLease*t.Election
}

// LongestRoundTrip is how far apart two nodes may be. When the lead passes to a far node,
// renewals wait for up to four round trips: one for its election, two for its first writes, and one for the answer.
// A fifth is to spare, for the disks.
func (t Timing) LongestRoundTrip() time.Duration {
	return ((t.Lease - t.Margin - t.Renew) / 5).Truncate(ms)
}

// TimingFor names a timing that allows a round trip, as it is written in the config.
func TimingFor(roundTrip time.Duration) string {
	for _, name := range []string{"default", "wan"} {
		if roundTrip <= presets[name].LongestRoundTrip() {
			return "timing: " + name
		}
	}
	return fmt.Sprintf("timing: {lease: %s}", (7*roundTrip).Truncate(10*time.Second)+10*time.Second)
}

// explicitTiming derives what is missing from the lease, in the default preset's proportions.
//
// With etcd, election is etcd's own timeout. Unless it is given, the lease grows to stand etcd's
// default. Refusing a short one would shut out the configs that earlier releases have stored.
func explicitTiming(v yamlfile.Value, etcd bool) (t Timing, tooShort time.Duration) {
	m := v.Map("timing", "lease", "renew", "margin", "election", "prefer_previous")
	written := m.Get("lease").DurationIn(presets["default"].Lease, 100*ms, 10*time.Minute)
	defaultEtcd := etcd && !m.Get("election").Set()
	lease := written
	election := lease / 10
	if defaultEtcd {
		lease = max(lease, etcdDefault.Lease)
		election = etcdElection
	}
	t = Timing{
		Lease: lease,
		Renew: m.Get("renew").DurationIn(lease/8, 5*ms, time.Hour),
		// The margin covers the kill, and clocks whose rates differ by up to 1%.
		Margin:         m.Get("margin").DurationIn(lease/10, max(10*ms, written/100), time.Hour),
		Election:       m.Get("election").DurationIn(election, 10*ms, time.Hour),
		PreferPrevious: m.Get("prefer_previous").DurationIn(max(written*5/2, 2*time.Second), 0, time.Hour),
	}
	if defaultEtcd {
		t.Margin = max(t.Margin, lease/100)
		t.Lease = max(lease, (t.shortestLease() + time.Second - 1).Truncate(time.Second))
	}
	if t.Lease != written && m.Get("lease").Set() {
		tooShort = written
	}
	return t, tooShort
}

func (c *Config) timingWarnings() []string {
	if c.leaseTooShort == 0 {
		return nil
	}
	return []string{fmt.Sprintf("the lease is %s and not %s, which an election of etcd could outlast; "+
		"if etcd's --election-timeout is below its default of %s, give it as election under timing", c.Timing.Lease, c.leaseTooShort, etcdElection)}
}
