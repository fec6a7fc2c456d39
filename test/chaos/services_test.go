//go:build chaos

package chaos

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"smd/internal/api"
	"smd/internal/sys/clock"
	"smd/test/rig"
)

func TestOneSlowCheckMovesNothingAndLeavesAClue(t *testing.T) {
	t.Parallel()
	c := rig.New(t, rig.Options{Config: rig.WebConfig + "        health: [{exec: [$DIR/check], interval: 200ms, timeout: 1s, failures: 1}]\n"})
	c.WriteFile("check", "#!/bin/sh\nif rm $DIR/slow-once 2>/dev/null; then echo vacuum is running; sleep 60; fi\n")
	c.Boot()
	c.AwaitHealthy()
	c.WriteFile("slow-once", "")
	var clue api.Event
	c.Eventually("an event tells of the check", func() bool {
		all := events(t, c.Nodes[2])
		i := slices.IndexFunc(all, func(e api.Event) bool { return strings.Contains(e.Reason+e.Output, "vacuum is running") })
		clue = all[max(i, 0)]
		return i >= 0
	})
	rig.WantText(t, "the event", clue.Reason, "1s")
	c.Throughout(lease, "the server keeps running", func() bool { return len(c.Runs("web")) == 1 && len(c.Running("web")) == 1 })
	c.AwaitHealthy()
}

func TestAFailingCheckRestartsTheServiceAndWhatNeedsIt(t *testing.T) {
	t.Parallel()
	c := rig.New(t, rig.Options{Config: rig.WebConfig + `        needs: [db]
      - name: db
        exec: {command: [$STANDIN]}
        health: [{exec: [$DIR/check], interval: 100ms, timeout: 5s, failures: 2}]
`})
	c.WriteFile("check", "#!/bin/sh\n! { rm $DIR/bad-1 || rm $DIR/bad-2; } 2>/dev/null\n")
	c.Boot()
	c.AwaitHealthy()
	c.AwaitRunning("db", c.Active())
	c.AwaitRunning("web", c.Active())
	c.Client.MustRun("touch", c.Path("bad-1"), c.Path("bad-2"))
	c.Eventually("both have restarted", func() bool { return len(c.Runs("web")) > 1 && len(c.Runs("db")) > 1 })
	web, db := c.Runs("web"), c.Runs("db")
	if len(web) != 2 || len(db) != 2 || web[0].To > db[0].To || moves(c, "db") != 0 {
		t.Errorf("want the server to stop first, and one restart in place:\n%v\n%v", web, db)
	}
}

const awkward = rig.WebConfig + `
      - name: starting
        exec: {command: [$STANDIN, -start-delay, 1h], notify: true}
        start_timeout: 1h
      - name: waiting
        exec: {command: [$STANDIN]}
        needs: [starting]
      - name: unknown
        exec: {command: [$STANDIN]}
        health: [{exec: [sleep, "60"], interval: 100ms, timeout: 200ms, failures: 1000}]
        start_timeout: 1h
      - name: stubborn
        exec: {command: [$STANDIN, -helper, -stop-delay, 1h]}
        stop_timeout: 500ms
      - name: failed
        exec: {command: ["false"]}
        impact: minor
        restart: {budget: 0, retry: 1h}
`

func awkwardCluster(t *testing.T) *rig.Cluster {
	t.Helper()
	t.Parallel()
	c := rig.New(t, rig.Options{Config: awkward})
	c.Boot()
	for _, service := range []string{"web", "starting", "unknown", "stubborn"} {
		c.AwaitRunning(service, c.Nodes[0])
	}
	c.Nodes[0].Await("one has failed, and there is a standby", func(st rig.Status) bool {
		return st.Service("failed", c.Nodes[0]).Marked && len(st.Domains[0].Standbys) == 1
	})
	return c
}

func TestAServiceCanBeStoppedInAnyState(t *testing.T) {
	c := awkwardCluster(t)
	for _, service := range []string{"waiting", "starting", "unknown", "stubborn", "failed"} {
		c.Nodes[2].MustSmd("service", "stop", service)
		if runs := c.Running(service); len(runs) > 0 {
			t.Errorf("%s is said to have stopped, but runs: %v", service, runs)
		}
	}
}

func TestNoStateOfAServiceBlocksAForcedSwact(t *testing.T) {
	c := awkwardCluster(t)
	c.Nodes[2].MustSmd("swact", "--force", "--no-wait")
	for _, service := range []string{"web", "starting", "unknown", "stubborn"} {
		c.AwaitRunning(service, c.Nodes[1])
	}
}

func TestAnIPv6AddressMovesDespiteADuplicateOnTheLink(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: strings.Replace(rig.WebConfig, "$VIP/24", `"$VIP6/64"`, 1)})
	client := c.ProbeAt(c.VIP6, rig.WebPort, rig.Cheap)
	client.AwaitAnswerFrom(c.Nodes[0])
	c.Client.MustRun("ip", "address", "add", c.VIP6+"/128", "dev", "eth0", "nodad")
	c.Nodes[0].MustSmd("swact")
	c.Client.MustRun("ip", "address", "del", c.VIP6+"/128", "dev", "eth0")
	client.AwaitAnswerFrom(c.Nodes[1])
	if held := c.Nodes[1].Floating(); len(held) != 1 || held[0].Flags&(unix.IFA_F_TENTATIVE|unix.IFA_F_DADFAILED) != 0 {
		t.Errorf("the new active has %+v", held)
	}
}

func TestEachDomainMovesByItself(t *testing.T) {
	s := newSite(t, rig.Options{Config: rig.WebConfig + `
  - name: other
    domain: other
    services:
      - name: db
        exec: {command: [$STANDIN]}
domains: [{name: controller}, {name: other}]
`})
	s.witness.MustSmd("swact", "--domain", "other")
	s.AwaitRunning("db", s.standby)
	if runs := s.Runs("web"); len(runs) != 1 || !runs[0].Alive {
		t.Errorf("the other domain was disturbed: %v", runs)
	}
	s.standby.Kill()
	s.awaitTakeover(s.active)
}

func TestOfSimultaneousSwactsFromOneNodeOneWins(t *testing.T) {
	s := usualSite(t)
	var commands []*rig.Process
	for _, n := range s.Nodes {
		commands = append(commands, n.SpawnSmd("swact", "--from", s.active.Name))
	}
	var codes []int
	for _, command := range commands {
		codes = append(codes, command.Wait().Code)
	}
	s.awaitTakeover(s.standby)
	slices.Sort(codes)
	if fmt.Sprint(codes) != "[0 1 1]" || moves(s.Cluster, "db") != 1 {
		t.Errorf("exit statuses %v, and %d moves", codes, moves(s.Cluster, "db"))
	}
}

func TestASuccessorWaitsForASlowStop(t *testing.T) {
	s := newSite(t, rig.Options{Config: strings.Replace(services, "-helper", "-stop-delay, 2s", 1)})
	asked := clock.Now()
	s.witness.MustSmd("swact")
	s.awaitTakeover(s.standby)
	if old := s.Runs("db")[0]; old.To.Sub(asked) < 2*time.Second {
		t.Errorf("db was cut short, after %s", old.To.Sub(asked))
	}
}

func TestANodeThatDiesInTheMiddleOfASwactLeavesOneActive(t *testing.T) {
	t.Parallel()
	for _, victim := range rig.TwoControllers {
		t.Run(victim, func(t *testing.T) {
			s := newSite(t, rig.Options{Config: strings.Replace(services, "-helper", "-helper, -stop-delay, 2s", 1)})
			s.witness.MustSmd("swact", "--no-wait")
			s.Eventually("the stop is under way", func() bool { return !s.RunsOn("web", s.active) })
			dead := s.Node(victim)
			dead.Kill()
			s.awaitTakeover(dead.Peers()[0])
			s.witness.Await("the swact has ended", func(st rig.Status) bool { return st.Domains[0].Swact.Ended() })
		})
	}
}
