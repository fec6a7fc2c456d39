package rig

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

// Binary returns the path of the smd under test, which is built on first use.
func Binary(tb testing.TB) string {
	tb.Helper()
	if path := os.Getenv("SMD_TEST_BINARY"); path != "" {
		return path
	}
	return Build(tb, "./cmd/smd")
}

var builds sync.Map // package → func() (string, error)

// Build compiles a main package of the repository, once, and returns the program's path.
func Build(tb testing.TB, pkg string) string {
	tb.Helper()
	root := RepoFile(tb, "")
	w := mustWorkspace(tb)
	once, _ := builds.LoadOrStore(pkg, sync.OnceValues(func() (string, error) { return build(root, pkg, w.dir) }))
	path, err := once.(func() (string, error))()
	Must(tb, err)
	return path
}

// build returns a copy of the program in dir, which any user can run and no later build changes.
func build(root, pkg, dir string) (string, error) {
	// A mutant must also reach a program that has smd's code in it.
	const script = `go build -trimpath -buildvcs=false -ldflags=-w -overlay="$SMD_TEST_OVERLAY" -o "$1" "$2" && install -m 755 "$1" "$3"`
	name := filepath.Base(pkg)
	if err := runBuild(root, script, filepath.Join(root, keptBuilds, name), pkg, dir); err != nil {
		return "", fmt.Errorf("cannot build %s: %w", pkg, err)
	}
	return filepath.Join(dir, name), nil
}

// keptBuilds is where programs are linked, so that the next test package finds the work done.
const keptBuilds = "bin/test"

// runBuild runs a shell script in the repository. Test processes take turns, since they share keptBuilds.
func runBuild(root, script string, args ...string) error {
	dir := filepath.Join(root, keptBuilds)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	cmd := exec.Command("flock", append([]string{dir, "sh", "-c", script, "-"}, args...)...)
	cmd.Dir = root
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	return onThread(func() error {
		defer setPriority(0)()
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%w\n%s", err, out)
		}
		return nil
	})
}
