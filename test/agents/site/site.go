// Package site sets up the examples in configs/agents on the rig, with Debian's real servers and agents.
//
// Each node sees directories of its own at Debian's paths, so an example runs as it is written. Only
// its nodes and its floating address are the rig's. No node has the machine's name.
package site

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"smd/internal/testenv"
	"smd/test/rig"
	"smd/test/rig/dbrig"
)

// Site is a cluster whose servers are prepared. Its daemons have yet to boot.
type Site struct {
	*rig.Cluster
	// DB is the login for a writer.
	DB dbrig.Database

	tb testing.TB
}

// enter runs a command among a node's own files: the first argument names those that last, and the second its /run.
// The IPC namespace takes a killed server's shared memory with it.
const enter = `#!/bin/sh
exec unshare --mount --ipc sh -ec '
	files=$1 run=$2
	shift 2
	for dir in %s; do
		mkdir -p "$files$dir"
		mount -n --bind "$files$dir" "$dir"
	done
	mkdir -p "$run"
	mount -n --bind "$run" /run
	mount -n --bind $DIR/hosts /etc/hosts
	mount -n -t tmpfs shm /dev/shm
	[ -d /run/postgresql ] || ! id postgres >/dev/null 2>&1 || install -d -o postgres /run/postgresql
	cd /
	exec "$@"' - %s %s "$@"
`

// newSite makes the cluster for an example. Each node gets its own of the given directories.
func newSite(tb testing.TB, example, agent string, opts rig.Options, dirs ...string) *Site {
	tb.Helper()
	testenv.Program(tb, "/usr/lib/ocf/resource.d/"+agent)
	opts.Config = strings.ReplaceAll(rig.ExampleGroups(tb, "configs/agents/"+example), "192.0.2.100", "$VIP") + opts.Config
	if strings.Contains(opts.Config, examplePostgreSQLBin) {
		opts.Config = strings.ReplaceAll(opts.Config, examplePostgreSQLBin, rig.PostgreSQLBin(tb))
	}
	opts.Fences = true
	s := &Site{Cluster: rig.New(tb, opts), tb: tb}
	hosts := "127.0.0.1 localhost\n"
	for _, n := range s.Controllers() {
		hosts += n.IP + " " + n.Name + "\n"
		run := filepath.Join(filepath.Dir(n.Socket), "system")
		script := s.WriteFile("enter-"+n.Name, fmt.Sprintf(enter, strings.Join(dirs, " "), s.File(n, ""), run))
		n.Binary = s.WriteFile("smd-"+n.Name, "#!/bin/sh\nexec "+script+" $SMD \"$@\"\n")
	}
	s.WriteFile("hosts", hosts)
	return s
}

// File is where the test finds what a node has at a path.
func (s *Site) File(n *rig.Node, path string) string { return filepath.Join(n.Dir, "files", path) }

// Shell runs a script on a node, as root. It must succeed.
func (s *Site) Shell(n *rig.Node, script string) string {
	s.tb.Helper()
	return n.MustRun(s.Path("enter-"+n.Name), "sh", "-ec", script)
}

// Start boots the daemons, and waits until a copy is promoted and all others are current.
func (s *Site) Start() {
	s.tb.Helper()
	s.Boot()
	s.AwaitHealthy()
}
