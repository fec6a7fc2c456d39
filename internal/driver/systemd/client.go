package systemd

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"smd/internal/sys/proc"
)

// ending is how a run has ended, in the words of systemd's $SERVICE_RESULT, $EXIT_CODE and $EXIT_STATUS.
type ending struct{ result, code, status string }

func (s state) ending() ending {
	if s.exitKind > exited {
		return ending{s.result, "killed", signalWord(s.exit)}
	}
	return ending{s.result, "exited", strconv.Itoa(int(s.exit))}
}

func signalWord(signal int32) string {
	return strings.TrimPrefix(proc.SignalName(syscall.Signal(signal)), "SIG")
}

const (
	// engineFailed is the status with which docker and podman say that they have failed, and not the container.
	engineFailed = 125
	// bySignal plus a signal's number is the status with which a program says that its child was killed.
	bySignal = 128
	// signalAll is the one KillMode= in which each process gets the stop signal, and a SIGKILL shows as a timeout.
	signalAll = "control-group"
)

// lostItsContainer says how a client has ended in a way that may leave its container running, if it has.
// seen says that systemd's own account is of a run that smd saw.
func (p part) lostItsContainer(seen, direct bool) string {
	endings := p.receipts.endings()
	if seen && p.idle() {
		endings = append(endings, p.ending())
	}
	for _, e := range endings {
		if how := p.abandons(e, direct); how != "" {
			return how
		}
	}
	// A job's script is meant to end by itself, so that tells nothing.
	if seen && p.idle() && !p.oneshot() && p.exitKind == exited && p.endedUnasked() && p.startsBy(command.hidesStatus) {
		return "may have lost its client"
	}
	return ""
}

// A direct client passes its container's status on. Under another program, the same status may be the client's own death.
func (p part) abandons(e ending, direct bool) string {
	asJob := p.startsBy(func(c command) bool { return c.program() == "smd" })
	status, _ := strconv.Atoi(e.status)
	switch signalled := e.code == "killed" || e.code == "dumped"; {
	case signalled && (direct || e.status != signalWord(property[int32](p.properties, "KillSignal"))):
		// A shell dies of the stop signal at every stop, and systemd then waits for the client.
		return "was killed by SIG" + e.status
	case status == engineFailed, !direct && status == bySignal+int(syscall.SIGKILL), asJob && status > bySignal:
		return "exited with status " + e.status
	case direct:
		// Its own status has told all. Under another program, any SIGKILL in the unit may have hit the client.
	case e.result == "timeout":
		return "timed out"
	case e.result == "oom-kill":
		return "ran out of memory"
	case property[string](p.properties, "KillMode") != signalAll:
		return "was stopped without KillMode=" + signalAll
	}
	return ""
}

// loseClient notes that smd is about to kill what may be a part's client. systemd need not show that afterwards.
func (u *Unit) loseClient(name string, r role) {
	u.mu.Lock()
	defer u.mu.Unlock()
	next := maps.Clone(u.record)
	e := next[name]
	e.Role, e.Lost = r, cmp.Or(e.Lost, "was killed")
	next[name] = e
	u.setRecord(next)
}

// runsEarlierClient reports whether the unit file has lost or changed its client since the start of a run that has yet to be stopped.
func (p part) runsEarlierClient(old entry) bool {
	changed := p.launcher() == "" || old.Client != "" && old.Client != p.client()
	return changed && (old.Due || old.Owed) && (p.pid == 0 || p.pid == old.PID)
}

func (s state) client() string {
	var lines [][]string
	for _, c := range s.commands("ExecStart") {
		lines = append(lines, c.words())
	}
	return fmt.Sprintf("%q", lines)
}

func (s state) startsClient() bool {
	return s.startsBy(func(c command) bool { return c.program() == s.launcher() })
}

func (s state) startsBy(match func(command) bool) bool {
	return slices.ContainsFunc(s.commands("ExecStart"), match)
}
