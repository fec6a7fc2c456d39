//go:build chaos

package chaos

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"smd/test/rig"
)

func busyWithin(stopTimeout, monitorInterval string) string {
	return rig.WebConfig + "      - {name: busy, stop_timeout: " + stopTimeout +
		", lsb: {script: $DIR/busy, monitor: {interval: " + monitorInterval + "}}}\n" + assuming("12s")
}

// raiseStopTimeout gives busy the time that its stop has come to need.
func raiseStopTimeout(t *testing.T, monitorInterval string) (c *rig.Cluster, active, standby *rig.Node) {
	t.Helper()
	t.Parallel()
	c = startWithBusyScript(t, rig.Options{Config: busyWithin("1s", monitorInterval)})
	active, standby = c.Active(), c.Standby()
	c.WriteFile("stop@"+active.Name, "3")
	active.MustSmd("config", "apply", c.WriteFile("next.yaml", c.Header(c.Nodes...)+busyWithin("11s", monitorInterval)))
	// If the timeout never gets there, the rest shows what that leads to.
	rig.Poll(rig.Patience, func() bool {
		text, _ := os.ReadFile(active.Socket + ".guard/journal")
		return strings.Contains(string(text), "11000000000")
	})
	return c, active, standby
}

func TestANewGuardKnowsAStopTimeoutThatHasChanged(t *testing.T) {
	c, active, standby := raiseStopTimeout(t, "500ms")
	active.SignalDaemon(syscall.SIGSTOP)
	active.SignalGuard(syscall.SIGKILL)
	c.Eventually("the guard has ended", func() bool { return active.GuardPID() == 0 })
	// Its unit would start the next one.
	active.SpawnSmd("guard", "--node", active.Name, "--data-dir", active.DataDir, "--socket", active.Socket)
	awaitBusyAlone(t, c, standby)
}

func TestTheGuardKnowsAChangedStopTimeoutBeforeTheNextMonitor(t *testing.T) {
	c, active, standby := raiseStopTimeout(t, "10m")
	active.SignalDaemon(syscall.SIGSTOP)
	awaitBusyAlone(t, c, standby)
}
