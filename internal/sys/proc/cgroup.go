package proc

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// releasedMark is an empty child cgroup that exempts its parent from sweeps.
const releasedMark = "released"

// OwnCgroup returns the directory of this process's cgroup v2, or "" if none is mounted.
func OwnCgroup() string {
	groups, _ := os.ReadFile("/proc/self/cgroup")
	_, name, found := strings.Cut("\n"+string(groups), "\n0::")
	if !found {
		return ""
	}
	name, _, _ = strings.Cut(name, "\n")
	return CgroupDir(name)
}

// cgroupMounts holds the fields of /proc/self/mountinfo for each mount of cgroup v2.
var cgroupMounts = sync.OnceValue(func() (found [][]string) {
	mounts, _ := os.ReadFile("/proc/self/mountinfo")
	for line := range strings.Lines(string(mounts)) {
		if fields := strings.Fields(line); strings.Contains(line, " - cgroup2 ") && len(fields) > 4 {
			found = append(found, fields)
		}
	}
	return found
})

// CgroupDir returns the directory of a cgroup v2, or "" if there is none.
func CgroupDir(cgroup string) string {
	for _, fields := range cgroupMounts() {
		below, err := filepath.Rel(fields[3], cgroup)
		if dir := filepath.Join(fields[4], below); err == nil && filepath.IsLocal(below) && isCgroup(dir) {
			return dir
		}
	}
	return ""
}

func isCgroup(dir string) bool {
	var stat unix.Statfs_t
	return unix.Statfs(dir, &stat) == nil && stat.Type == unix.CGROUP2_SUPER_MAGIC
}

// usable makes a cgroup, and tries whether processes can be started and killed below it.
func usable(dir string) bool {
	trial := filepath.Join(dir, "trial")
	fd, err := makeCgroup(trial)
	if err != nil {
		return false
	}
	defer unix.Rmdir(trial) //nolint:errcheck // goes with its parent at the latest
	defer unix.Close(fd)
	if unix.Access(filepath.Join(trial, "cgroup.kill"), unix.W_OK) != nil {
		return false
	}
	// The path cannot exist, so an error about it shows that the fork into the cgroup worked.
	_, err = syscall.ForkExec(os.DevNull+"/none", []string{"none"}, &syscall.ProcAttr{
		Sys: &syscall.SysProcAttr{UseCgroupFD: true, CgroupFD: fd},
	})
	return errors.Is(err, syscall.ENOTDIR)
}

func makeCgroup(dir string) (fd int, err error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return -1, fmt.Errorf("cannot make a cgroup: %w", err)
	}
	fd, err = unix.Open(dir, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1, fmt.Errorf("cannot open the cgroup %s: %w", dir, err)
	}
	return fd, nil
}

// Populated reports whether a cgroup may hold a process. One that cannot be read counts as populated.
func Populated(dir string) bool {
	events, err := readSmall(dir + "/cgroup.events")
	if err != nil {
		return !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, unix.ENODEV)
	}
	return !bytes.Contains(events, []byte("populated 0"))
}

// readSmall reads a file of /proc or /sys with three system calls.
func readSmall(path string) ([]byte, error) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	buf := make([]byte, 2048)
	n, err := unix.Read(fd, buf)
	return buf[:max(n, 0)], err
}

// KillCgroup sends SIGKILL to all in a cgroup, if the kernel can.
func KillCgroup(dir string) {
	if fd, err := unix.Open(dir+"/cgroup.kill", unix.O_WRONLY|unix.O_CLOEXEC, 0); err == nil {
		_, _ = unix.Write(fd, []byte("1"))
		_ = unix.Close(fd)
	}
}

func subgroups(dir string) []string {
	entries, _ := os.ReadDir(dir)
	var dirs []string
	for _, e := range entries {
		if e.IsDir() {
			dirs = append(dirs, filepath.Join(dir, e.Name()))
		}
	}
	return dirs
}

// CgroupPIDs lists the processes of a cgroup and of those below it.
func CgroupPIDs(dir string) []int {
	list, _ := os.ReadFile(dir + "/cgroup.procs")
	var pids []int
	for field := range strings.FieldsSeq(string(list)) {
		if pid, _ := strconv.Atoi(field); pid > 0 {
			pids = append(pids, pid)
		}
	}
	for _, sub := range subgroups(dir) {
		pids = append(pids, CgroupPIDs(sub)...)
	}
	return pids
}

// RemoveCgroup removes a cgroup with those below it, unless processes live there.
func RemoveCgroup(dir string) error {
	err := unix.Rmdir(dir)
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if Populated(dir) {
		return err
	}
	for _, sub := range subgroups(dir) {
		_ = RemoveCgroup(sub)
	}
	return unix.Rmdir(dir)
}
