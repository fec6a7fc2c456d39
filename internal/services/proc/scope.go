package proc

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"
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
	for pause := 200 * time.Microsecond; s.strike(); pause = min(2*pause, 50*time.Millisecond) {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return fmt.Errorf("some processes have not ended after SIGKILL: %w", context.Cause(ctx))
		}
	}
	s.Remove()
	return nil
}

// strike kills what is there, and reports whether there was anything.
func (s Scope) strike() (found bool) {
	if s.ownsCgroup() {
		for _, dir := range subgroups(s.Cgroup) {
			if Populated(dir) && !isCgroup(filepath.Join(dir, releasedMark)) {
				KillCgroup(dir)
				found = true
			}
		}
	}
	if s.Tag>>62 != 1 {
		return found
	}
	for _, p := range alive(processes(), func(p process) bool { return p.tag&^serialMask == s.Tag }) {
		p.signal(syscall.SIGKILL)
		found = true
	}
	return found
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
