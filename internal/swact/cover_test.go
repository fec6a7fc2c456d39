package swact

import (
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"smd/internal/config"
	"smd/internal/state"
)

func TestACoverGrowsAtOnceAndShrinksOnlyWhenQuietOrByAWatchdog(t *testing.T) {
	c := site(t, facts{"c0": "active"})
	waits := rapid.SampledFrom([]time.Duration{0, 3 * time.Second, 20 * time.Second, time.Minute})
	draw := func(t *rapid.T) *decider {
		d := &decider{Cluster: c, Local: Local{Node: "c0"}}
		d.Domain.AssumeStoppedAfter = waits.Draw(t, "assumed")
		d.ResetWithin = waits.Draw(t, "watchdog")
		d.Lingers = rapid.Bool().Draw(t, "lingers")
		d.Quiet = rapid.Bool().Draw(t, "quiet")
		return d
	}
	rapid.Check(t, func(t *rapid.T) {
		stored, d := draw(t).wantedCover(), draw(t)
		wanted, next := d.wantedCover(), d.nextCover(stored)
		byWatchdog := next.Watchdog != 0 && next.Protection == next.Watchdog
		switch {
		case longer(wanted, next):
			t.Fatalf("%+v covers less than the wanted %+v", next, wanted)
		case !d.Quiet && longer(stored, next) && !byWatchdog:
			t.Fatalf("%+v shrank to %+v while the services change", stored, next)
		case next.Watchdog != wanted.Watchdog:
			t.Fatalf("%+v counts on a watchdog that is not the armed one", next)
		case d.nextCover(next) != next:
			t.Fatalf("%+v does not come to rest", next)
		}
	})
}

func TestTheTurnsOfAPairNeverMeet(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		delay := time.Duration(rapid.IntRange(1, 30).Draw(t, "delay")) * time.Second
		moment := rapid.Map(rapid.IntRange(0, 300_000), func(ms int) time.Duration { return time.Duration(ms) * time.Millisecond })
		active := Turns{First: 2 * time.Second, Round: 4 * delay, Window: delay / 3}
		standby := active
		standby.Offset = delay
		first := active.Next(moment.Draw(t, "active"), DeviceWatch{})
		device := DeviceWatch{since: moment.Draw(t, "answers since")}
		second := standby.Next(moment.Draw(t, "standby"), device)
		if (first - second).Abs() < delay*2/3 {
			t.Fatalf("the active may fence at %s, and the standby at %s", first, second)
		}
		if chance := active.Next(device.since, DeviceWatch{}); chance >= second {
			t.Fatalf("the standby may fence at %s, before the active's chance at %s", second, chance)
		}
	})
}

func TestAStandbyThatGlimpsedQuorumWaitsForTheActivesTurnWhereverThatIs(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		delay := time.Duration(rapid.IntRange(1, 30).Draw(t, "delay")) * time.Second
		moment := rapid.Map(rapid.IntRange(1, 300_000), func(ms int) time.Duration { return time.Duration(ms) * time.Millisecond })
		active := Turns{First: 2 * time.Second, Round: 4 * delay, Window: delay / 3}
		standby := active
		standby.Offset = delay
		standby.Held = delay / 2
		ahead := moment.Draw(t, "the active's count is ahead by")
		device := DeviceWatch{since: moment.Draw(t, "answers since")}
		landed := active.Next(device.since+ahead, DeviceWatch{}) - ahead + delay/2
		if sent := standby.Next(0, device); sent <= landed {
			t.Fatalf("the standby may fence at %s, and the active's power-off lands at %s", sent, landed)
		}
	})
}

func TestOnlyTheNodeThatHeldAnEpochFreesIt(t *testing.T) {
	held := state.Identity{NodeID: "disk", Machine: "machine", Boot: "boot", Dir: "dir"}
	for name, row := range map[string]struct {
		now   state.Identity
		frees bool
	}{
		"itself":              {held, true},
		"after a reboot":      {state.Identity{NodeID: "disk", Machine: "machine", Boot: "next", Dir: "moved"}, true},
		"a spare":             {state.Identity{NodeID: "other", Machine: "other", Boot: "other", Dir: "dir"}, false},
		"wiped":               {state.Identity{NodeID: "other", Machine: "machine", Boot: "next", Dir: "dir"}, false},
		"a clone":             {state.Identity{NodeID: "disk", Machine: "other", Boot: "other", Dir: "dir"}, false},
		"a copy in this boot": {state.Identity{NodeID: "disk", Machine: "machine", Boot: "boot", Dir: "copy"}, false},
	} {
		c := site(t, nil)
		change := &state.Change{}
		c.View.Domains.Put(change, domain, state.Domain{Epoch: 1, Holder: "c0", Session: 99, Identity: held, Cover: state.Cover{Dirty: true}})
		c.View.Sessions.Put(change, "c0", state.Session{ID: 1, Identity: row.now})
		c.View = c.View.With(change)
		d := Decide(c, Local{Node: "c0", Session: 1, Identity: row.now, Stopped: true, Reported: true})
		if (d.Change != nil) != row.frees {
			t.Errorf("%s: frees the epoch: %t; %s", name, d.Change != nil, d.Why)
		}
	}
}

func TestTheDeviceOfASpareCountsForNoLeftoverOfTheEarlierMachine(t *testing.T) {
	c := site(t, nil)
	target := config.Node{Name: "c1", Fence: &config.Fence{Agent: "fence_ipmilan"}}
	change := &state.Change{}
	c.View.Leftovers.Put(change, state.OnNode("c1", domain), state.Leftover{
		Node: "c1", Domain: domain, Identity: state.Identity{NodeID: "old", Machine: "old"}, Reason: "fs failed to stop",
	})
	c.View.Sessions.Put(change, "c1", state.Session{ID: 7, Identity: state.Identity{NodeID: "spare", Machine: "spare"}})
	c.View.Devices.Put(change, "c1", state.Device{Settings: target.Fence.Fingerprint(), Confirmed: true, Of: state.Identity{NodeID: "spare", Machine: "spare"}})
	if err := (Fencing{Config: c.Config, View: c.View.With(change), Target: target}).Usable(); err == nil || !strings.Contains(err.Error(), "another node of that name") {
		t.Errorf("a fence of the spare would count, and delete the leftover of the earlier machine: %v", err)
	}
}
