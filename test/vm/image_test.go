//go:build chaos

package vm

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	_ "embed"

	"smd/internal/testenv"
	"smd/test/rig"
)

//go:embed build-image
var recipe string

// image returns the directory with the guests' kernel, initrd, disk and ssh key. It is kept until the recipe changes.
func image(t *testing.T) string {
	t.Helper()
	dir := rig.RepoFile(t, fmt.Sprintf("bin/vm/%.6x", sha256.Sum256([]byte(recipe))))
	if _, err := os.Stat(dir); err != nil {
		testenv.Program(t, "mmdebstrap")
		t.Log("building the image in", dir)
		run(t, rig.RepoFile(t, ""), "test/vm/build-image", dir)
	}
	return dir
}

// packaged says that this run has built the working tree's package. The tests run one at a time.
var packaged bool

// currentPackage builds the .deb of the working tree, once.
func currentPackage(t *testing.T) string {
	t.Helper()
	dist := rig.RepoFile(t, "bin/vm/current")
	if !packaged {
		rig.Must(t, os.RemoveAll(dist))
		run(t, rig.RepoFile(t, ""), "make", "build", "package", "DIST="+dist)
		packaged = true
	}
	return debIn(t, dist)
}

// releasedPackage builds the .deb of the last release from history, unless an earlier run has.
func releasedPackage(t *testing.T) string {
	t.Helper()
	dist := rig.RepoFile(t, "bin/vm/"+rig.ReleasedCommit)
	if found, _ := filepath.Glob(dist + "/*.deb"); len(found) == 0 {
		source := t.TempDir()
		run(t, rig.RepoFile(t, ""), "sh", "-c", `git archive "$1" | tar -x -C "$2"`, "-", rig.ReleasedCommit, source)
		run(t, source, "make", "package", "DIST="+dist, "VERSION="+rig.ReleasedCommit[:7])
	}
	return debIn(t, dist)
}

func debIn(t *testing.T, dir string) string {
	t.Helper()
	found, _ := filepath.Glob(dir + "/*.deb")
	if len(found) != 1 {
		t.Fatalf("%s should hold one .deb, and holds %v", dir, found)
	}
	return found[0]
}

// run runs a program on this machine.
func run(t *testing.T, dir string, command ...string) {
	t.Helper()
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", strings.Join(command, " "), err, out)
	}
}
