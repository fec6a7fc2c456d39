package proc

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// Process is one that a search has found.
type Process struct {
	PID int
	// matches repeats the search's test, since the PID can pass to another process at any time.
	matches func(pid int) bool
}

// Signal sends the signals in turn, and reports whether it could. It
// sends none if the process no longer passes the test that found it.
func (p Process) Signal(signals ...syscall.Signal) bool {
	// The handle is a pidfd, so the process that passes the test is the one that gets the signals.
	handle, err := os.FindProcess(p.PID)
	if err != nil {
		return false
	}
	defer handle.Release() //nolint:errcheck // it only closes a descriptor
	if !p.matches(p.PID) {
		return false
	}
	for _, sig := range signals {
		if handle.Signal(sig) != nil {
			return false
		}
	}
	return true
}

// Find returns every process that matches, other than this one.
func Find(matches func(pid int) bool) []Process {
	var found []Process
	for pid := range allPIDs {
		if matches(pid) {
			found = append(found, Process{PID: pid, matches: matches})
		}
	}
	return found
}

// Child returns a child of this process.
func Child(pid int) Process { return childOf(os.Getpid(), pid) }

// childOf still matches once this process, as a subreaper, has adopted the child.
func childOf(parent, pid int) Process {
	return Process{PID: pid, matches: func(pid int) bool {
		now := Parent(pid)
		return now == parent || now == os.Getpid()
	}}
}

// Descendants returns all that descend from a process, each before its own children.
func Descendants(root int) []Process {
	children := map[int][]int{}
	for pid := range allPIDs {
		parent := Parent(pid)
		children[parent] = append(children[parent], pid)
	}
	var found []Process
	for queue := []int{root}; len(queue) > 0; queue = queue[1:] {
		parent := queue[0]
		for _, pid := range children[parent] {
			found = append(found, childOf(parent, pid))
			queue = append(queue, pid)
		}
		// The listing is not of one instant, so a reused PID could make a loop.
		delete(children, parent)
	}
	return found
}

// KillWithDescendants kills an unreaped child, all that descend from it, and the process groups that those lead.
//
// It stops them all first. A stopped process forks nothing, and it does not exit
// and so hand its children to init, where no search by parent would find them.
func KillWithDescendants(child int) {
	root := Child(child)
	root.Signal(syscall.SIGSTOP)
	family := []Process{root}
	seen := map[int]bool{}
	for grew := true; grew; {
		grew = false
		for _, p := range Descendants(child) {
			if seen[p.PID] {
				continue
			}
			seen[p.PID] = true
			family = append(family, p)
			// One that cannot be stopped might fork for ever, so it earns no further round.
			grew = p.Signal(syscall.SIGSTOP) || grew
		}
	}
	// Children go first, while their stopped parents keep their PIDs from being reused.
	for _, p := range slices.Backward(family) {
		if p.matches(p.PID) {
			_ = unix.Kill(-p.PID, syscall.SIGKILL)
			p.Signal(syscall.SIGKILL)
		}
	}
}

// allPIDs yields every process but this one, once. It ends with those born while the
// caller looked at the others, so that none slips through by forking and exiting.
func allPIDs(yield func(pid int) bool) {
	fd, err := unix.Open("/proc", unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	defer unix.Close(fd)
	seen := map[int]bool{os.Getpid(): true}
	before := lastPID()
	buf := make([]byte, 8192)
	for n, _ := unix.Getdents(fd, buf); n > 0; n, _ = unix.Getdents(fd, buf) {
		_, _, names := unix.ParseDirent(buf[:n], -1, nil)
		for _, name := range names {
			pid, err := strconv.Atoi(name)
			if err != nil || seen[pid] {
				continue
			}
			seen[pid] = true
			if !yield(pid) {
				return
			}
		}
	}
	for pid, last := before+1, lastPID(); pid <= last; pid++ {
		if !seen[pid] && isProcess(pid) && !yield(pid) {
			return
		}
	}
}

// isProcess is false for the ID of a thread, which comes from the same numbers.
func isProcess(pid int) bool { return !errors.Is(unix.Tgkill(pid, pid, 0), unix.ESRCH) }

// lastPID is the PID that the kernel gave out last.
func lastPID() int {
	load, _ := readSmall("/proc/loadavg")
	pid, _ := strconv.Atoi(string(bytes.TrimSpace(load[bytes.LastIndexByte(load, ' ')+1:])))
	return pid
}
