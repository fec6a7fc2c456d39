//go:build chaos

package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"smd/internal/testenv"
	"smd/test/rig"
)

// sandbox gives a node its own processes, mounts, host name and IPC. Pacemaker
// reboots its host on purpose in some failures, so it runs nowhere else.
type sandbox struct {
	node *rig.Node
	init int
}

const dangerous = "-sys_boot,-sys_module,-sys_time,-sys_rawio"

var withoutDangerousPowers = []string{"setpriv", "--bounding-set=" + dangerous, "--inh-caps=" + dangerous}

// The script's arguments are the node's name, its directory, and the command that becomes PID 1.
const sandboxScript = `#!/bin/sh
set -eu
[ $$ = 1 ]
hostname "$1"
dir=$2
shift 2
mount -t proc proc /proc
mount --bind -o ro /proc/sys /proc/sys
[ ! -e /proc/sysrq-trigger ] || mount --bind /dev/null /proc/sysrq-trigger
mount -t sysfs sysfs /sys
mount -o remount,bind,ro /sys
mount -t tmpfs -o mode=755 run /run
mount -t tmpfs shm /dev/shm
mkdir /run/resource-agents /run/crm /run/state
! id postgres >/dev/null 2>&1 || install -d -o postgres /run/postgresql
mount --bind "$dir/state" /run/state
for private in /var/lib/pacemaker /var/lib/corosync /var/lib/postgresql /var/log /etc/corosync /usr/lib/ocf/resource.d; do
	mkdir -p "$dir/root$private"
	[ ! -d $private ] || mount --bind "$dir/root$private" $private
done
exec "$@"
`

func newSandbox(b *bench, c *rig.Cluster, n *rig.Node) sandbox {
	b.Helper()
	// PID 1 must reap, or a dead service stays a zombie and seems alive.
	reaper := []string{"bash", "-c", "echo ready; while :; do sleep 3600 & wait; done"}
	args := slices.Concat([]string{"-mpuif", "--kill-child", "--propagation", "private",
		c.WriteFile("sandbox", sandboxScript), n.Name, n.Dir}, withoutDangerousPowers, reaper)
	p := n.Spawn(testenv.Program(b, "unshare"), args...)
	c.Eventually("the sandbox is ready", func() bool { return p.Ended() || strings.Contains(p.Output(), "ready") })
	for _, pid := range n.PIDs() {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		if strings.Contains(string(status), fmt.Sprintf("\nPPid:\t%d\n", p.PID)) {
			return sandbox{n, pid}
		}
	}
	b.Fatalf("cannot make a sandbox: %s", p.Output())
	return sandbox{}
}

func (s sandbox) spawn(command ...string) *rig.Process {
	return s.node.Spawn("nsenter", slices.Concat([]string{"-t", strconv.Itoa(s.init), "-m", "-p", "-u", "-i"}, withoutDangerousPowers, command)...)
}

// showOnFailure prints the end of a log that a node's sandbox has, if the run fails.
func showOnFailure(b *bench, n *rig.Node, path string) {
	b.Cleanup(func() {
		if log, _ := os.ReadFile(filepath.Join(n.Dir, "root", path)); b.Failed() {
			b.Logf("%s on %s:\n%s", path, n, log[max(0, len(log)-8000):])
		}
	})
}

// preparePostgres begins a script that runs PostgreSQL in a sandbox.
const preparePostgres = "cd /var/lib/postgresql; chown postgres .; "

// asPostgres goes before a command, which then runs as that user, with PostgreSQL's programs at hand.
func asPostgres(b *bench) string {
	return "setpriv --reuid postgres --regid postgres --init-groups env -i HOME=/var/lib/postgresql LANG=C.UTF-8 PATH=" + rig.PostgreSQLBin(b) + ":/usr/bin:/bin"
}
