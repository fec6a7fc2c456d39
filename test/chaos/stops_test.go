//go:build chaos

package chaos

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"smd/test/rig"
)

func withID(n *rig.Node) string { return "vars: {id: " + n.Name + "}" }

// Each domain's assumption is far above what its own stop takes.
func TestASlowStopInOneDomainDelaysNoStopInAnother(t *testing.T) {
	t.Parallel()
	c := rig.New(t, rig.Options{Config: `
domains: [{name: a, assume_stopped_after: 5s}, {name: b, assume_stopped_after: 10m}]
groups:
  - {name: ga, domain: a, services: [{name: quick, lsb: {script: $DIR/quick}, stop_timeout: 4s}]}
  - {name: gb, domain: b, services: [{name: slow, lsb: {script: $DIR/slow}, stop_timeout: 30s}]}
`})
	for _, name := range []string{"quick", "slow"} {
		c.WriteFile(name, strings.NewReplacer("busy", name, "stop@", name+"-stop@").Replace(busyScript))
	}
	c.Boot()
	status := c.AwaitHealthy()
	holder := c.Node(status.Domains[0].Active)
	if status.Domains[1].Active != holder.Name {
		holder.MustSmd("swact", "--domain", "b", "--to", holder.Name)
	}
	holder.MustSmd("service", "restart", "slow") // so that it is the first to be stopped
	c.AwaitHealthy()
	other := holder.Peers()[0]
	c.WriteFile("slow-stop@"+holder.Name, "15")
	holder.StopDaemon(syscall.SIGKILL)
	c.AwaitRunning("quick", other)
}

// newGuards are the ways in which a node gets a new guard without a reboot.
var newGuards = map[string]func(*rig.Node){
	"the guard is killed": func(n *rig.Node) { n.SignalGuard(syscall.SIGKILL) },
	"smd is stopped and started": func(n *rig.Node) {
		n.StopDaemon(syscall.SIGINT)
		n.Boot()
	},
}

// So it is when the package of a running service is removed.
func TestAServiceWhoseScriptIsGoneIsNotTakenForStopped(t *testing.T) {
	t.Parallel()
	for how, fault := range newGuards {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			config := rig.WebConfig + "      - {name: busy, lsb: {script: \"$DIR/busy-${node.id}\"}}\n" + assuming("10m")
			c := rig.New(t, rig.Options{Config: config, NodeKeys: withID})
			for _, n := range c.Controllers() {
				c.WriteFile("busy-"+n.Name, busyScript)
			}
			c.Boot()
			c.AwaitHealthy()
			active, standby := c.Active(), c.Standby()
			if err := os.Remove(c.Path("busy-" + active.Name)); err != nil {
				t.Fatal(err)
			}
			standby.Smd("swact") // it fails
			awaitFailedStop(c, active)
			fault(active)
			staysDown(c, standby, 8*time.Second)
		})
	}
}

func TestARemovedServiceWhoseStopLiesIsRememberedByTheNextDaemon(t *testing.T) {
	t.Parallel()
	c := startBusy(t, rig.Options{Config: assuming("10m")})
	active, standby := c.Active(), c.Standby()
	c.WriteFile("stop@"+active.Name, "lies")
	applyBody(c, standby, rig.WebConfig+assuming("10m"))
	standby.Await("an alarm tells of the stop", rig.Raised("stop-failed"))
	active.RestartDaemon()
	standby.Await("the daemon is back", rig.Online(active))
	standby.Smd("swact", "--to", standby.Name, "--timeout", "5s") // it is refused, or fails
	staysDown(c, standby, 3*time.Second)
	c.WriteFile("stop@"+active.Name, "0")
	c.Eventually("the service has stopped", func() bool { return len(c.Running("busy")) == 0 })
}

func TestAnAddressOnARenamedInterfaceIsRemoved(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: "groups: [{name: main, services: [{name: vip, ip: {address: $VIP/24, interface: eth1}}]}]\n", TwoLinks: true})
	active, standby := c.Active(), c.Standby()
	active.MustRun("sh", "-ec", "ip link set eth1 down; ip link set eth1 name oam0; ip link set oam0 up")
	// The node's check of eth1 fails now, and that moves the domain.
	c.Eventually("the standby alone has the address", func() bool { return len(active.Floating()) == 0 && len(standby.Floating()) == 1 })
}

// startWithPIDFile runs busyScript, with some words replaced, as a service whose pid file the config names.
func startWithPIDFile(t *testing.T, replacements ...string) (c *rig.Cluster, active, standby *rig.Node) {
	t.Helper()
	c = rig.New(t, rig.Options{NodeKeys: withID, Config: rig.WebConfig +
		"      - {name: busy, lsb: {script: $DIR/busy, pid_file: \"$DIR/${node.id}.pid\"}, stop_timeout: 4s}\n" + assuming("10m")})
	replacements = append(replacements, `$(dirname "$SMD_SOCKET")/busy.pid`, "$DIR/$SMD_NODE.pid")
	c.WriteFile("busy", strings.NewReplacer(replacements...).Replace(busyScript))
	c.Boot()
	c.AwaitHealthy()
	return c, c.Active(), c.Standby()
}

// swactAwaitsADaemonWithoutItsPIDFile removes the active's pid file. Nothing may then start until that daemon has ended.
func swactAwaitsADaemonWithoutItsPIDFile(t *testing.T, c *rig.Cluster, active, standby *rig.Node) {
	t.Helper()
	pid := strings.TrimSpace(c.Written(active.Name + ".pid"))
	rig.Must(t, os.Remove(c.Path(active.Name+".pid")))
	standby.Smd("swact") // it fails
	staysDown(c, standby, 2*time.Second)
	awaitFailedStop(c, active)
	active.MustRun("kill", pid)
	c.Eventually("the service runs anew", func() bool { return len(c.Runs("busy")) > 1 })
}

// Without its pid file, the script's stop and status both take the daemon for gone.
func TestADaemonWhosePIDFileIsRemovedIsNotTakenForStopped(t *testing.T) {
	t.Parallel()
	c, active, standby := startWithPIDFile(t)
	swactAwaitsADaemonWithoutItsPIDFile(t, c, active, standby)
}

func TestADaemonWhosePIDFileIsRemovedIsRememberedByTheNextGuard(t *testing.T) {
	t.Parallel()
	faults := maps.Clone(newGuards)
	faults["smd is upgraded"] = func(n *rig.Node) {
		n.Binary = filepath.Join(n.Dir, "smd")
		n.MustRun("cp", fmt.Sprintf("/proc/%d/exe", n.GuardPID()), n.Binary)
		n.RestartDaemon()
	}
	for how, fault := range faults {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			c, active, standby := startWithPIDFile(t)
			pid := strings.TrimSpace(c.Written(active.Name + ".pid"))
			rig.Must(t, os.Remove(c.Path(active.Name+".pid")))
			standby.Smd("swact") // it fails
			awaitFailedStop(c, active)
			fault(active)
			standby.Await("the node is back", rig.Online(active))
			standby.Smd("swact", "--to", standby.Name, "--timeout", "10s") // it is refused, or fails
			busyRunsOnce(c, 10*time.Second)
			active.MustRun("kill", pid)
			c.Eventually("the service runs anew", func() bool { return len(c.Runs("busy")) > 1 })
		})
	}
}

// Many scripts signal their daemon, remove its pid file, and do not wait.
func TestAStopLastsUntilTheDaemonHasExited(t *testing.T) {
	t.Parallel()
	c, _, standby := startWithPIDFile(t, "-stop-delay 0", "-stop-delay 2s", "while runs; do sleep 0.01; done", `rm "$pid"`)
	standby.MustSmd("swact")
	c.AwaitRunning("busy", standby)
}

// The start fails late, so no start or monitor has led smd to the pid file.
func TestTheStopAfterAFailedStartLastsUntilTheDaemonHasExited(t *testing.T) {
	t.Parallel()
	c, active, standby := startWithPIDFile(t, "-stop-delay 0", "-stop-delay 2s", "while runs; do sleep 0.01; done", `rm "$pid"`,
		"until runs; do sleep 0.01; done", `until runs; do sleep 0.01; done; [ ! -e $DIR/broken@$SMD_NODE ] || { sleep 0.3; exit 6; }`)
	c.WriteFile("broken@"+standby.Name, "")
	standby.Smd("swact") // it fails
	c.Eventually("the service is back", func() bool { return len(c.Runs("busy")) > 2 && c.RunsOn("busy", active) })
}

// primaryAgent demotes by a stop, and takes a server without a pid file for demoted, as the stock pgsql does.
const primaryAgent = `#!/bin/sh
pid=$DIR/$SMD_NODE.pid up=$DIR/$SMD_NODE.up
runs() { [ -e "$pid" ] && grep -qs -e -name "/proc/$(cat "$pid")/cmdline"; }
end() { ! runs || kill "$(cat "$pid")"; rm -f "$pid" "$up"; }
case $1 in
start) touch "$up" ;;
promote)
	setsid $STANDIN -name busy -node $SMD_NODE -stop-delay 1s >/dev/null 2>&1 &
	echo $! >"$pid"
	until runs; do sleep 0.01; done
	rm "$up" ;;
demote | stop) end ;;
monitor) runs && exit 8; [ -e "$up" ] || exit 7 ;;
meta-data) echo '<resource-agent name="Primary"><parameters/></resource-agent>' ;;
esac
`

func startPrimary(t *testing.T) (c *rig.Cluster, active, standby *rig.Node) {
	t.Helper()
	c = rig.New(t, rig.Options{NodeKeys: withID, Config: rig.WebConfig + `      - name: busy
        ocf: {agent: "test:Primary", promotable: true, pid_file: "$DIR/${node.id}.pid", monitor: {interval: 1m, timeout: 3s}}
        stop_timeout: 3s
` + assuming("10m")})
	c.WriteAgent("Primary", primaryAgent)
	c.Boot()
	c.AwaitHealthy()
	return c, c.Active(), c.Standby()
}

func TestAPrimaryWhosePIDFileIsRemovedIsNotTakenForDemoted(t *testing.T) {
	t.Parallel()
	c, active, standby := startPrimary(t)
	swactAwaitsADaemonWithoutItsPIDFile(t, c, active, standby)
}

func TestADemotionByAStopLastsUntilTheDaemonHasExited(t *testing.T) {
	t.Parallel()
	c, active, standby := startPrimary(t)
	standby.MustSmd("swact")
	c.AwaitRunning("busy", standby)
	if log := active.Log(); strings.Contains(log, "failed to stop") || strings.Contains(log, "still runs") {
		t.Error("the slow exit has counted as a failure")
	}
}

// So it is on a shared disk after a crash: the other node's file names a PID that some other process has here.
func TestAPIDFileFromBeforeTheStartHoldsUpNoStop(t *testing.T) {
	t.Parallel()
	c, active, standby := startWithPIDFile(t, `echo $! >"$pid"`, `daemon=$!; (sleep 0.3; echo $daemon >"$pid") >/dev/null 2>&1 & exit 0`)
	stranger := strconv.Itoa(standby.Spawn("sleep", "600").PID)
	c.WriteFile(standby.Name+".pid", stranger)
	c.Eventually("the active's daemon has its file", func() bool { return c.Written(active.Name+".pid") != "" })
	standby.MustSmd("swact")
	c.Eventually("the standby's daemon has its file", func() bool { return strings.HasSuffix(c.Written(standby.Name+".pid"), "\n") })
	c.AwaitHealthy()
	standby.MustSmd("swact")
	c.AwaitRunning("busy", active)
}
