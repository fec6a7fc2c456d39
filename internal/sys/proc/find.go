package proc

import (
	"bytes"
	"errors"
	"os"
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
