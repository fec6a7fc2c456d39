package rig

import (
	"fmt"
	"os"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"
)

// favoured is the nice value of what must keep time while compilers load the machine.
const favoured = -10

func (c *Cluster) priority() int {
	if c.opts.PlainPriority {
		return 0
	}
	return favoured
}

// setPriority sets the nice value of this locked thread, and so of its children, where that is allowed.
func setPriority(nice int) (restore func()) {
	before, err := unix.Getpriority(unix.PRIO_PROCESS, 0)
	if err != nil || unix.Setpriority(unix.PRIO_PROCESS, 0, nice) != nil {
		return func() {}
	}
	return func() { _ = unix.Setpriority(unix.PRIO_PROCESS, 0, 20-before) }
}

// favourSelf favours the test's own threads, which time the faults and play the client.
var favourSelf = sync.OnceFunc(func() {
	threads, _ := os.ReadDir("/proc/self/task")
	for _, thread := range threads {
		if id, err := strconv.Atoi(thread.Name()); err == nil {
			_ = unix.Setpriority(unix.PRIO_PROCESS, id, favoured)
		}
	}
})

// setSessionPriority ranks the session that pid leads, on a kernel that shares the processor by session.
func setSessionPriority(pid, nice int) {
	_ = os.WriteFile(fmt.Sprintf("/proc/%d/autogroup", pid), []byte(strconv.Itoa(nice)), 0)
}
