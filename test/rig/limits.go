package rig

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"smd/internal/testenv"
)

// LimitPIDs gives the node's processes, and all that they start, so many processes and threads together.
func (n *Node) LimitPIDs(count int) { n.limit("pids", "pids.max", "pids.max", count) }

// LimitMemory gives them so many bytes of further memory.
func (n *Node) LimitMemory(bytes int) {
	n.limit("memory", "memory.limit_in_bytes", "memory.max", bytes)
}

// limit uses a cgroup v1 below the test's own where the machine has that controller there, and else the node's own cgroup.
func (n *Node) limit(controller, fileV1, fileV2 string, value int) {
	tb := n.c.tb
	tb.Helper()
	write := func(dir, file string, number int) error {
		return os.WriteFile(filepath.Join(dir, file), []byte(strconv.Itoa(number)), 0)
	}
	groups, err := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", n.Daemon().PID))
	Must(tb, err)
	_, own, v1 := strings.Cut(string(groups), ":"+controller+":")
	if !v1 {
		_, own, _ = strings.Cut(string(groups), "0::")
		if write(filepath.Join("/sys/fs/cgroup", strings.TrimSpace(own)), fileV2, value) != nil {
			testenv.Missing(tb, "the cgroup controller "+controller)
		}
		return
	}
	own, _, _ = strings.Cut(own, "\n")
	dir, err := os.MkdirTemp(filepath.Join("/sys/fs/cgroup", controller, own), "smd-rig")
	Must(tb, err)
	tb.Cleanup(func() {
		n.c.Close()
		if !Poll(Patience, func() bool { return os.Remove(dir) == nil }) {
			tb.Errorf("cannot remove %s", dir)
		}
	})
	Must(tb, write(dir, fileV1, value))
	for _, pid := range n.PIDs() {
		_ = write(dir, "cgroup.procs", pid) // it may have ended
	}
}
