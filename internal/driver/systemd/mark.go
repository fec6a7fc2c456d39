package systemd

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"smd/internal/driver/host"
	"smd/internal/sys/clock"
	"smd/internal/sys/proc"
	"smd/internal/text/textfile"
)

const markSetting = "TimerSlackNSec="

var marks struct {
	// byUnit lets a kill do without the disk, and without drop-ins that have been removed.
	byUnit   sync.Map
	choosing sync.Mutex
	// current says that byUnit has the marks of all drop-ins, and will keep them: this process is the one that writes those.
	current bool
}

// maxPartMarks keeps marks for the services, even if parts with ever new names come and go.
const maxPartMarks = 2000

// markOf returns a service's own mark.
func markOf(unit string) proc.Mark { return chooseMark(unit, 0) }

// markOfPart gives each part a mark of its own, since two services can share a part, and it has only one timer slack.
func markOfPart(unit, name string) proc.Mark { return chooseMark(name, markOf(unit)) }

// chooseMark returns the mark in a unit's drop-ins, or else one that no other has, or the spare one if few are left.
func chooseMark(unit string, spare proc.Mark) proc.Mark {
	if m, known := marks.byUnit.Load(unit); known {
		return m.(proc.Mark)
	}
	marks.choosing.Lock()
	defer marks.choosing.Unlock()
	// A sweep asks for all its units at once, and the first has read for the rest.
	if knownMark(unit) == 0 && !marks.current {
		readMarks()
		marks.current = declared() != nil
	}
	if m := knownMark(unit); m != 0 {
		return m
	}
	var taken []proc.Mark
	for _, m := range marks.byUnit.Range {
		taken = append(taken, m.(proc.Mark))
	}
	own := spare
	if spare == 0 || len(taken) < maxPartMarks {
		own = proc.UnitMark(unit, taken)
	}
	m, _ := marks.byUnit.LoadOrStore(unit, own)
	return m.(proc.Mark)
}

// readMarks is a variable for the tests.
var readMarks = func() {
	for _, path := range dropInPaths() {
		if m := readMark(path); m != 0 {
			marks.byUnit.LoadOrStore(strings.TrimSuffix(filepath.Base(filepath.Dir(path)), ".d"), m)
		}
	}
}

// knownMark is zero for a unit whose mark has been neither read nor chosen.
func knownMark(unit string) proc.Mark {
	stored, _ := marks.byUnit.Load(unit)
	m, _ := stored.(proc.Mark)
	return m
}

// recallMarks leaves out the service's own, whose lack makes chooseMark read the drop-ins.
func (r record) recallMarks() {
	for name, e := range r {
		if e.Mark != 0 && e.Role != roleNamed {
			marks.byUnit.LoadOrStore(name, e.Mark)
		}
	}
}

func readMark(dropIn string) proc.Mark {
	text, _ := textfile.Read(dropIn, 4096)
	_, value, _ := strings.Cut(text, markSetting)
	value, _, _ = strings.Cut(value, "\n")
	slack, _ := strconv.Atoi(value)
	return proc.MarkIn(slack)
}

// adopt marks the parts that were started before they had smd's drop-in.
func (u *Unit) adopt(g group) {
	for _, p := range g {
		var pids []int
		if p.cgroup != "" {
			pids = proc.CgroupPIDs(p.cgroup)
		}
		if p.pid > 0 {
			pids = append(pids, p.pid)
		}
		switch {
		case len(pids) == 0:
		case p.takesDropIns() && p.is(".service"):
			markOfPart(u.name, p.name).Adopt(pids)
		default:
			markOf(u.name).Adopt(pids)
		}
	}
}

// noteParts keeps the names of the parts, since the record drops one that is gone while its login may last. It needs the lock.
func (u *Unit) noteParts(own, ceded group) {
	for _, p := range own {
		if p.role != roleConnection {
			u.seen[p.name] = true
		}
	}
	for _, p := range ceded {
		delete(u.seen, p.name)
	}
}

// sessions returns the cgroups of the parts' logins, which systemd does not count as theirs.
func (u *Unit) sessions() []string {
	// This one comes first, as it reads the others' from the disk if need be.
	own := []proc.Mark{markOf(u.name)}
	names := slices.Collect(maps.Keys(u.remembered()))
	u.mu.Lock()
	names = slices.AppendSeq(names, maps.Keys(u.seen))
	u.mu.Unlock()
	for _, name := range names {
		if m := knownMark(name); m != 0 && !isService(name) {
			own = append(own, m)
		}
	}
	return u.logins.Of(own...)
}

// killSessions returns nil once the parts' logins are gone.
func (u *Unit) killSessions(ctx context.Context, g group) error {
	ctx, cancel := host.KillContext(ctx)
	defer cancel()
	for left := u.sessions(); len(left) > 0; left = u.sessions() {
		// A login does not tell which part it is of.
		for _, p := range g {
			if p.endsBySignalAlone() {
				u.loseClient(p.name, p.role)
			}
		}
		for _, session := range left {
			killCgroup(session)
		}
		if !clock.Sleep(ctx, time.Millisecond) {
			return fmt.Errorf("what %s has started in %s does not end: %w", u.name, filepath.Base(left[0]), context.Cause(ctx))
		}
	}
	return nil
}
