//go:build chaos

package chaos

import (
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
	c.Eventually("the standby runs busy", func() bool { return c.RunsOn("busy", standby) || len(c.Running("busy")) > 1 })
	if on := c.Running("busy"); len(on) > 1 {
		t.Errorf("busy runs twice: %v", on)
	}
}
