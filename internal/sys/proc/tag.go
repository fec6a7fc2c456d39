package proc

import (
	"errors"
	"os"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// Without cgroups, a tree's processes are known by their soft RLIMIT_LOCKS,
// which Linux has ignored since 2.4. Unlike a parent, a session or the
// environment, it survives a double fork, setsid and a new process title.
// Its high bits name the scope, and its low bits the tree.
const serialMask = 1<<24 - 1

// borrowTag gives this process a tag for a child to inherit, until undo is called.
func borrowTag(tag uint64) (undo func()) {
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

// marks is what shows which tree a process belongs to.
type marks struct {
	pid, session int
	tag          uint64
}

func marksOf(pid int) marks {
	session, _ := unix.Getsid(pid)
	return marks{pid: pid, session: session, tag: tagOf(pid)}
}

// allMarks returns those of every other process.
func allMarks() []marks {
	var all []marks
	for pid := range allPIDs {
		if m := marksOf(pid); m.session > 0 || m.tag != 0 {
			all = append(all, m)
		}
	}
	return all
}

// alive picks the processes whose marks match, and that have not ended.
func alive(all []marks, match func(marks) bool) []Process {
	var found []Process
	for _, m := range all {
		if match(m) && !Ended(m.pid) {
			found = append(found, Process{PID: m.pid, matches: func(pid int) bool { return marksOf(pid) == m }})
		}
	}
	return found
}

// scanner lets many trees that end at once share their scans of /proc.
type scanner[T any] struct {
	list    func() []T
	running sync.Mutex
	mu      sync.Mutex
	next    func() []T
}

// scan returns a listing that began after the call.
func (s *scanner[T]) scan() []T {
	s.mu.Lock()
	if s.next == nil {
		s.next = sync.OnceValue(func() []T {
			s.running.Lock()
			defer s.running.Unlock()
			s.mu.Lock()
			s.next = nil
			s.mu.Unlock()
			return s.list()
		})
	}
	next := s.next
	s.mu.Unlock()
	return next()
}
