//go:build chaos

package chaos

import (
	"strings"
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

// busyEntry is the same service, for a group of a test's own.
const busyEntry = "{name: busy, lsb: {script: $DIR/busy}}"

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

// newWithBusyScript makes a cluster whose config may name $DIR/busy, and starts nothing.
func newWithBusyScript(t *testing.T, opts rig.Options) *rig.Cluster {
	t.Helper()
	c := rig.New(t, opts)
	c.WriteFile("busy", busyScript)
	return c
}

func startWithBusyScript(t *testing.T, opts rig.Options) *rig.Cluster {
	t.Helper()
	c := newWithBusyScript(t, opts)
	c.Boot()
	c.AwaitHealthy()
	return c
}

// newBusy makes a cluster of busyConfig, which opts.Config follows, and starts nothing.
func newBusy(t *testing.T, opts rig.Options) *rig.Cluster {
	t.Helper()
	opts.Config = busyConfig + opts.Config
	return newWithBusyScript(t, opts)
}

func startBusy(t *testing.T, opts rig.Options) *rig.Cluster {
	t.Helper()
	opts.Config = busyConfig + opts.Config
	return startWithBusyScript(t, opts)
}

func staysDown(c *rig.Cluster, n *rig.Node, d time.Duration) {
	c.Throughout(d, n.Name+" waits", func() bool { return !c.RunsOn("web", n) && !c.RunsOn("busy", n) })
}

func busyRunsOnce(c *rig.Cluster, d time.Duration) {
	c.Throughout(d, "busy runs once", func() bool { return len(c.Running("busy")) <= 1 })
}

func awaitFailedStop(c *rig.Cluster, n *rig.Node) {
	c.Eventually("the stop has failed", func() bool { return strings.Contains(n.Log(), "busy failed to stop") })
}
