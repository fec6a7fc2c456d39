package rig

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"smd/internal/testenv"
)

// ReleasedCommit is the release that users upgrade from. Its build reports it as the version.
// .ci/run reads this line, to fetch the commit into a shallow clone.
const ReleasedCommit = "62c19886dcf3d215fe88dd0fd82e2f9b90b91122"

// buildRelease compiles commit $1 to $2 unless an earlier test has, and copies it to $3.
const buildRelease = `set -e
if [ ! -x "$2" ]; then
	source=$(mktemp -d)
	trap 'rm -rf "$source"' EXIT
	git archive "$1" | tar -x -C "$source"
	go build -C "$source" -trimpath -buildvcs=false -ldflags="-w -X smd/internal/version.Version=$1" -o "$2.new" ./cmd/smd
	mv "$2.new" "$2"
fi
install -m 755 "$2" "$3"`

var released struct {
	once sync.Once
	err  error
}

// ReleasedBinary returns the path of the smd of ReleasedCommit, which is built from git history on first use.
func ReleasedBinary(tb testing.TB) string {
	tb.Helper()
	root := RepoFile(tb, "")
	w := mustWorkspace(tb)
	lookup := exec.Command(testenv.Program(tb, "git"), "-C", root, "cat-file", "-e", ReleasedCommit+"^{commit}")
	if out, err := lookup.CombinedOutput(); err != nil {
		testenv.Missing(tb, fmt.Sprintf("commit %s in the git history; try 'git fetch --unshallow' (%v: %s)", ReleasedCommit, err, out))
	}
	path := filepath.Join(w.dir, "smd-released")
	released.once.Do(func() {
		kept := filepath.Join(root, keptBuilds, "smd-"+ReleasedCommit)
		released.err = runBuild(root, buildRelease, ReleasedCommit, kept, path)
	})
	if released.err != nil {
		tb.Fatalf("cannot build commit %s: %v", ReleasedCommit, released.err)
	}
	return path
}
