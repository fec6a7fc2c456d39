//go:build chaos

package chaos

import (
	"strings"
	"testing"
	"time"

	"smd/test/rig"
)

// The copy on the active is not promoted, since what it needs is kept stopped there. An operator promotes it all the same.
func TestACopyThatIsPromotedByHandOnTheActiveEndsWithItsEpoch(t *testing.T) {
	t.Parallel()
	c := rig.New(t, rig.Options{NodeKeys: rig.WatchdogKeys, Config: rig.WebConfig + `      - {name: gate, impact: minor, exec: {command: [sleep, infinity]}}
      - {name: busy, impact: minor, needs: [gate], ocf: {agent: "test:Primary", promotable: true, monitor: {interval: 300ms, timeout: 3s}}}
`})
	agent := strings.NewReplacer("monitor) ", "monitor) echo >>$DIR/looks@$SMD_NODE; ", "demote | stop) end",
		`demote) [ ! -e $DIR/hangs@$SMD_NODE ] || { touch $DIR/demoting; sleep 600; }; end; touch "$up" ;; stop) end`).Replace(primaryAgent)
	c.WriteAgent("Primary", agent)
	c.ServeWatchdogs()
	c.Boot()
	c.AwaitHealthy()
	active, standby := c.Active(), c.Standby()
	active.MustSmd("service", "stop", "gate", "--node", active.Name, "--yes")
	c.Eventually("the copy is demoted", func() bool { return len(c.Running("busy")) == 0 })
	c.WriteFile("looks@"+active.Name, "")
	c.Eventually("the demotion is confirmed", func() bool { return len(c.Written("looks@"+active.Name)) >= 2 })
	c.WriteFile("hangs@"+active.Name, "")
	active.MustRun("env", "SMD_NODE="+active.Name, "SMD_EPOCH=1", c.WriteFile("by-hand", agent), "promote")
	c.AwaitFile("smd demotes the copy", "demoting")
	active.Isolate()
	c.Eventually("the active is reset, or replaced", func() bool { return !active.On() || c.RunsOn("busy", standby) })
	if active.On() {
		t.Errorf("%s was not reset", active)
	}
}

// The script's stop removes the pid file, and the daemon does not exit. The operator then allows the stop more time.
func TestALeftoversProcessIsRememberedThroughAChangeOfItsTimeout(t *testing.T) {
	t.Parallel()
	body := func(timeout string) string {
		return rig.WebConfig + "      - {name: busy, lsb: {script: $DIR/busy, pid_file: \"$DIR/${node.id}.pid\"}, stop_timeout: " + timeout + "}\n" + assuming("10m")
	}
	c := rig.New(t, rig.Options{NodeKeys: withID, Config: rig.WebConfig + assuming("10m")})
	script := c.WriteFile("busy", strings.NewReplacer("-stop-delay 0", "-stop-delay 1m", "while runs; do sleep 0.01; done", `rm "$pid"`,
		`$(dirname "$SMD_SOCKET")/busy.pid`, "$DIR/$SMD_NODE.pid").Replace(busyScript))
	c.Boot()
	c.AwaitHealthy()
	active, standby := c.Active(), c.Standby()
	active.MustRun("env", "SMD_NODE="+active.Name, "SMD_SOCKET="+active.Socket, "SMD_EPOCH=1", script, "start")
	applyBody(c, standby, body("1s"))
	awaitFailedStop(c, active)
	applyBody(c, standby, body("2s"))
	standby.Smd("swact", "--timeout", "3s") // it is refused, or fails
	busyRunsOnce(c, 3*time.Second)
}
