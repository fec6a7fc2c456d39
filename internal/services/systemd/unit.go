// Package systemd runs a systemd unit as a service, over D-Bus.
package systemd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"syscall"

	sd "github.com/coreos/go-systemd/v22/dbus"

	"smd/internal/config"
	"smd/internal/services/driver"
	"smd/internal/services/host"
	"smd/internal/services/proc"
)

// Unit is one life of a unit.
type Unit struct {
	host    host.Host
	service config.Service
	name    string

	mu       sync.Mutex
	unwatch  context.CancelFunc
	cgroup   string
	scripted bool // it was up, and only its stop command can undo that
	closed   bool
}

// New returns a unit that has not been looked at.
func New(h host.Host, s config.Service) *Unit {
	return &Unit{host: h, service: s, name: s.Systemd.Unit}
}

// running reports whether systemd manages this machine.
func running() bool {
	_, err := os.Stat("/run/systemd/system")
	return err == nil
}

var errNoSystemd = errors.New("systemd is not running on this node")

// Preflight checks that systemd has the unit. Only root can ask it.
func Preflight(s config.Service) error {
	if !running() {
		return errNoSystemd
	}
	ctx, cancel := context.WithTimeout(context.Background(), host.KillWait)
	defer cancel()
	now, err := observe(ctx, s.Systemd.Unit)
	if err != nil {
		return err
	}
	return now.unusable(s.Systemd.Unit)
}

// Do implements host.Instance.
func (u *Unit) Do(ctx context.Context, call host.Call) driver.Result {
	switch {
	case call.Action == driver.Start:
		return u.start(ctx, call)
	case !running():
		return host.Healthy(driver.Absent)
	case call.Action == driver.Stop:
		return u.stop(ctx)
	}
	switch s, err := observe(ctx, u.name); {
	case err != nil:
		return host.Unsure(err.Error())
	case s.gone():
		return host.Healthy(driver.Absent)
	case s.active == "active":
		return driver.Result{Presence: driver.Running, Health: driver.Healthy, PID: s.pid}
	default:
		return host.Unsure(fmt.Sprintf("%s is %s", u.name, s.active))
	}
}

func (u *Unit) start(ctx context.Context, call host.Call) driver.Result {
	if !running() {
		return hopeless(errNoSystemd)
	}
	s, err := observe(ctx, u.name)
	switch {
	case errors.Is(err, os.ErrPermission):
		return hopeless(fmt.Errorf("only root can run units: %w", err))
	case err != nil:
		return host.Unsure(err.Error())
	case s.unusable(u.name) != nil:
		return hopeless(s.unusable(u.name))
	}
	if err := claim(ctx, u.service, s); err != nil {
		u.host.Log.Note("smd: " + err.Error())
	}
	if err = u.launch(ctx, call, s); err == nil {
		s, err = await(ctx, u.name, func(s state) bool {
			u.note(s)
			return s.up() && !s.hasJob || s.down() || s.restarting()
		})
	}
	switch _, silent := errors.AsType[silence](err); {
	case silent:
		return host.Unsure(err.Error())
	case err != nil:
		return host.Failed(driver.Unknown, err.Error())
	case !s.up():
		if s.result == "success" {
			return u.failed(ctx, s, fmt.Sprintf("%s is not active after its start; see 'systemctl status %s'", u.name, u.name))
		}
		return u.failed(ctx, s, s.why(u.name))
	}
	u.follow(s.invocation)
	return driver.Result{Presence: driver.Running, Health: driver.Healthy, PID: s.pid}
}

func hopeless(err error) driver.Result {
	return driver.Result{Presence: driver.Absent, Health: driver.Failed, Reason: err.Error(), Hopeless: true}
}

// launch queues the start. If the deadline comes before systemd gets to it, the permit is gone.
func (u *Unit) launch(ctx context.Context, call host.Call, s state) error {
	u.mu.Lock()
	if u.closed {
		u.mu.Unlock()
		return context.Cause(ctx)
	}
	permit(u.name, "")
	u.mu.Unlock()
	return ask(ctx, func(ctx context.Context, conn *sd.Conn) error {
		if s.active == "failed" {
			_ = conn.ResetFailedUnitContext(ctx, u.name) // also its count of starts
		}
		if err := call.Allowed(); err != nil {
			return refusal{err}
		}
		_, err := conn.StartUnitContext(ctx, u.name, "replace", nil)
		return err
	})
}

// note remembers what a kill needs if systemd does not answer then.
func (u *Unit) note(s state) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.scripted = u.scripted || s.scripted && s.up()
	if s.cgroup != "" && s.cgroup != u.cgroup {
		if u.cgroup = s.cgroup; !u.closed {
			permit(u.name, s.cgroup)
		}
	}
}

// follow reports the unit's end, for as long as it is meant to run.
func (u *Unit) follow(invocation string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.closed || u.unwatch != nil {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	u.unwatch = cancel
	go func() {
		changes, stop := watch(u.name)
		defer stop()
		for {
			// This waits out a systemd that is silent: that is no failure of the unit.
			switch s, err := observe(ctx, u.name); {
			case err != nil:
			case !s.up():
				u.host.Ended(u.failed(ctx, s, s.why(u.name)))
				return
			case invocation != "" && s.invocation != invocation:
				u.host.Ended(host.Failed(driver.Running, "was restarted behind smd's back"))
				return
			}
			select {
			case <-changes:
			case <-ctx.Done():
				return
			}
		}
	}()
}

// failed sees to it that systemd does not start the unit again by itself.
func (u *Unit) failed(ctx context.Context, s state, reason string) driver.Result {
	u.mu.Lock()
	if !u.closed {
		revoke(u.name)
	}
	u.mu.Unlock()
	if s.gone() {
		return host.Failed(driver.Absent, reason)
	}
	if s.restarting() {
		_ = queueStop(ctx, u.name, s)
	}
	return host.Failed(driver.Running, reason)
}

func queueStop(ctx context.Context, unit string, s state) error {
	// At shutdown systemd has queued a stop already, which waits for smd's own end.
	mode := "replace"
	if s.up() && (s.hasJob || guardIsToStop(ctx)) {
		mode = "ignore-dependencies"
	}
	return ask(ctx, func(ctx context.Context, conn *sd.Conn) error {
		_, err := conn.StopUnitContext(ctx, unit, mode, nil)
		return err
	})
}

// guardIsToStop reports a job on the guard's own unit, as 'systemctl stop smd smd-guard'
// queues. A unit's stop is ordered after that job, which waits for the handover.
func guardIsToStop(ctx context.Context) bool {
	guard := os.Getenv(host.GuardUnitVar)
	if guard == "" {
		return false
	}
	s, err := observe(ctx, guard)
	return err == nil && s.hasJob
}

func (u *Unit) stop(ctx context.Context) driver.Result {
	u.end()
	s, err := observe(ctx, u.name)
	if u.note(s); err == nil && !s.down() {
		if err = queueStop(ctx, u.name, s); err == nil {
			s, err = await(ctx, u.name, func(s state) bool { return !s.hasJob && s.active != "deactivating" })
		}
	}
	r := host.Healthy(driver.Absent)
	switch {
	case err == nil && s.up():
		return host.Failed(driver.Running, fmt.Sprintf("%s is still active after its stop; see 'systemctl status %s'", u.name, u.name))
	case err != nil || !s.gone():
		kill, cancel := host.AfterTimeout(ctx)
		defer cancel()
		if r.Reason = "killed what its stop had left"; err != nil {
			r.Reason = "killed, since " + err.Error()
		}
		if s, err = u.kill(kill, true); err != nil {
			return host.Failed(driver.Unknown, err.Error())
		}
	}
	if u.isScripted() && s.active == "failed" {
		return host.Failed(driver.Unknown, fmt.Sprintf("its stop command failed; undo its work by hand, then run 'systemctl reset-failed %s'", u.name))
	}
	return r
}

func (u *Unit) isScripted() bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.scripted
}

// end takes back the unit's leave to run.
func (u *Unit) end() {
	u.mu.Lock()
	defer u.mu.Unlock()
	if !u.closed {
		u.cgroup = cmp.Or(u.cgroup, permitted(u.name))
		revoke(u.name)
	}
	if u.closed = true; u.unwatch != nil {
		u.unwatch()
	}
}

// Kill implements host.Killer.
func (u *Unit) Kill(ctx context.Context) error {
	if !running() {
		return nil
	}
	u.end()
	_, err := u.kill(ctx, false)
	return err
}

// kill ends the unit's processes without waiting for systemd, and then has
// systemd agree. The unit's stop commands are spared unless all is true.
func (u *Unit) kill(ctx context.Context, all bool) (state, error) {
	u.mu.Lock()
	cgroup := u.cgroup
	u.mu.Unlock()
	if cgroup != "" && (all || !u.isScripted()) {
		proc.KillCgroup(cgroup)
	}
	queued := false
	return await(ctx, u.name, func(s state) bool {
		if s.gone() {
			return true
		}
		if all || s.pid != 0 || (s.sub != "stop" && s.sub != "stop-post") {
			if s.cgroup != "" {
				proc.KillCgroup(s.cgroup)
			}
			_ = askOnce(ctx, answerWait, func(ctx context.Context, conn *sd.Conn) error {
				return conn.KillUnitWithTarget(ctx, u.name, sd.All, int32(syscall.SIGKILL))
			})
		}
		if !queued && !s.down() {
			queued = queueStop(ctx, u.name, s) == nil
		}
		return false
	})
}

// Close implements host.Instance.
func (u *Unit) Close() {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.closed = true; u.unwatch != nil {
		u.unwatch()
	}
}

// Save implements host.Instance.
func (u *Unit) Save() (host.Saved, bool) { return host.Saved{Started: u.isScripted()}, true }

// Resume implements host.Instance.
func (u *Unit) Resume(saved host.Saved) {
	u.scripted, u.cgroup = saved.Started, permitted(u.name)
	if saved.Up {
		permit(u.name, u.cgroup)
		u.follow("")
	}
}
