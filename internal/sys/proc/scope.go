package proc

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"smd/internal/sys/clock"
)

// Scope holds all trees of one supervisor. It lets another process end them
// after the supervisor has died, and names no PID that could be reused.
type Scope struct {
	// Cgroup is the parent of the trees' cgroups, or "" if they have none.
	Cgroup string
	// Tag is what the trees' tags have in common.
	Tag uint64
}

// NoCgroupsVar, if set in the environment, keeps trees out of cgroups.
const NoCgroupsVar = "SMD_NO_CGROUPS"

// NewScope makes the scope of a supervisor. The same key gives the same scope,
// so it must differ from that of any other supervisor on the machine.
func NewScope(name, key string) Scope {
	sum := sha256.Sum256([]byte(key))
	s := Scope{Tag: (binary.BigEndian.Uint64(sum[:])>>2 | 1<<62) &^ serialMask}
	own := OwnCgroup()
	if own == "" || os.Getenv(NoCgroupsVar) != "" {
		return s
	}
	if dir := filepath.Join(own, "smd-"+fileName(name)+s.suffix()); usable(dir) {
		s.Cgroup = dir
	} else {
		_ = RemoveCgroup(dir)
	}
	return s
}

func (s Scope) suffix() string { return fmt.Sprintf("-%x", s.Tag/(serialMask+1)) }

// ownsCgroup guards against a damaged record that names some other cgroup.
func (s Scope) ownsCgroup() bool {
	return strings.HasSuffix(s.Cgroup, s.suffix()) && isCgroup(s.Cgroup)
}

// Sweep kills every tree of the scope that was not released, and returns nil once they are gone.
func (s Scope) Sweep(ctx context.Context) error {
	var logins Sessions
	for pause := 200 * time.Microsecond; s.killOnce(&logins); pause = min(2*pause, 50*time.Millisecond) {
		if !clock.Sleep(ctx, pause) {
			return fmt.Errorf("some processes have not ended after SIGKILL: %w", context.Cause(ctx))
		}
	}
	for _, m := range s.marks() {
		_ = os.Remove(m.link())
	}
	s.Remove()
	return nil
}

// killOnce kills what is there, and reports whether there was anything.
func (s Scope) killOnce(logins *Sessions) bool {
	cgroups, tagged := s.busyCgroups(logins), s.tagged()
	for _, dir := range cgroups {
		KillCgroup(dir)
	}
	for _, p := range tagged {
		p.Signal(syscall.SIGKILL)
	}
	return len(cgroups) > 0 || len(tagged) > 0
}

// Survivors returns a handle, as from OpenPID, of each process that a Sweep has failed to end.
func (s Scope) Survivors() []*os.File {
	var pids []int
	for _, dir := range s.busyCgroups(&Sessions{}) {
		pids = append(pids, CgroupPIDs(dir)...)
	}
	for _, p := range s.tagged() {
		pids = append(pids, p.PID)
	}
	var handles []*os.File
	for _, pid := range pids {
		if handle, err := OpenPID(pid); err == nil {
			handles = append(handles, handle)
		}
	}
	return handles
}

// busyCgroups lists the cgroups of the trees that have a process and were not released, and those of their sessions.
func (s Scope) busyCgroups(logins *Sessions) []string {
	var busy []string
	if s.ownsCgroup() {
		busy = slices.DeleteFunc(subgroups(s.Cgroup), func(dir string) bool {
			return !Populated(dir) || isCgroup(filepath.Join(dir, releasedMark))
		})
	}
	return append(busy, logins.outside(s.Cgroup, s.marks()...)...)
}

func (s Scope) marks() []Mark {
	if s.Cgroup == "" {
		return nil
	}
	return marksBelow(s.Cgroup)
}

func (s Scope) tagged() []Process {
	if s.Tag>>62 != 1 {
		return nil
	}
	return alive(allMarks(), func(m marks) bool { return m.tag&^serialMask == s.Tag })
}

// Remove removes the scope's cgroups, as far as they are empty.
func (s Scope) Remove() {
	if !s.ownsCgroup() {
		return
	}
	for _, dir := range subgroups(s.Cgroup) {
		_ = RemoveCgroup(dir)
	}
	_ = RemoveCgroup(s.Cgroup)
}
