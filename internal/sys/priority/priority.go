// Package priority puts daemon and guard ahead of the services on their node, and keeps their children from inheriting that.
//
// It uses the highest nice value and no real-time policy. Go's scheduler spins, and under such a policy it starves its own threads.
package priority

import (
	"errors"
	"log/slog"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

const (
	first = -20
	// sparedByOOM leaves the kernel the last resort of ending an smd that has itself taken all memory.
	sparedByOOM = -999
	// oomLead is how far children stay behind an smd that may not lower its own score. A point is a thousandth of the memory.
	oomLead = 250
	// spareThreads is how many calls can block at once on a node that has no PID left.
	spareThreads = 12
)

// raised says that Raise has run. childScore is then the least OOM score of a child.
var (
	raised     atomic.Bool
	childScore atomic.Int32
)

// Raise puts this process first for the processor, memory and PIDs, as far as it may, and logs what it lacks.
func Raise(log *slog.Logger) {
	if err := raiseThreads(); err != nil {
		log.Warn("a busy node can cost smd its lease, since it may not raise its priority; run it as root or with CAP_SYS_NICE", "error", err)
	}
	if err := os.WriteFile("/proc/self/oom_score_adj", []byte(strconv.Itoa(sparedByOOM)), 0); err != nil && oomScore("self") > sparedByOOM {
		log.Warn("a node without free memory may kill smd before other programs, though after its services, since it may not lower its OOM score; run it as root or with CAP_SYS_RESOURCE", "error", err)
	}
	childScore.Store(int32(max(0, oomScore("self")+oomLead)))
	raised.Store(true)
	reserveThreads()
}

// raiseThreads looks again until it finds no new thread. Later ones inherit from these.
func raiseThreads() (err error) {
	done := map[int]bool{}
	for more := true; more; {
		more = false
		for _, id := range ownThreads() {
			if !done[id] {
				done[id] = true
				more = true
				// A process may always give up a real-time policy, so that comes first.
				_ = unix.SchedSetAttr(id, &unix.SchedAttr{Policy: unix.SCHED_NORMAL, Nice: int32(nice(id))}, 0)
				err = unix.Setpriority(unix.PRIO_PROCESS, id, first)
			}
		}
	}
	// Some kernels share the processor among sessions first. One that smd does not lead may be a terminal's.
	if session, _ := unix.Getsid(0); session == os.Getpid() {
		_ = os.WriteFile("/proc/self/autogroup", []byte(strconv.Itoa(first)), 0)
	}
	if errors.Is(err, unix.ESRCH) {
		return nil
	}
	return err
}

// reserveThreads makes threads while there are PIDs for them. Go keeps an idle thread for ever, and dies if it cannot make one.
func reserveThreads() {
	var held, done sync.WaitGroup
	held.Add(spareThreads + runtime.GOMAXPROCS(0))
	for range spareThreads + runtime.GOMAXPROCS(0) {
		done.Go(func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			held.Done()
			held.Wait()
		})
	}
	done.Wait()
}

func nice(thread int) int {
	inverted, err := unix.Getpriority(unix.PRIO_PROCESS, thread)
	if err != nil {
		return 0
	}
	return 20 - inverted
}

func oomScore(process string) int {
	text, _ := os.ReadFile("/proc/" + process + "/oom_score_adj")
	score, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	return score
}

func ownThreads() (ids []int) {
	entries, _ := os.ReadDir("/proc/self/task")
	for _, entry := range entries {
		if id, err := strconv.Atoi(entry.Name()); err == nil {
			ids = append(ids, id)
		}
	}
	return ids
}
