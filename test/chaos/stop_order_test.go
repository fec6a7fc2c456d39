//go:build chaos

package chaos

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"smd/test/rig"
)

// userScript keeps busy from stopping, as a database does with its file system. Its stop outlasts a lease.
const userScript = `#!/bin/sh
inUse=$DIR/stop@$SMD_NODE
case $1 in
start) echo fails >"$inUse" ;;
status) [ -e "$inUse" ] || exit 3 ;;
stop) [ ! -e "$inUse" ] || { touch $DIR/stopping; sleep 3; rm "$inUse"; } ;;
esac
`

// Both were started by hand, and smd finds busy last.
func TestLeftoversEndInTheOrderOfTheirNeeds(t *testing.T) {
	t.Parallel()
	c := rig.New(t, rig.Options{Config: rig.WebConfig + assuming("6s")})
	slowToFind := strings.Replace(busyScript, "status) runs || exit 3", "status) runs || exit 3; until [ -e $DIR/stopping ]; do sleep 0.01; done", 1)
	scripts := []string{c.WriteFile("busy", slowToFind), c.WriteFile("user", userScript)}
	c.Boot()
	c.AwaitHealthy()
	active, standby := c.Active(), c.Standby()
	for _, script := range scripts {
		active.MustRun("env", "SMD_NODE="+active.Name, "SMD_SOCKET="+active.Socket, "SMD_EPOCH=1", script, "start")
	}
	body := rig.WebConfig + "      - {name: busy, lsb: {script: $DIR/busy}}\n      - {name: user, needs: [busy], lsb: {script: $DIR/user}}\n"
	applyBody(c, standby, body+assuming("6s"))
	c.AwaitFile("smd stops the user", "stopping")
	active.SignalDaemon(syscall.SIGSTOP)
	awaitBusyAlone(t, c, standby)
}

// newAgentsAroundAProgram will run busy last. The keys are those of the program. The stop of user lasts until loseDaemon.
func newAgentsAroundAProgram(t *testing.T, keys string) *rig.Cluster {
	t.Parallel()
	c := newWithBusyScript(t, rig.Options{Config: agentsAroundAProgram(keys)})
	c.WriteFile("user", strings.Replace(userScript, "sleep 3", "until [ -e $DIR/lost ]; do sleep 0.01; done", 1))
	return c
}

func startAgentsAroundAProgram(t *testing.T, keys string) *rig.Cluster {
	c := newAgentsAroundAProgram(t, keys)
	c.Boot()
	c.AwaitHealthy()
	return c
}

// loseDaemon lets the stop of user end only after the lease, so that an early stop of busy has failed by then.
func loseDaemon(c *rig.Cluster, active, standby *rig.Node) {
	active.SignalDaemon(syscall.SIGSTOP)
	standby.Await("the lease has ended", func(st rig.Status) bool { return len(st.AlarmsOf("node-offline")) > 0 })
	c.WriteFile("lost", "")
}

func agentsAroundAProgram(keys string) string {
	return rig.WebConfig + `
      - {name: user, lsb: {script: $DIR/user}}
      - {name: between, ` + keys + `exec: {command: [$STANDIN]}}
      - {name: busy, stop_after: [between], start_after: [user], lsb: {script: $DIR/busy}}
` + assuming("6s")
}

// A new guard inherits the agents, and not the program.
func TestAgentsThatAGuardHasLeftEndInTheOrderOfTheConfig(t *testing.T) {
	loseGuardAndDaemon(t, startAgentsAroundAProgram(t, "stop_after: [user], "))
}

// The release's guard drops the order from its settings, and only then becomes this build.
func TestAgentsThatAnUpgradedGuardHasLeftEndInTheOrderOfTheConfig(t *testing.T) {
	c := newAgentsAroundAProgram(t, "stop_after: [user], ")
	controllers := c.Nodes[:2]
	for _, n := range controllers {
		n.Binary = rig.ReleasedBinary(t)
	}
	c.Boot()
	c.Eventually("busy runs", func() bool { return len(c.Running("busy")) > 0 })
	for _, n := range controllers {
		n.Await("it has settled", rig.Status.Settled)
		n.Binary = ""
		n.RestartDaemon()
	}
	c.AwaitHealthy()
	journal := c.Active().Socket + ".guard/journal"
	// If the order never comes, the rest shows what that leads to.
	rig.Poll(rig.Patience, func() bool {
		text, _ := os.ReadFile(journal)
		return strings.Contains(string(text), "StopOrder")
	})
	loseGuardAndDaemon(t, c)
}

func loseGuardAndDaemon(t *testing.T, c *rig.Cluster) {
	t.Helper()
	active, standby := c.Active(), c.Standby()
	active.SignalGuard(syscall.SIGKILL)
	c.AwaitFile("the next guard stops the user", "stopping")
	loseDaemon(c, active, standby)
	awaitBusyAlone(t, c, standby)
}

// The change restarts nothing, and a program is never probed. So no action tells the guard of it.
func TestAgentsEndInTheOrderThatAChangeHasGiven(t *testing.T) {
	c := startAgentsAroundAProgram(t, "")
	active, standby := c.Active(), c.Standby()
	active.MustSmd("config", "apply", c.WriteFile("next.yaml", c.Header(c.Nodes...)+agentsAroundAProgram("stop_after: [user], ")))
	loseDaemon(c, active, standby)
	awaitBusyAlone(t, c, standby)
}

func awaitBusyAlone(t *testing.T, c *rig.Cluster, standby *rig.Node) {
	t.Helper()
	c.Eventually("the standby runs busy", func() bool { return c.RunsOn("busy", standby) || len(c.Running("busy")) > 1 })
	if on := c.Running("busy"); len(on) > 1 {
		t.Errorf("busy runs twice: %v", on)
	}
}
