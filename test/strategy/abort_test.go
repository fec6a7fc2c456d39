//go:build chaos

package strategy_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"smd/test/rig"
)

// On one node a step times out. Its undo is slow, and then blocked, and there is still a way on.
func TestAFailedAbortOnASingleNodeIsNoDeadEnd(t *testing.T) {
	c := start(t, alone)
	n := c.Nodes[0]
	c.WriteFile("state", "upgrade-aborting")
	c.create(n, "",
		`{name: drain, run: [$DIR/step, do], undo: {run: [$DIR/step, undo, "test -e unblocked || { echo a budget blocks the drain; exec sleep 99; }"], timeout: 500ms, retries: 1, retry_delay: 0s}}`,
		`{name: upgrade, timeout: 1s, run: [$DIR/step, do, "echo waiting for etcd; exec flock held sleep 99"], undo: {
          run: [$DIR/step, undo, "flock -n held true"], retries: 0, timeout: 1m,
          poll: {command: [cat, $DIR/state], interval: 20ms, success: upgrade-aborted, in_progress: upgrade-aborting}}}`)
	apply := n.SpawnSmd("strategy", "apply")
	for _, s := range [][2]string{{`the state is "upgrade-aborting"`, ""}, {"the poll printed nothing", "upgrade-aborted"}} {
		c.Eventually(s[0], func() bool { return strings.Contains(apply.Output(), s[0]) || apply.Ended() })
		c.WriteFile("state", s[1])
	}
	if r := apply.Wait(); r.Code != 1 {
		t.Fatal(r)
	}
	c.expect(n, "strategy show", 0, "is abort-failed", "| waiting for etcd", "| a budget blocks the drain", "on the last of 2 tries", "next: smd strategy retry")
	if s := n.Status(); len(s.AlarmsOf("strategy-abort-failed")) != 1 || !c.RunsOn("web", n) {
		t.Errorf("there should be an alarm, and the service should run:\n%s", s)
	}
	c.WriteFile("unblocked", "")
	c.expect(n, "strategy retry", 0, "is aborted")
	c.wantJournal("do drain controller-0, do upgrade controller-0, undo upgrade controller-0" + strings.Repeat(", undo drain controller-0", 3))
	n.MustSmd("strategy", "delete")
	n.Await("the alarm has cleared", func(s rig.Status) bool { return len(s.Alarms) == 0 && s.Strategy == nil })
}

func TestADeadNodeBlocksNeitherAbortNorANewStrategy(t *testing.T) {
	c := start(t, nil)
	live, dead := c.Nodes[0], c.Nodes[1]
	c.create(live, "", `{name: first, node: controller-0, run: [$DIR/step, do], undo: [$DIR/step, undo]}`,
		`{name: deploy, node: controller-1, run: [$DIR/step, do, "sleep 99"], undo: [$DIR/step, undo]}`)
	live.MustSmd("strategy", "apply", "--no-wait")
	c.awaitJournal("do deploy")
	dead.Kill()

	c.expect(live, "strategy abort", 0, "is aborted", "an undo is owed on controller-1")
	live.Await("the dead node is locked", func(s rig.Status) bool {
		return s.Member(dead).Admin == "locked" && len(s.AlarmsOf("strategy-undo-owed")) == 1
	})
	c.expect(live, "strategy delete", 0, "the lock of controller-1 stays")
	c.create(live, "", `{name: again, run: [$DIR/step, do]}`)
	live.MustSmd("strategy", "apply")

	// It returns with a store in which its step is still to run.
	dead.Boot()
	if s := c.AwaitHealthy(); s.Member(dead).Admin != "locked" {
		t.Errorf("the node that owes an undo is back in service:\n%s", s)
	}
	c.wantJournal("do first controller-0, do deploy controller-1, undo first controller-0, do again controller-0")
}

// The step's record never appears. Restarts come faster than its timeout, so a timer that each one armed afresh would never fire.
func TestADeadlineHoldsWhileDaemonsRestartAndSwact(t *testing.T) {
	c := start(t, nil)
	const timeout = 8 * time.Second
	c.create(c.Nodes[0], "", `{name: wait, timeout: 8s, poll: {command: ["true"], interval: 100ms, success: upgraded}}`)
	began := time.Now()
	c.Nodes[0].MustSmd("strategy", "apply", "--no-wait")
	for round := 0; c.Nodes[2].Status().Strategy.State == "applying"; round++ {
		if time.Since(began) > timeout+rig.Patience {
			t.Fatal("the deadline never fired")
		}
		n := c.Nodes[round%3]
		n.RestartDaemon()
		c.AwaitHealthy()
		n.MustSmd("swact")
	}
	if took := time.Since(began); took < timeout {
		t.Errorf("the deadline fired after only %s", took)
	}
	if s := c.await(c.Nodes[2], "aborted"); !strings.Contains(s.Reason, "timed out after 8s") || s.Steps[0].Tries != 1 {
		t.Errorf("%+v", s)
	}
}

// Each command kills the coordinating daemon as its last act, so that the daemon is gone at every boundary.
func TestKillingTheCoordinatorAtEveryBoundaryRepeatsNothing(t *testing.T) {
	for name, nodes := range map[string][]string{"one node": alone, "three nodes": nil} {
		t.Run(name, func(t *testing.T) {
			c := start(t, nodes)
			coordinator := c.Nodes[0]
			var steps, did, undid []string
			for i := range 4 {
				node := c.Controllers()[i/2%len(c.Controllers())]
				kill := fmt.Sprintf(`until test -e pid; do sleep 0.02; done; p=$(cat pid); rm pid; kill -9 $p; test $1 = undo -o %d != 3`, i)
				steps = append(steps, fmt.Sprintf(`{name: s%d, node: %s, run: [$DIR/step, do, "%s"], undo: [$DIR/step, undo, "%[3]s"]}`, i, node, kill))
				did = append(did, fmt.Sprintf("do s%d %s", i, node))
				undid = append([]string{fmt.Sprintf("undo s%d %s", i, node)}, undid...)
			}
			c.create(coordinator, "", steps...)
			coordinator.MustSmd("strategy", "apply", "--no-wait")
			for kill := range 8 {
				c.WriteFile("pid", fmt.Sprint(coordinator.Daemon().PID))
				coordinator.Daemon().Wait()
				if kill == 1 {
					// Once, it stays away until its lease is over, with a result that only its guard knows.
					c.Eventually("its lease is over", func() bool {
						return len(c.Running("web")) == 0 || c.RunsOn("web", c.Nodes[len(c.Nodes)/2]) && len(c.Nodes) > 1
					})
				}
				coordinator.Boot()
				coordinator.Await("it is back", func(s rig.Status) bool { return s.Quorum })
			}
			c.await(coordinator, "aborted")
			c.wantJournal(strings.Join(append(did, undid...), ", "))
		})
	}
}

func TestAStepRunsOnThroughAnElectionAndItsDaemonsRestart(t *testing.T) {
	c := start(t, nil)
	n := c.Nodes[0]
	c.create(n, "", `{name: long, node: controller-0, run: [$DIR/step, do, "until test -e go; do sleep 0.05; done"]}`,
		`{name: move, swact: {to: controller-1}}`, `{name: next, run: [$DIR/step, do]}`)
	apply := n.SpawnSmd("strategy", "apply")
	c.awaitJournal("do long")
	for _, restarted := range []*rig.Node{c.Leader(), n} {
		restarted.RestartDaemon()
		c.AwaitHealthy()
	}
	c.WriteFile("go", "")
	apply.MustSucceed()
	c.wantJournal("do long controller-0, do next controller-1")
}
