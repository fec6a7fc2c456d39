package reconfig

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"smd/internal/config"
	"smd/internal/ha"
	"smd/internal/state"
	"smd/internal/swact"
	_ "smd/internal/testenv/seeded"
)

const site = `cluster: edge
nodes:
  - {name: c0, address: "10.0.0.10:7420"}
  - {name: c1, address: "10.0.0.11:7420"}
  - {name: c2, address: "10.0.0.12:7420"}
domains: [{name: a}, {name: b}]
groups:
  - {name: ga, domain: a, services: [{name: vip, ip: {address: 10.0.0.2/24, interface: eth0}}, {name: db, exec: {command: [/bin/db]}}]}
  - {name: gb, domain: b, services: [{name: web, exec: {command: [/bin/web], env: {KEY: private}}}]}
`

type failer interface{ Fatal(...any) }

func parse(t failer, text string) *config.Config {
	cfg, err := config.Parse("test", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

func (c *Cluster) store(fill func(v *state.View, change *state.Change)) {
	change := &state.Change{}
	fill(c.View, change)
	next := *c.View
	next.Rev++
	c.View = next.With(change)
}

// running is a cluster whose online nodes are given. The first is the active of both domains.
func running(t failer, text string, online ...string) *Cluster {
	c := &Cluster{Config: parse(t, text), View: state.NewView(), Now: 1}
	c.store(func(v *state.View, change *state.Change) {
		v.Configs.Put(change, state.Current, state.Config{Version: 1, Source: text})
		for i, node := range online {
			v.Sessions.Put(change, node, state.Session{ID: ha.SessionID(i + 1)})
		}
		for _, d := range c.Config.Domains {
			v.Domains.Put(change, d.Name, state.Domain{Epoch: 1, Holder: online[0], Session: 1})
		}
	})
	return c
}

func expect(t *testing.T, err error, words string) {
	t.Helper()
	if (err == nil) != (words == "") || !strings.Contains(fmt.Sprint(err), words) {
		t.Errorf("got %v, want %q", err, words)
	}
}

func TestNothingMovesToADomainWhileItMayRunElsewhere(t *testing.T) {
	c := running(t, site, "c0", "c1", "c2")
	const db, vip = ", {name: db, exec: {command: [/bin/db]}}", "{name: vip, ip: {address: 10.0.0.2/24, interface: eth0}}, "
	moved := strings.NewReplacer(db, "", "private}}}", "private}}}"+db).Replace(site)
	expect(t, c.Check(parse(t, moved)), "remove it in one change")
	renamed := strings.NewReplacer(vip, "", "[{name: web", "[{name: other, ip: {address: 10.0.0.2/25, interface: eth1}}, {name: web").Replace(site)
	expect(t, c.Check(parse(t, renamed)), "while vip may still run")
	expect(t, c.Check(parse(t, strings.Replace(site, "name: vip", "name: other", 1))), "")

	c = running(t, strings.Replace(site, db, "", 1), "c0", "c1", "c2")
	expect(t, c.Check(parse(t, moved)), "")
	c.store(func(v *state.View, change *state.Change) {
		v.Services.Put(change, state.OnNode("c1", "db"), state.ServiceReport{State: state.Disabling})
	})
	expect(t, c.Check(parse(t, moved)), "still on c1")
}

func TestANodeStaysWhileATakeoverOrAJobWaitsForIt(t *testing.T) {
	without := parse(t, strings.Replace(site, "  - {name: c2", "# ", 1))
	c := running(t, site, "c0", "c1")
	expect(t, c.Check(without), "")
	c.store(func(v *state.View, change *state.Change) {
		v.Domains.Put(change, "b", state.Domain{Epoch: 2, Holder: "c2", Session: 9, Cover: state.Cover{Dirty: true}})
	})
	expect(t, c.Check(without), "smd node confirm-down c2")

	c = running(t, site, "c0", "c1", "c2")
	c.store(func(v *state.View, change *state.Change) {
		v.Jobs.Put(change, "copy", state.Job{Nodes: []string{"c2"}})
		v.Claims.Put(change, "copy", state.Claim{})
	})
	expect(t, c.Check(without), "the job copy needs c2")
}

func TestTheLostHolderOfARemovedDomainStaysUntilItIsKnownToBeOff(t *testing.T) {
	without := parse(t, strings.Replace(site, "  - {name: c2", "# ", 1))
	c := running(t, site, "c0", "c1")
	c.store(func(v *state.View, change *state.Change) {
		v.Domains.Put(change, "removed", state.Domain{Epoch: 2, Holder: "c2", Session: 9, Stuck: "db failed to stop"})
	})
	expect(t, c.Check(parse(t, site+"# any other change")), "")
	expect(t, c.Check(without), "smd node confirm-down c2")
	c.confirmDown(t, "c2")
	expect(t, c.Check(without), "")
}

func TestAHolderThatHasLeftTheConfigCanBeConfirmedDown(t *testing.T) {
	c := running(t, site, "c0", "c1")
	c.store(func(v *state.View, change *state.Change) {
		v.Domains.Put(change, "b", state.Domain{Epoch: 2, Holder: "gone", Session: 9, Stuck: "db failed to stop"})
	})
	c.confirmDown(t, "gone")
	if !c.View.KnownOff("b") {
		t.Error("the epoch is not freed")
	}
	_, err := swact.FindNodeOrHolder(c.Config, c.View, "stranger")
	expect(t, err, "there is no node")
}

func (c *Cluster) confirmDown(t *testing.T, node string) {
	t.Helper()
	target, err := swact.FindNodeOrHolder(c.Config, c.View, node)
	expect(t, err, "")
	c.store(func(v *state.View, change *state.Change) {
		_, err := swact.Fencing{Config: c.Config, View: v, Target: target}.ConfirmDown(change, "root", 0)
		expect(t, err, "")
	})
}

func TestASilentControllerStaysWhileItMayRunAllActiveServices(t *testing.T) {
	const everywhere = "  - {name: all, mode: all-active, services: [{name: agent, exec: {command: [/bin/agent]}}]}\n"
	without := parse(t, strings.Replace(site, "  - {name: c2", "# ", 1))
	witness := parse(t, strings.Replace(site, "{name: c2", "{witness: true, name: c2", 1))
	lose := func(text string) *Cluster {
		c := running(t, text, allNodes...)
		c.reportVersion(1, allNodes...)
		expect(t, c.Check(without), "")
		c.store(func(v *state.View, change *state.Change) { v.Sessions.Delete(change, "c2") })
		return c
	}
	expect(t, lose(site).Check(without), "")

	c := lose(site + everywhere)
	expect(t, c.Check(without), "smd node confirm-down c2")
	expect(t, c.Check(witness), "smd node confirm-down c2")
	for i := range KeptVersions + 2 {
		c.change(t, site+fmt.Sprint("# ", i), "c0", "c1")
		expect(t, c.Check(without), "smd node confirm-down c2")
	}
	c.confirmDown(t, "c2")
	expect(t, c.Check(without), "")
}

func TestNoAcceptedRemovalLeavesTheKeptVotersWithoutQuorum(t *testing.T) {
	names := []string{"n0", "n1", "n2", "n3", "n4", "n5", "n6"}
	text := func(nodes []string) string {
		out := "cluster: edge\nnodes:\n"
		for _, n := range nodes {
			out += fmt.Sprintf("  - {name: %s, address: \"%[1]s.example:7420\"}\n", n)
		}
		return out
	}
	rapid.Check(t, func(t *rapid.T) {
		some := func(label string, of []string) []string {
			return rapid.SliceOfNDistinct(rapid.SampledFrom(of), 1, len(of), rapid.ID).Draw(t, label)
		}
		old := some("old", names[:5])
		online := some("online", old)
		next := some("next", names)
		var kept, alive int
		for _, n := range old {
			if slices.Contains(next, n) {
				kept++
				if slices.Contains(online, n) {
					alive++
				}
			}
		}
		safe := kept == len(old) || alive > kept/2
		if err := running(t, text(old), online...).Check(parse(t, text(next))); safe != (err == nil) {
			t.Fatalf("%d of %d kept voters are alive, and the answer is %v", alive, kept, err)
		}
	})
}

func (c *Cluster) apply(t *testing.T, r Request) (out Outcome, changes int, err error) {
	t.Helper()
	for again := true; again && err == nil; again = out.Again {
		changes++
		c.store(func(_ *state.View, change *state.Change) {
			out, err = c.Apply(r, change)
			size := 0
			for _, op := range change.Txn(state.Origin{}).Then {
				size += len(op.Key) + len(op.Value)
			}
			if size > ha.MaxTxnBytes {
				t.Fatalf("the change has %d bytes", size)
			}
		})
	}
	return out, changes, err
}

func TestHistoryKeepsTenVersionsOfAnySize(t *testing.T) {
	c := running(t, site, "c0")
	padded := func(padding string) Request {
		cfg := *c.Config
		cfg.Source = site + "# " + padding
		return Request{Config: &cfg}
	}
	for i := range 14 {
		_, _, err := c.apply(t, padded(fmt.Sprint(i)))
		expect(t, err, "")
	}
	_, err := Find(c.View, 4)
	expect(t, err, "versions 5 to 15 are kept")
	_, _, err = c.apply(t, Request{Config: c.Config, Base: 14})
	expect(t, err, "from version 14 to 15 meanwhile")

	for want, letter := range []string{"a", "b"} {
		if _, changes, err := c.apply(t, padded(strings.Repeat(letter, 900<<10))); err != nil || changes != want+1 {
			t.Errorf("a large config took %d changes: %v", changes, err)
		}
	}
	if past, _ := Find(c.View, 16); !strings.HasSuffix(past.Source, "aaa") {
		t.Error("the first large config was not kept")
	}
	_, _, err = c.apply(t, padded(strings.Repeat(`"`, 900<<10)))
	expect(t, err, "the limit is")
}

func TestADiffNamesKeysAndNoValues(t *testing.T) {
	c := running(t, site, "c0")
	got := fmt.Sprint(Diff(c.Config, parse(t, strings.Replace(site, "private", "hidden", 1)), Placed(c.Config, c.View)))
	if got != "[{restart service web [c0] exec changed}]" {
		t.Error(got)
	}
}

func TestACommandWaitsForAMemberThatCannotReadItsRecord(t *testing.T) {
	c := running(t, site, "c0")
	c.store(func(v *state.View, change *state.Change) {
		v.Reports.Put(change, "c2", state.Report{Version: "0.0.1", Kinds: []string{"config/"}})
	})
	var lock, unlock state.Change
	c.View.Locks.Put(&lock, "c1", state.Lock{})
	c.View.Locks.Delete(&unlock, "c1")
	expect(t, c.View.Supported(c.Config, &lock), "c2 runs smd 0.0.1")
	expect(t, c.View.Supported(c.Config, &unlock), "")
}

func TestProgressSaysThatAServiceIsBeingRemoved(t *testing.T) {
	c := running(t, site, "c0")
	c.store(func(v *state.View, change *state.Change) {
		v.Services.Put(change, state.OnNode("c0", "old"), state.ServiceReport{Settled: true, Reason: "running"})
	})
	if got := c.pendingService(); got != "waiting for c0 to remove old" {
		t.Errorf("got %q", got)
	}
}
