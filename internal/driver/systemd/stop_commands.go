package systemd

import (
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
	properties := append(p.surroundings(),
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
	err := askOnce(ctx, answerWait, func(ctx context.Context, conn *sd.Conn) error {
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

// surroundings returns the settings that say as whom, where and with which variables the unit's commands run.
func (s state) surroundings() []sd.Property {
	var settings []sd.Property
	for _, name := range []string{"User", "Group", "WorkingDirectory", "RootDirectory", "RootImage", "NetworkNamespacePath", "RuntimeDirectoryPreserve"} {
		// systemd shows a directory that may be missing with "!", and takes it with "-".
		value := property[string](s.properties, name)
		if optional, ok := strings.CutPrefix(value, "!"); ok {
			value = "-" + optional
		}
		if value != "" {
			settings = append(settings, setting(name, value))
		}
	}
	for _, name := range []string{"SupplementaryGroups", "Environment", "PassEnvironment"} {
		if values := property[[]string](s.properties, name); len(values) > 0 {
			settings = append(settings, setting(name, values))
		}
	}
	// systemd has removed the runtime directory by now, and sets a variable for each of these.
	for _, name := range []string{"RuntimeDirectory", "StateDirectory", "CacheDirectory", "LogsDirectory", "ConfigurationDirectory"} {
		if dirs := property[[]string](s.properties, name); len(dirs) > 0 {
			settings = append(settings, setting(name, dirs), setting(name+"Mode", property[uint32](s.properties, name+"Mode")))
		}
	}
	for _, name := range []string{"DynamicUser", "NoNewPrivileges"} {
		if property[bool](s.properties, name) {
			settings = append(settings, setting(name, true))
		}
	}
	for _, name := range []string{"CapabilityBoundingSet", "AmbientCapabilities"} {
		if set, known := s.properties[name].(uint64); known {
			settings = append(settings, setting(name, set))
		}
	}
	type file struct {
		Path     string
		Optional bool
	}
	var files []file
	for _, f := range property[[][]any](s.properties, "EnvironmentFiles") {
		// The gate may be closed.
		if path := field[string](f, 0); !strings.HasPrefix(path, permitDir+"/") {
			files = append(files, file{path, field[bool](f, 1)})
		}
	}
	if len(files) > 0 {
		settings = append(settings, setting("EnvironmentFiles", files))
	}
	return settings
}
