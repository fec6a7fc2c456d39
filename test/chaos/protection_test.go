//go:build chaos

package chaos

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"smd/test/rig"
)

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

func TestARemovedAssumptionCountsDuringATakeover(t *testing.T) {
	t.Parallel()
	c := startBusy(t, rig.Options{Config: assuming("8s"), Fences: true})
	first, second := c.Nodes[0], c.Nodes[1]
	c.WriteFile("stop@"+first.Name, "fails")
	first.BreakFence()
	first.Isolate()
	second.Await("the takeover waits", rig.Raised("no-active"))
	applyEdited(t, c, second, []string{assuming("8s"), ""}, "--no-wait")
	staysDown(c, second, 12*time.Second)
}
