package systemd

import (
	"context"
	"fmt"
	"path/filepath"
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
}

// markOf returns the mark of all parts of a unit's service: the one in their drop-ins, or else one that no other has.
func markOf(unit string) proc.Mark {
	if m, known := marks.byUnit.Load(unit); known {
		return m.(proc.Mark)
	}
	marks.choosing.Lock()
	defer marks.choosing.Unlock()
	var own proc.Mark
	var taken []proc.Mark
	for _, path := range dropInPaths() {
		switch m := readMark(path); {
		case m == 0:
		case writtenFor(path, unit):
			own = m
		default:
			taken = append(taken, m)
		}
	}
	for _, m := range marks.byUnit.Range {
		taken = append(taken, m.(proc.Mark))
	}
	if own == 0 {
		own = proc.UnitMark(unit, taken)
	}
	m, _ := marks.byUnit.LoadOrStore(unit, own)
	return m.(proc.Mark)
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
	var pids []int
	for _, p := range g {
		if p.cgroup != "" {
			pids = append(pids, proc.CgroupPIDs(p.cgroup)...)
		}
		if p.pid > 0 {
			pids = append(pids, p.pid)
		}
	}
	if len(pids) > 0 {
		markOf(u.name).Adopt(pids)
	}
}

// sessions returns the cgroups of the parts' logins, which systemd does not count as theirs.
func (u *Unit) sessions() []string { return u.logins.Of(markOf(u.name)) }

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
