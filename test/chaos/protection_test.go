//go:build chaos

package chaos

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"smd/test/rig"
)

// busyConfig has an init script whose service the judge sees, and which outlives any kill by the guard.
const busyConfig = rig.WebConfig + `
      - name: busy
        lsb: {script: $DIR/busy}
        stop_timeout: 30s
`

// busyScript runs a stand-in. The file "stop@NODE" holds how long its stop takes there, or "fails" or "lies".
const busyScript = `#!/bin/sh
pid=$(dirname "$SMD_SOCKET")/busy.pid
runs() { [ -e "$pid" ] && grep -qs -e -name "/proc/$(cat "$pid")/cmdline"; }
case $1 in
start)
	runs && exit 0
	setsid $STANDIN -name busy -node "$(basename "$(dirname "$(dirname "$SMD_SOCKET")")")" -stop-delay 0 >/dev/null 2>&1 &
	echo $! >"$pid"
	until runs; do sleep 0.01; done ;;
status) runs || exit 3 ;;
stop)
	runs || exit 0
	how=$(cat "$DIR/stop@$SMD_NODE" 2>/dev/null || echo 0)
	[ "$how" != fails ] || { echo "target is busy" >&2; exit 1; }
	[ "$how" != lies ] || exit 0
	sleep "$how"
	kill "$(cat "$pid")"
	while runs; do sleep 0.01; done ;;
esac
`

func assuming(after string) string {
	return "domains: [{name: controller, assume_stopped_after: " + after + "}]\n"
}

func newBusy(t *testing.T, opts rig.Options) *rig.Cluster {
	t.Helper()
	opts.Config = busyConfig + opts.Config
	c := rig.New(t, opts)
	c.WriteFile("busy", busyScript)
	return c
}

func startBusy(t *testing.T, opts rig.Options) *rig.Cluster {
	t.Helper()
	c := newBusy(t, opts)
	c.Boot()
	c.AwaitHealthy()
	return c
}

// applyEdited replaces texts in the config, each followed by its replacement, and applies it.
func applyEdited(t *testing.T, c *rig.Cluster, from *rig.Node, edits []string, flags ...string) {
	t.Helper()
	text := rig.ReadFile(t, c.ConfigFile)
	c.WriteFile("smd.yaml", strings.NewReplacer(edits...).Replace(text))
	from.MustSmd(append([]string{"config", "apply", c.ConfigFile}, flags...)...)
}

func staysDown(c *rig.Cluster, n *rig.Node, d time.Duration) {
	c.Throughout(d, n.Name+" waits", func() bool { return !c.RunsOn("web", n) && !c.RunsOn("busy", n) })
}

func TestAWatchdogThatIsNotArmedShortensNoWait(t *testing.T) {
	t.Parallel()
	c := startBusy(t, rig.Options{Config: assuming("10m")})
	first, second := c.Nodes[0], c.Nodes[1]
	entry := "name: " + first.Name + ","
	applyEdited(t, c, first, []string{entry, entry + " watchdog: {device: $DIR/no-such-watchdog, timeout: 2s},"}, "--force")
	second.Await("the missing device is an alarm", func(s rig.Status) bool {
		alarms := s.AlarmsOf("watchdog")
		return !s.Healthy && len(alarms) == 1 && strings.Contains(alarms[0].Reason, "no-such-watchdog")
	})
	c.WriteFile("stop@"+first.Name, "fails")
	first.Isolate()
	staysDown(c, second, 9*time.Second)
}

func TestAFenceDeviceThatSaysOffOfARunningNodeDoesNotCount(t *testing.T) {
	t.Parallel()
	c := startBusy(t, rig.Options{Fences: true})
	first, second := c.Nodes[0], c.Nodes[1]
	first.MiswireFence()
	if r := second.Smd("node", "fence", first.Name); r.Code != 1 || !strings.Contains(r.Stderr, "still running") {
		t.Fatalf("a fence that switched nothing gave %s", r)
	}
	if r := second.Smd("node", "fence", "--test", first.Name); r.Code != 1 || !strings.Contains(r.Stderr, "check the outlet") {
		t.Fatalf("the test gave %s", r)
	}
	c.WriteFile("stop@"+first.Name, "fails")
	first.Isolate()
	second.Await("the takeover is blocked", rig.Raised("takeover-blocked"))
	staysDown(c, second, 2*time.Second)

	c.WriteFile("stop@"+first.Name, "0")
	c.Heal()
	c.AwaitHealthy()
	first.MendFence()
	alarm := second.Await("the device is in doubt", rig.Raised("fence-device")).AlarmsOf("fence-device")[0]
	second.MustSmd(strings.Fields(alarm.Next)[1:]...)
	second.Await("all is well", rig.AllIsWell)
}

func TestALongerAssumptionCountsWhileAServiceIsStarting(t *testing.T) {
	t.Parallel()
	c := startBusy(t, rig.Options{Config: assuming("1s")})
	first, second := c.Nodes[0], c.Nodes[1]
	slow := "      - {name: slow, exec: {command: [$STANDIN, -start-delay, 25s], notify: true}}\n"
	applyEdited(t, c, first, []string{assuming("1s"), slow + assuming("10m")}, "--no-wait")
	c.AwaitRunning("slow", first)
	c.WriteFile("stop@"+first.Name, "fails")
	first.Isolate()
	staysDown(c, second, 6*time.Second)
}

func TestADomainThatHasLostItsLastAgentFailsOver(t *testing.T) {
	t.Parallel()
	c := startBusy(t, rig.Options{Config: assuming("10m")})
	first, second := c.Nodes[0], c.Nodes[1]
	c.WriteFile("stop@"+first.Name, "0.5")
	first.MustSmd("config", "apply", c.WriteFile("smd.yaml", c.Header(c.Nodes...)+rig.WebConfig))
	c.AwaitHealthy()
	first.Kill()
	c.AwaitRunning("web", second)
}

func TestANodeThatDiesWithItsFenceDeviceIsTakenOverIfItRanNoAgent(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: rig.WebConfig, Fences: true})
	first, second := c.Nodes[0], c.Nodes[1]
	first.BreakFence()
	first.Kill()
	c.AwaitRunning("web", second)
	if events := second.MustSmd("events", "--kind", "fence-failed"); !strings.Contains(events, "no route to the device") {
		t.Errorf("the fence was not tried: %s", events)
	}
}

func TestALeftoverBlocksTheDomainWhileItsDaemonIsAway(t *testing.T) {
	t.Parallel()
	c := newBusy(t, rig.Options{Config: assuming("1s")})
	first, second := c.Nodes[0], c.Nodes[1]
	c.WriteFile("stop@"+second.Name, "fails")
	second.MustRun(c.Path("busy"), "start")
	c.Boot()
	first.Await("the leftover is known", rig.Raised("stop-failed"))
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		second.StopDaemon(signal)
		staysDown(c, first, 6*time.Second)
		second.Boot()
		second.Await("it is online", rig.Online(second))
	}
	c.WriteFile("stop@"+second.Name, "0")
	c.AwaitHealthy()
}

func TestACloneTakesNothingFromItsOriginal(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: rig.WebConfig, Etcd: true})
	first := c.Nodes[0]
	first.StopDaemon(syscall.SIGTERM)
	clone := first.Twin(true)
	clone.Boot()
	clone.Await("the clone has heard from the cluster", func(s rig.Status) bool { return s.Quorum })
	c.Throughout(longEnough, "the service is left alone", func() bool { return len(c.Runs("web")) == 1 })
	first.Boot()
	clone.Await("the clone says why it runs nothing", rig.Raised("name-taken"))
	if runs := c.Runs("web"); len(runs) != 1 || !runs[0].Alive {
		t.Errorf("the service's runs are %+v", runs)
	}
}

func TestASpareFreesNoEpochOfTheNodeThatItReplaces(t *testing.T) {
	t.Parallel()
	c := startBusy(t, rig.Options{Config: assuming("10m"), Etcd: true})
	first, second := c.Nodes[0], c.Nodes[1]
	c.WriteFile("stop@"+first.Name, "fails")
	first.Unplug(0)
	second.Await("the takeover waits", rig.Raised("no-active"))
	spare := first.Twin(false)
	spare.Boot()
	second.Await("the spare is online", rig.Online(first))
	c.Throughout(longEnough, "nothing starts", func() bool { return len(c.Runs("web")) == 1 })

	first.Kill()
	c.WriteFile("stop@"+first.Name, "0")
	second.MustSmd("node", "confirm-down", first.Name, "--epoch", "1")
	c.Eventually("the domain runs again", func() bool { return len(c.Running("web")) == 1 })
}

func TestAnActiveThatReturnsWithALaterTimeEndsNoWait(t *testing.T) {
	t.Parallel()
	c := startBusy(t, rig.Options{Config: assuming("18s")})
	first, second, witness := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	c.WriteFile("stop@"+first.Name, "14")
	c.Throughout(15*time.Second, "the cluster idles", func() bool { return len(c.Runs("web")) == 1 })
	first.Isolate()
	second.Reboot()
	witness.Reboot()
	second.Await("the takeover waits", rig.Raised("no-active"))
	c.Heal()
	second.Await("the old active is back", rig.Online(first))
	first.Isolate()
	c.AwaitRunning("busy", second)
}
