package proc

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// keepRoom kills a tree that has most of the node's PIDs, once those run out. Until then nothing else could start, not even a check.
func (s *Supervisor) keepRoom() {
	limit := exhaustedLimit()
	if limit == 0 {
		return
	}
	for _, t := range s.liveTrees() {
		if tasks := UsageOf(t.PIDs()).Tasks; 2*tasks > limit {
			t.killedFor.Store(new(fmt.Sprintf("was killed for having %d processes and threads, as its node has run out of its %d", tasks, limit)))
			t.Strike()
			t.SignalAll(syscall.SIGKILL)
		}
	}
}

// KilledFor says why the supervisor itself has killed the tree, if it has.
func (t *Tree) KilledFor() string {
	if why := t.killedFor.Load(); why != nil {
		return *why
	}
	return ""
}

// exhaustedLimit returns a limit on this process's tasks of which less than a twentieth is left, or zero.
func exhaustedLimit() int {
	exhausted := func(used, limit int) bool { return limit > 0 && used >= limit-limit/20 }
	for _, dir := range pidCgroups() {
		if limit := numberIn(dir + "/pids.max"); limit > 0 && exhausted(numberIn(dir+"/pids.current"), limit) {
			return limit
		}
	}
	load, _ := readSmall("/proc/loadavg")
	var used int
	_, total, _ := strings.Cut(string(load), "/")
	_, _ = fmt.Sscan(total, &used)
	// The kernel never reuses the lowest IDs.
	const reserved = 300
	if limit := min(numberIn("/proc/sys/kernel/pid_max")-reserved, numberIn("/proc/sys/kernel/threads-max")); exhausted(used, limit) {
		return limit
	}
	return 0
}

// pidCgroups lists the cgroups of either version that can limit this process's tasks.
func pidCgroups() (dirs []string) {
	groups, _ := os.ReadFile("/proc/self/cgroup")
	root := "/sys/fs/cgroup/pids"
	_, name, v1 := strings.Cut(string(groups), ":pids:")
	if !v1 {
		root = "/sys/fs/cgroup"
		_, name, _ = strings.Cut(string(groups), "0::")
	}
	name, _, _ = strings.Cut(name, "\n")
	for dir := filepath.Join(root, name); strings.HasPrefix(dir, root); dir = filepath.Dir(dir) {
		dirs = append(dirs, dir)
	}
	return dirs
}

func numberIn(path string) int {
	text, _ := readSmall(path)
	n, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	return n
}
