//go:build chaos

package chaos

import (
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"smd/test/rig"
)

// mountConfig adds an init script, which makes the domain dirty.
const mountConfig = rig.WebConfig + `
      - name: mount
        lsb: {script: $DIR/mount}
        stop_timeout: 2s
`

// mountScript keeps its state in the node's /run, which a power cut clears. The file "stop" says how its stop goes wrong.
const mountScript = `#!/bin/sh
state=$(dirname "$SMD_SOCKET")/mounted
case $1 in
start) touch "$state" ;;
status) [ -e "$state" ] || exit 3 ;;
stop)
	case $(cat "$DIR/stop" 2>/dev/null) in
	fails) echo "target is busy" >&2; exit 1 ;;
	hangs) sleep 60 ;;
	lies) exit 0 ;;
	esac
	rm -f "$state" ;;
esac
`

func startDirty(t *testing.T, opts rig.Options) *rig.Cluster {
	t.Helper()
	opts.Config = mountConfig + opts.Config
	c := rig.New(t, opts)
	c.WriteFile("mount", mountScript)
	c.Boot()
	c.AwaitHealthy()
	return c
}

func startPair(t *testing.T) *rig.Cluster {
	t.Helper()
	c := rig.Start(t, rig.Options{Config: rig.WebConfig, Nodes: rig.TwoControllers, Fences: true})
	keepQuorum(c, rig.FenceDelay)
	return c
}

// keepQuorum lets a pair with that fence delay have more than a glimpse of quorum.
// After a glimpse the standby sits out a round, which would hide a fault in the turns.
func keepQuorum(c *rig.Cluster, delay time.Duration) {
	c.Throughout(delay/2+lease/3, "nothing is fenced", c.Unfenced)
}

func wantFences(t *testing.T, c *rig.Cluster, want ...string) {
	t.Helper()
	if got := c.Fences(); !slices.Equal(got, want) {
		t.Fatalf("the fences were %q, want %q", got, want)
	}
}

func TestOnlyTheSideWithTheWitnessFences(t *testing.T) {
	t.Parallel()
	c := startDirty(t, rig.Options{Fences: true})
	first, second := c.Nodes[0], c.Nodes[1]
	if out := second.MustSmd("node", "fence", "--test", first.Name); !strings.Contains(out, "the power is on") {
		t.Errorf("the test of the device says %q", out)
	}
	first.Isolate()
	c.AwaitRunning("web", second)
	wantFences(t, c, "controller-1 fenced controller-0")

	c.Heal()
	first.Boot()
	c.AwaitHealthy()
	first.MustSmd("node", "fence", second.Name)
	c.AwaitRunning("web", first)
	wantFences(t, c, "controller-1 fenced controller-0", "controller-0 fenced controller-1")
	if all := first.MustSmd("events") + first.MustSmd("status", "-o", "json") + first.Log(); strings.Contains(all, "hunter2") {
		t.Error("the device's password was shown")
	}
}

func TestAFenceThatHungNeverFiresLater(t *testing.T) {
	t.Parallel()
	c := startDirty(t, rig.Options{Fences: true})
	first, second := c.Nodes[0], c.Nodes[1]
	first.HangFence()
	first.Isolate()
	second.Await("the first attempt has expired", rig.Raised("fence-failed"))
	if c.RunsOn("web", second) {
		t.Fatal("the standby took over without a fence")
	}
	c.Eventually("another attempt hangs", func() bool { return len(second.PIDsWith("fence/agent")) > 0 })
	c.Heal()
	c.AwaitHealthy()
	first.MendFence()
	c.Throughout(3*time.Second, "nothing is powered off", c.Unfenced)
}

func TestAStopThatGoesWrongBlocksTheTakeover(t *testing.T) {
	t.Parallel()
	for _, how := range []string{"fails", "hangs", "lies"} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			c := startDirty(t, rig.Options{Config: "domains: [{name: controller, assume_stopped_after: 1s}]\n"})
			first, second := c.Nodes[0], c.Nodes[1]
			c.WriteFile("stop", how)
			if r := second.Smd("swact"); r.Code != 1 || !strings.Contains(r.Stderr, "mount failed to stop") {
				t.Fatalf("the swact gave %s", r)
			}
			c.AwaitRunning("web", first)
			if r := second.Smd("node", "confirm-down", first.Name); r.Code != 1 {
				t.Fatalf("a live node was confirmed down: %s", r)
			}

			first.Kill()
			alarm := second.Await("the takeover is blocked", rig.Raised("takeover-blocked")).AlarmsOf("takeover-blocked")[0]
			c.Throughout(2*time.Second, "the standby waits", func() bool { return !c.RunsOn("web", second) })
			if r := second.Smd("node", "confirm-down", first.Name, "--epoch", "99"); r.Code != 1 {
				t.Fatalf("another epoch was confirmed down: %s", r)
			}
			second.MustSmd(strings.Fields(alarm.Next)[1:]...)
			c.AwaitRunning("web", second)
		})
	}
}

// The pause holds the fence back until the wiped node has a vote, and the witness has gone.
func TestAWipedNodeThatTheQuorumNeedsIsNotFenced(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: rig.WebConfig, Fences: true})
	wiped, second, witness := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	second.MustSmd("pause")
	wiped.Kill()
	wiped.Wipe()
	second.Await("the active is lost", rig.Offline(wiped))
	wiped.Boot()
	c.Eventually("it has the vote of its earlier self", func() bool {
		return slices.ContainsFunc(c.Nodes, func(n *rig.Node) bool { return strings.Contains(n.Log(), "removed a member") })
	})
	second.Await("the wiped node is back", rig.Online(wiped))
	witness.Kill()
	second.Await("the witness is lost", rig.Offline(witness))
	second.MustSmd("resume", "--no-wait")
	c.Throughout(2*longEnough, "nothing is fenced", c.Unfenced)
	alarm := second.Await("the takeover is blocked", rig.Raised("takeover-blocked")).AlarmsOf("takeover-blocked")[0]
	rig.WantText(t, "the way on", alarm.Next, "confirm-down "+wiped.Name)
	confirmDown(c, second, wiped)
	c.Eventually("web runs again", func() bool { return len(c.Running("web")) == 1 })
	wantFences(t, c)
}

func TestAPairCutApartKeepsItsActive(t *testing.T) {
	t.Parallel()
	c := startPair(t)
	first, second := c.Nodes[0], c.Nodes[1]
	first.Isolate()
	first.Await("the active goes on alone", func(s rig.Status) bool { return s.Quorum && !second.On() })
	first.MustSmd("service", "unmanage", "vip")

	// The standby has not been in step since this boot, so it may not fence back.
	second.Boot()
	c.Throughout(rig.FenceDelay+4*time.Second, "the active stays on", first.On)
	c.Heal()
	c.AwaitHealthy()
	wantFences(t, c, "controller-0 fenced controller-1")
	if !second.Status().Service("vip", first).Unmanaged {
		t.Error("the standby lacks a change that was made while it was off")
	}
	if runs := c.Runs("web"); len(runs) != 1 {
		t.Errorf("the service started %d times", len(runs))
	}
}

func TestAPairSurvivesTheDeathOfItsActive(t *testing.T) {
	t.Parallel()
	c := startPair(t)
	first, second := c.Nodes[0], c.Nodes[1]
	first.Kill()
	c.AwaitRunning("web", second)
	wantFences(t, c, "controller-1 fenced controller-0")
	first.Boot()
	c.AwaitHealthy()

	// It has joined as a new member, and is still the same node after a restart.
	first.RestartDaemon()
	c.AwaitHealthy()
	if log := first.Log(); strings.Contains(log, "the store no longer has it") {
		t.Error("the restart cost the rejoined node its lease")
	}

	second.BreakFence()
	second.Kill()
	first.Await("the failed fence shows", func(s rig.Status) bool {
		alarms := s.AlarmsOf("no-quorum")
		return len(alarms) == 1 && strings.Contains(alarms[0].Reason, "no route to the device")
	})
	if c.RunsOn("web", first) {
		t.Fatal("the standby took over without a fence")
	}
	first.MustSmd("node", "confirm-down", second.Name)
	c.AwaitRunning("web", first)
}

func TestAPairTakesAConfigChangeAndStillFailsOver(t *testing.T) {
	t.Parallel()
	c := startPair(t)
	first, second := c.Nodes[0], c.Nodes[1]
	text := rig.ReadFile(t, c.ConfigFile)
	c.WriteFile("smd.yaml", strings.Replace(text, "timing: default", "timing: {lease: 3s}", 1))
	if said := second.MustSmd("config", "apply", c.ConfigFile); !strings.Contains(said, "lease") {
		t.Fatalf("the lease did not change: %s", said)
	}
	c.AwaitHealthy()
	wantFences(t, c)
	if runs := c.Runs("web"); len(runs) != 1 {
		t.Errorf("the service started %d times", len(runs))
	}
	first.Kill()
	c.AwaitRunning("web", second)
	wantFences(t, c, "controller-1 fenced controller-0")
}

func TestAPairFencesNoCleanRestart(t *testing.T) {
	t.Parallel()
	c := startPair(t)
	first, second := c.Nodes[0], c.Nodes[1]
	second.StopDaemon(syscall.SIGTERM)
	c.Throughout(4*time.Second, "a restarting daemon is not fenced", c.Unfenced)
	second.Boot()
	c.AwaitHealthy()

	first.StopDaemon(syscall.SIGINT)
	c.AwaitRunning("web", second)
	c.Throughout(4*time.Second, "a node that shut down is not fenced", c.Unfenced)
	second.MustSmd("service", "restart", "web")
	first.Boot()
	c.AwaitHealthy()
	wantFences(t, c)
}
