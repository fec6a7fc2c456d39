//go:build chaos

package chaos

import (
	"syscall"
	"testing"

	"smd/test/rig"
)

// recoverOn makes a new cluster of one node, and starts it unless that is refused.
func recoverOn(t *testing.T, n *rig.Node, file string) {
	t.Helper()
	if n.DaemonRuns() {
		n.StopDaemon(syscall.SIGINT)
	}
	r := n.Smd("recover", "--config", file, "--data-dir", n.DataDir, "--node", n.Name, "--yes")
	t.Log(r)
	if r.Code == 0 {
		n.Boot()
	}
}

// rescueOn runs a recovery or a restore on a node that has a config file and a name, and starts it unless that is refused.
func rescueOn(t *testing.T, n *rig.Node, name string, args ...string) {
	t.Helper()
	r := n.Smd(n.WithPaths(append(args, "--node", name)...)...)
	t.Log(r)
	if r.Code == 0 {
		n.Boot()
	}
}

// wipeAndRestore gives a dead node an empty data directory, and starts it from a backup.
func wipeAndRestore(t *testing.T, n *rig.Node, backup string, flags ...string) {
	t.Helper()
	n.Wipe()
	n.PowerOn()
	args := n.WithPaths("restore", backup)
	t.Log(n.MustSmd(append(args, flags...)...))
	n.Boot()
}
