package systemd

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
)

// A stop command counts only if it is known to have exited by itself. The one source for that is systemd's
// exit status of the command, in the part or in the unit that smd runs it in. A unit's state is none: systemd
// skips ExecStop= in many states, and calls the death of a command with the prefix "-" a success.
//
// systemd clears the statuses at a start, so they are of the last run. It also loses them when it unloads the unit,
// which keepOf prevents, and at a reload, so the record keeps those that smd has seen. Any other command is run again.

// unfinished returns the stop commands that are not known to have succeeded since the unit's start.
// One that a kill can replace is never among them: it has nothing left to do, and would fail for that.
func (s state) unfinished(e entry) (left []command) {
	for i, c := range s.stopCommands() {
		if !s.needlessAfterKill(c) && !s.succeeded(c) && !strings.Contains(e.Proven, s.proofOf(i, c)) {
			left = append(left, c)
		}
	}
	return left
}

// proofs returns the words for the stop commands that have succeeded in this run, as seen now or earlier.
func (s state) proofs(earlier string) string {
	var words []string
	for i, c := range s.stopCommands() {
		if word := s.proofOf(i, c); s.invocation != "" && s.succeeded(c) || strings.Contains(earlier, word) {
			words = append(words, word)
		}
	}
	return strings.Join(words, " ")
}

// proofOf is a word that stands for one command in one run.
func (s state) proofOf(position int, c command) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %d %q %q", s.invocation, position, c.path, c.args))
	return hex.EncodeToString(sum[:8])
}

// systemd's own exit statuses, for a command that it could not run.
const (
	firstOwnStatus = 200
	noProgram      = 203
	lastOwnStatus  = 245
)

func (s state) succeeded(c command) bool {
	// The prefix "-" also marks a program as optional, and systemd 252 shows the lack of one as the status 0.
	excusable := c.exit < firstOwnStatus || c.exit > lastOwnStatus || c.exit == noProgram
	return s.exitedByItself(c) && (c.exit == 0 || c.mayFail && excusable)
}

func (s state) exitedByItself(c command) bool {
	// A command may catch the SIGTERM of systemd's timeout, whose clock starts a little before its own.
	limit := cmp.Or(property[uint64](s.properties, "TimeoutStopUSec"), property[uint64](s.properties, "TimeoutUSec"))
	overran := s.result == "timeout" && c.micros >= limit-limit/10
	return c.exitKind == exited && !overran
}

// endedUnasked reports whether a unit that was active is known to have ended with no stop asked of systemd.
func (s state) endedUnasked() bool {
	mainExit := property[uint64](s.properties, "ExecMainExitTimestampMonotonic")
	// A stop takes the unit out of the active state before it touches the main process.
	mainWentFirst := mainExit != 0 && mainExit <= property[uint64](s.properties, "ActiveExitTimestampMonotonic") &&
		property[string](s.properties, "ExitType") != "cgroup"
	withoutJob := s.active == "deactivating" && !s.hasJob
	stopRan := slices.ContainsFunc(s.commands("ExecStop"), func(c command) bool { return c.exitKind != 0 })
	putDown := (s.result == "watchdog" || s.result == "oom-kill") && !stopRan
	return !s.remains() && (mainWentFirst || withoutJob || putDown)
}
