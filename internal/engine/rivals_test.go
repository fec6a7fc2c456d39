package engine

import (
	"testing"
	"time"

	"smd/internal/config"
	"smd/internal/ha"
	"smd/internal/state"
	"smd/internal/swact"
	"smd/internal/sys/clock"
)

// asker is the engine of node a, in a cluster that is stored and has the ID "x".
type asker struct {
	*Engine
	at clock.Instant
}

func newAsker(t *testing.T) *asker {
	return newAskerWith(t, `
cluster: test
nodes:
  - {name: a, address: 192.0.2.1}
  - {name: b, address: 192.0.2.2}
  - {name: w, address: 192.0.2.3, witness: true}
groups: [{name: main, services: [{name: web, exec: {command: [/bin/true]}}]}]
`)
}

func newAskerWith(t *testing.T, source string) *asker {
	cfg, err := config.Parse("test", []byte(source))
	if err != nil {
		t.Fatal(err)
	}
	a := &asker{at: clock.Instant(time.Hour)}
	a.Engine = New(Options{Node: "a", File: cfg}, a.at)
	c := &state.Change{}
	a.view.Configs.Put(c, state.Current, state.Config{Version: 1, Source: cfg.Source})
	a.view.Lineages.Put(c, state.Current, state.Lineage{ID: "x", Founded: 100})
	u := ha.Update{Reset: true, Rev: 1}
	for _, op := range c.Txn(state.Origin{Node: "a"}).Then {
		u.Put = append(u.Put, ha.Entry{Key: op.Key, Value: op.Value, Rev: 1})
	}
	a.SetRaftID("x")
	a.Watched(u)
	a.calls.fresh = true
	a.after(0)
	return a
}

func (a *asker) after(d time.Duration) {
	a.at = a.at.Add(d)
	a.Step(a.at, time.Time{})
}

func (a *asker) hears(node string, said swact.Introduction) {
	a.PeerIntroduced(node, said)
	a.PeerAsked(node, "x")
	a.after(0)
}

func activeIn(id string, founded int64) swact.Introduction {
	return swact.Introduction{Lineage: state.Lineage{ID: id, Founded: founded}, Quorum: true, Active: true, Running: true, InService: true}
}

func TestTheFirstRoundEndsWithTheLastAnswerOrAfterASecond(t *testing.T) {
	for _, answered := range []bool{true, false} {
		a := newAsker(t)
		a.hears("b", swact.Introduction{})
		a.after(AskInterval - time.Millisecond)
		if a.mayNotClaim() == "" {
			t.Fatal("it may claim before w has had its chance")
		}
		if answered {
			a.hears("w", swact.Introduction{})
		} else {
			a.after(time.Millisecond)
		}
		if why := a.mayNotClaim(); why != "" {
			t.Fatal(why)
		}
	}
}

func TestASilentPeerIsAskedAgainOnceTheNodeReachesTheStore(t *testing.T) {
	a := newAsker(t)
	a.calls.fresh = false
	a.hears("w", swact.Introduction{})
	a.PeerAsked("b", "x")
	a.after(AskInterval)
	a.calls.freshAt = a.view.Rev
	a.after(0)
	if a.mayNotClaim() == "" {
		t.Fatal("it may claim, though b was last asked while the network may have been down")
	}
	a.after(arpInterval)
	if a.mayNotClaim() == "" {
		t.Fatal("it may claim, though the kernel has only now looked for b again")
	}
	a.hears("b", swact.Introduction{})
	if why := a.mayNotClaim(); why != "" {
		t.Fatal(why)
	}
}

func TestOnlyAControllersWordStopsServicesOrHoldsUpAFailover(t *testing.T) {
	for node, believed := range map[string]bool{"b": true, "w": false, "removed": false} {
		a := newAsker(t)
		a.hears("b", activeIn("x", 100))
		a.hears(node, activeIn("older", 1))
		a.after(AskInterval)
		if (a.mayNotClaim() != "") != believed || (a.rivals.giveWay != "") != believed || len(a.rivals.alarms) != 1 {
			t.Errorf("on the word of %s: no claim: %q, give way: %q, alarms: %v", node, a.mayNotClaim(), a.rivals.giveWay, a.rivals.alarms)
		}
	}
}

// A node can have joined the old majority before the recovered cluster's answer comes.
func TestNoAllActiveServiceStartsBeforeThePeersHaveHadTheirSay(t *testing.T) {
	a := newAsker(t)
	a.hears("w", swact.Introduction{})
	if a.rivals.roundOver {
		t.Fatal("it may start them before b has answered")
	}
	a.after(AskInterval)
	if why := a.doubtsAllActive(); why != "" || !a.rivals.roundOver {
		t.Fatal("it still may not start them: ", why)
	}
}

func TestOnlyAnActiveRivalWithOtherServicesEndsTheAllActiveOnes(t *testing.T) {
	for _, test := range []struct {
		node          string
		founded       int64
		same, evicted bool
	}{{"b", 1, false, true}, {"b", 1, true, false}, {"b", 200, false, false}, {"w", 1, false, false}} {
		a := newAsker(t)
		a.rivals.inService = true
		a.session.holder = ha.ResumeLeaseHolder(ha.Grant{Session: 1, Deadline: ha.Forever}, 0)
		said := activeIn("other", test.founded)
		said.Config.AllActive = "other"
		if test.same {
			said.Config = a.configs.outline
		}
		a.PeerIntroduced(test.node, said)
		a.news[0]()
		a.decideRivals()
		a.followFork()
		if evicted := a.eviction() != ""; evicted != test.evicted {
			t.Errorf("%+v: it stops everything: %t", test, evicted)
		}
	}
}

func TestTheSurvivorOfAPairClaimsAtOnceUnderItsNewID(t *testing.T) {
	a := newAsker(t)
	a.hears("b", activeIn("x", 100))
	a.after(AskInterval)
	a.SetRaftID("y")
	a.after(0)
	if why := a.mayNotClaim(); why != "" || !a.lineage.own.DescendsFrom("x") {
		t.Fatalf("with the lineage %+v: %s", a.lineage.own, why)
	}
}

// The record of the shrink is what makes the copies stale.
func TestANodeThatWasOffClaimsNothingUntilItsShrinkIsRecorded(t *testing.T) {
	a := newAskerWith(t, `
cluster: test
nodes:
  - {name: a, address: 192.0.2.1, fence: {agent: /bin/true}}
  - {name: b, address: 192.0.2.2, fence: {agent: /bin/true}}
groups: [{name: main, services: [{name: web, exec: {command: [/bin/true]}}]}]
`)
	a.after(AskInterval)
	if why := a.mayNotClaim(); why != "" {
		t.Fatal(why)
	}
	a.guard.connected = true
	a.SetStoreStatus(ha.Status{Members: []ha.MemberStatus{{Name: "a", Voter: true}, {Name: "b", Voter: true}}})
	a.GoOnAlone(FenceOrder{By: "root", ConfirmDown: true, Done: func(error) {}})
	a.after(0)
	if !a.out.Shrink {
		t.Fatal("the store is not told to shrink")
	}
	a.SetStoreStatus(ha.Status{Quorum: true})
	a.after(0)
	if a.mayNotClaim() == "" {
		t.Error("it may claim while the store shrinks")
	}
	a.SetRaftID("y")
	a.Shrunk(nil)
	a.after(0)
	if a.mayNotClaim() == "" {
		t.Error("it may claim before the new ID is stored")
	}
}

// The view's config is of revision 1, and only a has written.
func TestAMissingClockShowsARestoreUnlessItMayHaveBeenPruned(t *testing.T) {
	for _, c := range []struct {
		node  string
		rev   ha.Revision
		lacks bool
	}{{"b", 2, true}, {"b", 1, false}, {"b", 0, false}, {"removed", 2, false}} {
		if lacks := newAsker(t).lacksWrite(c.node, c.rev); lacks != c.lacks {
			t.Errorf("%+v: it lacks the write: %t", c, lacks)
		}
	}
}

func TestAPeersWordEndsOnlyTheSessionThatItNames(t *testing.T) {
	for _, c := range []struct {
		from, cluster string
		session       ha.SessionID
		ends          bool
	}{{"b", "x", 7, true}, {"w", "x", 7, true}, {"b", "x", 6, false}, {"b", "y", 7, false}, {"removed", "x", 7, false}} {
		a := newAsker(t)
		a.session.holder = ha.ResumeLeaseHolder(ha.Grant{Session: 7, Deadline: a.at.Add(time.Minute)}, time.Second)
		a.calls.fresh = false // the node has heard nothing of the store since its pause
		a.hears(c.from, swact.Introduction{Lineage: state.Lineage{ID: c.cluster}, Ended: map[string]ha.SessionID{"a": c.session}})
		if ended := a.sessionID() == 0; ended != c.ends {
			t.Errorf("%+v: the session has ended: %t", c, ended)
		}
	}
}

func TestANodeTellsOfTheSessionsThatItHasSeenEnd(t *testing.T) {
	for _, reset := range []bool{false, true} {
		a := newAsker(t)
		c := &state.Change{}
		a.view.Sessions.Put(c, "b", state.Session{ID: 7})
		op := c.Txn(state.Origin{Node: "b"}).Then[0]
		a.Watched(ha.Update{Rev: 2, Put: []ha.Entry{{Key: op.Key, Value: op.Value, Rev: 2}}})
		a.Watched(ha.Update{Rev: 3, Reset: reset, Deleted: []string{op.Key}})
		a.after(0)
		// A replica that is being replaced lacks live sessions too.
		if told := a.introduction().Ended["b"] == 7; told == reset {
			t.Errorf("after a reset: %t; told: %t", reset, told)
		}
	}
}

func TestOnlyEtcdsRevisionsAreNoNewsForTheMemory(t *testing.T) {
	for name, c := range map[string]struct {
		change      func(*Memory)
		saved, news bool
	}{
		"nothing":      {func(*Memory) {}, false, false},
		"revisions":    {func(m *Memory) { m.Writes = map[string]ha.Revision{"a": 9} }, true, false},
		"a service":    {func(m *Memory) { m.Writes, m.Promotables = map[string]ha.Revision{"a": 9}, []string{"db"} }, true, true},
		"a controller": {func(m *Memory) { m.Controllers = map[string]state.Identity{"c": {}} }, true, true},
		"a new ID":     {func(m *Memory) { m.Lineage.ID = "y" }, true, true},
	} {
		a := newAsker(t)
		a.out = Output{}
		c.change(&a.memory)
		a.tellOfCluster()
		if saved := a.out.Memory != nil; saved != c.saved || a.out.MemoryIsNews != c.news {
			t.Errorf("after a change of %s, saved is %t and news is %t", name, saved, a.out.MemoryIsNews)
		}
	}
}
