package systemd

import (
	"context"
	"fmt"
	"strings"
	"syscall"
	"time"

	sd "github.com/coreos/go-systemd/v22/dbus"

	"smd/internal/services/proc"
)

// state is what systemd says of a unit.
type state struct {
	load, active, sub string
	result            string
	cgroup            string // a directory, or ""
	invocation        string
	dropIns           []string
	pid               int
	exitKind, exit    int32
	hasJob, stale     bool
	// scripted says that the unit is what its commands did, and not a process.
	scripted bool
}

func observe(ctx context.Context, unit string) (state, error) {
	answers := make(chan state, 1)
	err := ask(ctx, func(ctx context.Context, conn *sd.Conn) error {
		props, err := conn.GetAllPropertiesContext(ctx, unit)
		if err == nil {
			select {
			case answers <- readState(props):
			default:
			}
		}
		return err
	})
	if err != nil {
		return state{}, err
	}
	return <-answers, nil
}

func property[T any](props map[string]any, name string) T {
	value, _ := props[name].(T)
	return value
}

func readState(p map[string]any) state {
	s := state{
		load: property[string](p, "LoadState"), active: property[string](p, "ActiveState"), sub: property[string](p, "SubState"),
		result: property[string](p, "Result"), cgroup: proc.CgroupDir(property[string](p, "ControlGroup")),
		invocation: string(property[[]byte](p, "InvocationID")), dropIns: property[[]string](p, "DropInPaths"),
		pid: int(property[uint32](p, "MainPID")), exitKind: property[int32](p, "ExecMainCode"), exit: property[int32](p, "ExecMainStatus"),
		stale: property[bool](p, "NeedDaemonReload"), scripted: property[string](p, "Type") == "oneshot",
	}
	if job := property[[]any](p, "Job"); len(job) > 0 {
		s.hasJob = job[0] != uint32(0)
	}
	return s
}

func (s state) up() bool {
	return s.active == "active" || s.active == "reloading" || s.active == "refreshing"
}

// down reports whether systemd is done with the unit. Processes may be left.
func (s state) down() bool { return (s.active == "inactive" || s.active == "failed") && !s.hasJob }

func (s state) gone() bool { return s.down() && (s.cgroup == "" || !proc.Populated(s.cgroup)) }

func (s state) restarting() bool { return strings.HasPrefix(s.sub, "auto-restart") }

// why says how a unit came to be down.
func (s state) why(unit string) string {
	const exited = 1 // CLD_EXITED
	switch {
	case s.result == "exit-code" && s.exitKind == exited && s.exit != 0:
		return fmt.Sprintf("exited with status %d", s.exit)
	case (s.result == "signal" || s.result == "core-dump") && s.exitKind > exited:
		return "was killed by " + proc.SignalName(syscall.Signal(s.exit))
	case s.result != "" && s.result != "success":
		return fmt.Sprintf("failed with the result %q; see 'journalctl -u %s'", s.result, unit)
	}
	return fmt.Sprintf("ended, or was stopped behind smd's back; see 'journalctl -u %s'", unit)
}

// unusable says why the unit cannot be started at all, if so.
func (s state) unusable(unit string) error {
	switch s.load {
	case "loaded":
		return nil
	case "not-found":
		return fmt.Errorf("systemd has no unit %s", unit)
	}
	return fmt.Errorf("systemd cannot use %s (%s); see 'systemctl status %s'", unit, s.load, unit)
}

// await returns the unit's state once done likes it. If ctx ends first, it returns the last one seen.
func await(ctx context.Context, unit string, done func(state) bool) (last state, err error) {
	changes, stop := watch(unit)
	defer stop()
	// The end of a job, or of a cgroup's last process, need not change the state.
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		s, err := observe(ctx, unit)
		if err != nil {
			return last, err
		}
		if last = s; done(s) {
			return s, nil
		}
		select {
		case <-changes:
		case <-time.After(pause):
		case <-ctx.Done():
			return s, fmt.Errorf("%s is still %s (%s): %w", unit, s.active, s.sub, context.Cause(ctx))
		}
	}
}
