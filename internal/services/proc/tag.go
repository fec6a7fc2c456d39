package proc

import (
	"bytes"
	"errors"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"smd/internal/clock"
)

// Without cgroups, a tree's processes are known by their soft RLIMIT_LOCKS,
// which Linux has ignored since 2.4. Unlike a parent, a session or the
// environment, it survives a double fork, setsid and a new process title.
// Its high bits name the scope, and its low bits the tree.
const serialMask = 1<<24 - 1

// wearTag gives this process a tag for a child to inherit, until undo is called.
func wearTag(tag uint64) (undo func()) {
	own := tagOf(os.Getpid())
	_ = setTag(0, tag)
	return func() { _ = setTag(0, own) }
}

func setTag(pid int, tag uint64) error {
	return unix.Prlimit(pid, unix.RLIMIT_LOCKS, &unix.Rlimit{Cur: tag, Max: unix.RLIM_INFINITY}, nil)
}

func tagOf(pid int) uint64 {
	var limit unix.Rlimit
	err := unix.Prlimit(pid, unix.RLIMIT_LOCKS, nil, &limit)
	// Another user's process can be signalled only by root, so nobody else need look further.
	if !errors.Is(err, unix.EPERM) || os.Geteuid() != 0 {
		return limit.Cur
	}
	limits, _ := readSmall("/proc/" + strconv.Itoa(pid) + "/limits")
	_, row, _ := strings.Cut(string(limits), "Max file locks")
	soft, _, _ := strings.Cut(strings.TrimSpace(row), " ")
	tag, _ := strconv.ParseUint(soft, 10, 64)
	return tag
}

type process struct {
	pid, session int
	tag          uint64
}

func look(pid int) process {
	session, _ := unix.Getsid(pid)
	return process{pid: pid, session: session, tag: tagOf(pid)}
}

// signal does nothing if the PID has passed to another process.
func (p process) signal(sig syscall.Signal) {
	handle, err := os.FindProcess(p.pid)
	if err != nil {
		return
	}
	if look(p.pid) == p {
		_ = handle.Signal(sig)
	}
	_ = handle.Release()
}

// processes lists every process but this one. It ends with those born during
// the listing, so that none slips through by forking and exiting.
func processes() []process {
	fd, err := unix.Open("/proc", unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer unix.Close(fd)
	var all []process
	self, buf := os.Getpid(), make([]byte, 8192)
	visit := func(pid int) {
		if pid > 0 && pid != self {
			if p := look(pid); p.session > 0 || p.tag != 0 {
				all = append(all, p)
			}
		}
	}
	first := lastPID()
	for n, _ := unix.Getdents(fd, buf); n > 0; n, _ = unix.Getdents(fd, buf) {
		_, _, names := unix.ParseDirent(buf[:n], -1, nil)
		for _, name := range names {
			pid, _ := strconv.Atoi(name)
			visit(pid)
		}
	}
	for pid, last := first+1, lastPID(); pid <= last; pid++ {
		visit(pid)
	}
	return all
}

// lastPID is the PID that the kernel gave out last.
func lastPID() int {
	load, _ := readSmall("/proc/loadavg")
	pid, _ := strconv.Atoi(string(bytes.TrimSpace(load[bytes.LastIndexByte(load, ' ')+1:])))
	return pid
}

// alive picks the processes that match and are not zombies.
func alive(all []process, match func(process) bool) []process {
	var found []process
	for _, p := range all {
		if match(p) && !Zombie(p.pid) {
			found = append(found, p)
		}
	}
	return found
}

// stat returns the fields of /proc/PID/stat from the third on, or nil.
func stat(pid int) []string {
	line, _ := readSmall("/proc/" + strconv.Itoa(pid) + "/stat")
	fields := strings.Fields(string(line[bytes.LastIndexByte(line, ')')+1:]))
	if len(fields) < 20 {
		return nil
	}
	return fields
}

// Zombie reports whether a process has ended, with all its threads, and waits to be reaped.
func Zombie(pid int) bool {
	fields := stat(pid)
	return fields != nil && fields[0] == "Z" && fields[17] == "1"
}

// Parent returns a process's parent, or 0.
func Parent(pid int) (parent int) {
	if fields := stat(pid); fields != nil {
		parent, _ = strconv.Atoi(fields[1])
	}
	return parent
}

// Age returns how long a process has lived, if it has not exited.
func Age(pid int) (age time.Duration, alive bool) {
	const tick = 10 * time.Millisecond // USER_HZ is 100 on every architecture
	fields := stat(pid)
	if fields == nil || Zombie(pid) {
		return 0, false
	}
	born, _ := strconv.ParseInt(fields[19], 10, 64)
	return time.Duration(clock.Now()) - time.Duration(born)*tick, true
}

// Stopped reports whether a signal or a debugger has stopped a process.
func Stopped(pid int) bool {
	fields := stat(pid)
	return fields != nil && strings.EqualFold(fields[0], "T")
}

// scanner lets many trees that end at once share their scans of /proc.
type scanner struct {
	running sync.Mutex
	mu      sync.Mutex
	next    func() []process
}

// scan returns a listing that began after the call.
func (s *scanner) scan() []process {
	s.mu.Lock()
	if s.next == nil {
		s.next = sync.OnceValue(func() []process {
			s.running.Lock()
			defer s.running.Unlock()
			s.mu.Lock()
			s.next = nil
			s.mu.Unlock()
			return processes()
		})
	}
	next := s.next
	s.mu.Unlock()
	return next()
}
