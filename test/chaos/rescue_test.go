//go:build chaos

package chaos

import (
	"syscall"
	"testing"

	"smd/test/rig"
)

// runRecover ends a node's daemon, if it has one, and makes a new cluster of that node alone.
func runRecover(n *rig.Node, file string) *rig.Process {
	if n.DaemonRuns() {
		n.StopDaemon(syscall.SIGINT)
	}
	return n.SpawnSmd("recover", "--config", file, "--data-dir", n.DataDir, "--node", n.Name, "--yes")
}

// recoverOn is a recovery that must succeed. It starts the node.
func recoverOn(t *testing.T, n *rig.Node, file string) {
	t.Helper()
	t.Log(runRecover(n, file).MustSucceed())
	n.Boot()
}

// rescueSpare runs a recovery or a restore, which must succeed, on a second machine of a node's name. It starts that machine.
func rescueSpare(t *testing.T, spare, original *rig.Node, args ...string) {
	t.Helper()
	t.Log(spare.MustSmd(spare.WithPaths(append(args, "--node", original.Name)...)...))
	spare.Boot()
}

// bootUnlessRefused follows a recovery or a restore that smd may refuse because a service may still run elsewhere.
func bootUnlessRefused(t *testing.T, n *rig.Node, r rig.Result) {
	t.Helper()
	if acceptedOrRefusedFor(t, stillRuns, r) {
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
