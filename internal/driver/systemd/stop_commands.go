package systemd

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"syscall"
	"time"

	sd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"

	"smd/internal/driver/host"
	"smd/internal/sys/clock"
	"smd/internal/sys/proc"
)

// runStopCommand runs a stop command of a part that is down. systemd has no
// call for that, so it runs as a unit of its own, with the part's user and environment.
// Unless it must succeed, it may fail, or lack its environment file as the part's start did. It may never be killed.
func runStopCommand(ctx context.Context, p part, c command, mustSucceed bool) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	name := "smd-stop-" + strings.ToLower(rand.Text()[:12]) + ".service"
	properties, tidy, err := cmp.Or(c.in, p.surroundings()).settings(name)
	defer tidy()
	if err != nil {
		return fmt.Errorf("cannot be run: %w", err)
	}
	properties = append(properties,
		sd.PropDescription("smd stops "+p.name),
		sd.PropType("oneshot"),
		execStart(c),
		setting("RemainAfterExit", true),
		// It must also run during a shutdown.
		setting("DefaultDependencies", false),
	)
	if deadline, bounded := ctx.Deadline(); bounded {
		properties = append(properties, setting("TimeoutStartUSec", uint64(max(time.Until(deadline).Microseconds(), 1))))
	}
	err = askOnce(ctx, answerWait, func(ctx context.Context, conn *sd.Conn) error {
		_, err := conn.StartTransientUnitContext(ctx, name, "fail", properties, nil)
		return err
	})
	defer discard(ctx, name)
	if err != nil {
		return fmt.Errorf("cannot be run: %w", err)
	}
	s, err := awaitJob(ctx, name)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil:
		return fmt.Errorf("has an unknown outcome: %w", err)
	}
	ran := s.commands("ExecStart")
	if len(ran) != 1 {
		return errors.New("has an unknown outcome")
	}
	switch outcome := ran[0]; {
	case s.succeeded(outcome), !mustSucceed && (s.exitedByItself(outcome) || s.result == "resources"):
		return nil
	case outcome.exitKind > exited:
		return errors.New("was killed by " + proc.SignalName(syscall.Signal(outcome.exit)))
	case s.failed():
		return errors.New(s.why(name))
	case outcome.exitKind == exited:
		return fmt.Errorf("could not be run (status %d); see 'journalctl -u %s'", outcome.exit, name)
	}
	return errors.New("has an unknown outcome")
}

// awaitJob returns a unit's state once it has no job.
func awaitJob(ctx context.Context, unit string) (state, error) {
	w := watch(unit)
	defer w.stop()
	for {
		s, err := observe(ctx, unit)
		if err != nil || !s.hasJob {
			return s, err
		}
		if !clock.SleepOrWake(ctx, retryPause, w.changes) {
			return s, context.Cause(ctx)
		}
	}
}

// discard ends a transient unit, and lets systemd forget it.
func discard(ctx context.Context, unit string) {
	ctx, cancel := host.KillContext(ctx)
	defer cancel()
	if s, err := observe(ctx, unit); err == nil && !s.down() {
		part{name: unit, state: s}.kill(ctx)
		_ = queueStop(ctx, unit, inOrder)
		_, _ = awaitJob(ctx, unit)
	}
	_ = askOnce(ctx, answerWait, func(ctx context.Context, conn *sd.Conn) error { return conn.ResetFailedUnitContext(ctx, unit) })
}

func setting[T any](name string, value T) sd.Property {
	return sd.Property{Name: name, Value: dbus.MakeVariant(value)}
}

// execStart uses the form with flags only where it must, since systemd has that from version 243.
func execStart(c command) sd.Property {
	type line[Flags any] struct {
		Path  string
		Args  []string
		Flags Flags
	}
	if len(c.flags) > 0 {
		return setting("ExecStartEx", []line[[]string]{{c.path, c.args, c.flags}})
	}
	return setting("ExecStart", []line[bool]{{c.path, c.args, c.mayFail}})
}
