package rig

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"smd/internal/testenv"
)

// workspace is a directory and a cgroup. All that a test process or a cluster makes lies under one.
type workspace struct {
	dir    string
	cgroup cgroup
}

const janitorName = "smd-rig-janitor"

// The janitor is the test's own program under another name. It sweeps up once the test has gone.
func init() {
	if os.Args[0] != janitorName {
		return
	}
	_, _ = io.Copy(io.Discard, os.Stdin)
	if (workspace{os.Args[1], cgroup(os.Args[2])}).sweep() != nil {
		os.Exit(1)
	}
	os.Exit(0)
}

// janitor is kept so that its standard input stays open for as long as this process lives.
var janitor *exec.Cmd

var processWorkspace = sync.OnceValues(func() (workspace, error) {
	own, err := ownCgroup()
	if err != nil {
		return workspace{}, err
	}
	dir, err := os.MkdirTemp("", "smd-rig")
	if err != nil {
		return workspace{}, err
	}
	w := workspace{dir, own.child(filepath.Base(dir))}
	janitor = &exec.Cmd{Path: "/proc/self/exe", Args: []string{janitorName, w.dir, string(w.cgroup)}}
	janitor.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	_, err = janitor.StdinPipe()
	return w, errors.Join(err, janitor.Start(), os.Chmod(dir, 0o755), os.Mkdir(string(w.cgroup), 0o755), w.share())
})

// share makes what is mounted under the workspace show in every host's mount namespace.
func (w workspace) share() error {
	return errors.Join(unix.Mount(w.dir, w.dir, "", unix.MS_BIND, ""), unix.Mount("", w.dir, "", unix.MS_SHARED, ""))
}

func (w workspace) child(name string) (workspace, error) {
	child := workspace{filepath.Join(w.dir, name), w.cgroup.child(name)}
	return child, errors.Join(os.Mkdir(child.dir, 0o755), os.Mkdir(string(child.cgroup), 0o755))
}

// sweep ends every process, and removes every mount, cgroup and file.
func (w workspace) sweep() error {
	var disks []disk
	for _, m := range mounts() {
		if strings.HasPrefix(m.dir+"/", w.dir+"/") {
			disks = append(disks, disk(m.dir))
		}
	}
	var errs []error
	for _, d := range disks {
		_ = d.ioctl(thawFS, 0) // most are not frozen
	}
	errs = append(errs, w.cgroup.kill(), w.cgroup.removeChildren(), os.Remove(string(w.cgroup)))
	for _, d := range slices.Backward(disks) {
		errs = append(errs, unix.Unmount(string(d), unix.MNT_DETACH))
	}
	return errors.Join(append(errs, os.RemoveAll(w.dir))...)
}

type mount struct{ dir, kind string }

func mounts() []mount {
	table, _ := os.ReadFile("/proc/thread-self/mounts")
	var all []mount
	for line := range strings.Lines(string(table)) {
		if f := strings.Fields(line); len(f) > 2 {
			all = append(all, mount{f[1], f[2]})
		}
	}
	return all
}

func mustWorkspace(tb testing.TB) workspace {
	tb.Helper()
	testenv.Root(tb)
	w, err := processWorkspace()
	if err != nil {
		testenv.Missing(tb, fmt.Sprintf("a writable cgroup v2 (%v)", err))
	}
	return w
}
