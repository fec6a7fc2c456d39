package proc

import (
	"errors"
	"hash/crc32"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Mark shows whose a login session is. It is a timer slack in nanoseconds, which every
// descendant inherits, and which su and PAM keep while they reset the limits and the environment.
// Zero is no mark.
type Mark int

// Marks lie between the default slack and twice that. None is a round number, such as a person would set.
const (
	markStep      = 4
	firstUnitMark = 50_002
	unitMarks     = 2_500
	firstTreeMark = firstUnitMark + unitMarks*markStep
	treeMarks     = 10_000
)

// Slack is the timer slack that carries the mark. For sparesLogins, see Command.
func (m Mark) Slack(sparesLogins bool) int {
	if sparesLogins {
		return int(m) + 1
	}
	return int(m)
}

// MarkIn is the reverse of Slack.
func MarkIn(slack int) Mark { return Mark(slack &^ 1) }

// UnitMark returns a mark that is not taken, and that no tree can have.
func UnitMark(unit string, taken []Mark) Mark {
	first := int(crc32.ChecksumIEEE([]byte(unit)) % unitMarks)
	for i := range unitMarks {
		if m := Mark(firstUnitMark + (first+i)%unitMarks*markStep); !slices.Contains(taken, m) {
			return m
		}
	}
	return 0
}

// borrowSlack gives this thread a timer slack for a child to inherit, until undo is called.
func borrowSlack(slack int) (undo func()) {
	own, _ := unix.PrctlRetInt(unix.PR_GET_TIMERSLACK, 0, 0, 0, 0)
	_ = unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(slack), 0, 0, 0)
	return func() { _ = unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(own), 0, 0, 0) }
}

func slackOf(pid int) (int, error) {
	text, err := readSmall("/proc/" + strconv.Itoa(pid) + "/timerslack_ns")
	slack, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	return slack, err
}

func setSlack(pid, slack int) {
	_ = os.WriteFile("/proc/"+strconv.Itoa(pid)+"/timerslack_ns", []byte(strconv.Itoa(slack)), 0) // it may have gone
}

// markDir holds a link from each tree's mark to its cgroup. So no two trees on a machine share
// a mark, and a sweep knows a scope's marks even when systemd has removed its cgroups.
const markDir = "/run/smd-marks"

func (m Mark) link() string { return filepath.Join(markDir, strconv.Itoa(int(m))) }

func (m Mark) holder() (cgroup string) {
	cgroup, _ = os.Readlink(m.link())
	return cgroup
}

// takeMark returns no mark if there is no logind to move a process, or no right to follow one.
func takeMark(cgroup string) Mark {
	if unix.Access("/run/systemd/system", unix.F_OK) != nil {
		return 0
	}
	_ = os.Mkdir(markDir, 0o700)
	if unix.Access(markDir, unix.W_OK) != nil {
		return 0
	}
	open := sessions.scan()
	first := rand.IntN(treeMarks)
	for i := range treeMarks {
		m := Mark(firstTreeMark + (first+i)%treeMarks*markStep)
		// An agent's daemon or a spared login can outlast its tree.
		if slices.ContainsFunc(open, func(s session) bool { return s.carries(m) }) {
			continue
		}
		if holder := m.holder(); filepath.Base(holder) == releasedMark && !isCgroup(holder) {
			_ = os.Remove(m.link())
		}
		switch err := os.Symlink(cgroup, m.link()); {
		case err == nil:
			return m
		case !errors.Is(err, fs.ErrExist):
			return 0
		}
	}
	return 0
}

// noteMarked has a tree's mark kept until its release. Its leader may go long before that. It needs the lock.
func (s *Supervisor) noteMarked(t *Tree) {
	if t.id.Mark != 0 {
		s.marked[t] = true
	}
}

// restoreMarks puts back the links that someone has removed, since a sweep has nothing else to go by.
func (s *Supervisor) restoreMarks() {
	s.mu.Lock()
	trees := slices.Collect(maps.Keys(s.marked))
	s.mu.Unlock()
	for _, t := range trees {
		if m := t.id.Mark; m.holder() == "" {
			// Under the lock the tree is not released.
			s.mu.Lock()
			if s.marked[t] {
				_ = os.Mkdir(markDir, 0o700)
				_ = os.Symlink(t.id.Cgroup, m.link())
			}
			s.mu.Unlock()
		}
	}
}

// release takes the mark from a tree. It stays out of use while what is left of the tree may still log in.
func (m Mark) release(cgroup string) {
	if m == 0 || m.holder() != cgroup {
		return
	}
	_ = os.Remove(m.link())
	if Populated(cgroup) {
		_ = os.Symlink(filepath.Join(cgroup, releasedMark), m.link())
	}
}

// marksBelow returns the marks of the trees in a scope's cgroup that were not released.
func marksBelow(cgroup string) []Mark {
	links, _ := os.ReadDir(markDir)
	var held []Mark
	for _, link := range links {
		number, _ := strconv.Atoi(link.Name())
		if m := Mark(number); filepath.Dir(m.holder()) == cgroup {
			held = append(held, m)
		}
	}
	return held
}
