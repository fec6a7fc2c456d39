package systemd

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"syscall"

	sd "github.com/coreos/go-systemd/v22/dbus"

	"smd/internal/sys/proc"
)

// state is what systemd says of a unit.
type state struct {
	// id is the unit's own name, where it was asked for by an alias.
	id                string
	load, active, sub string
	result            string
	cgroup            string // a directory, or ""
	invocation        string
	dropIns           []string
	pid               int
	exitKind, exit    int32
	// job is the ID of its job, if hasJob.
	job           uint32
	hasJob, stale bool
	// restarts counts those that systemd has made by itself.
	restarts uint32
	// accepts marks a socket that starts a service for each connection.
	accepts bool
	// properties holds all that systemd has said.
	properties map[string]any
}

// exited is CLD_EXITED. The kinds above it are deaths by a signal.
const exited = 1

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
		id:         property[string](p, "Id"),
		load:       property[string](p, "LoadState"),
		active:     property[string](p, "ActiveState"),
		sub:        property[string](p, "SubState"),
		result:     property[string](p, "Result"),
		cgroup:     proc.CgroupDir(property[string](p, "ControlGroup")),
		invocation: string(property[[]byte](p, "InvocationID")),
		dropIns:    property[[]string](p, "DropInPaths"),
		pid:        int(property[uint32](p, "MainPID")),
		exitKind:   property[int32](p, "ExecMainCode"),
		exit:       property[int32](p, "ExecMainStatus"),
		stale:      property[bool](p, "NeedDaemonReload"),
		restarts:   property[uint32](p, "NRestarts"),
		accepts:    property[bool](p, "Accept"),
		properties: p,
	}
	if job := property[[]any](p, "Job"); len(job) > 0 {
		s.job = field[uint32](job, 0)
		s.hasJob = s.job != 0
	}
	return s
}

// list joins properties that are lists of names, in a fixed order.
func (s state) list(properties ...string) []string {
	var names []string
	for _, name := range properties {
		names = append(names, property[[]string](s.properties, name)...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// is reports whether the unit is of one of the given types, such as ".mount".
func (s state) is(types ...string) bool { return slices.Contains(types, path.Ext(s.id)) }

// remains reports whether the unit is active without any process.
func (s state) remains() bool { return property[bool](s.properties, "RemainAfterExit") }

func (s state) oneshot() bool { return property[string](s.properties, "Type") == "oneshot" }

// endsByItself reports whether the unit does a piece of work, and is then inactive.
func (s state) endsByItself() bool { return s.oneshot() && !s.remains() }

func (s state) enabled() bool {
	return strings.HasPrefix(property[string](s.properties, "UnitFileState"), "enabled")
}

func (s state) failed() bool { return s.active == "failed" }

func (s state) up() bool {
	return s.active == "active" || s.active == "reloading" || s.active == "refreshing"
}

// idle reports whether no run of the unit is under way. One may be queued.
func (s state) idle() bool { return s.active == "inactive" || s.active == "failed" }

// down reports whether systemd is done with the unit. Processes may be left.
func (s state) down() bool { return s.idle() && !s.hasJob }

func (s state) gone() bool { return s.down() && (s.cgroup == "" || !proc.Populated(s.cgroup)) }

func (s state) restarting() bool { return strings.HasPrefix(s.sub, "auto-restart") }

// exitedCleanly reports whether systemd takes the unit's end for a success. It forgets the status of such a unit at once.
func (s state) exitedCleanly() bool { return s.down() && !s.failed() }

// why says how a unit came to be down.
func (s state) why(unit string) string {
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
