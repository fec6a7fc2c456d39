package systemd

import (
	"context"
	"errors"
	"fmt"
	"os"

	sd "github.com/coreos/go-systemd/v22/dbus"

	"smd/internal/driver"
	"smd/internal/driver/host"
)

func (u *Unit) start(ctx context.Context, call host.Call) driver.Result {
	if !running() {
		return hopeless(errNoSystemd)
	}
	g, err := u.lookAndClaim(ctx)
	switch {
	case errors.Is(err, os.ErrPermission):
		return hopeless(fmt.Errorf("only root can run units: %w", err))
	case err != nil:
		return host.Unsure(err.Error())
	case g[0].unusable(u.name) != nil:
		return hopeless(g[0].unusable(u.name))
	case g.gone() && g.unstoppable() != nil:
		return hopeless(g.unstoppable())
	}
	if why := u.remembered().lingers(g); why != "" && call.TrustsKill && !hasPermit(u.name) {
		r := host.Unsure(why)
		r.Withheld = true
		if g.gone() {
			r.Presence = driver.Absent
		}
		return r
	}
	err = u.launch(ctx, call, g)
	if err == nil {
		g, err = u.await(ctx, group.startIsOver)
	}
	if _, silent := errors.AsType[noAnswerError](err); silent {
		return host.Unsure(err.Error())
	}
	if err != nil {
		return host.Failed(driver.Unknown, err.Error())
	}
	if p, found := g.find(func(p part) bool { return p.staysUp() && (p.failed() || p.restarting()) }); found {
		return u.failed(ctx, g, p.about(p.why(p.name)))
	}
	if !g[0].up() {
		return u.failed(ctx, g, fmt.Sprintf("%s is not active after its start; see 'systemctl status %[1]s'", u.name))
	}
	u.follow(g)
	return driver.Result{Presence: driver.Running, Health: driver.Healthy, PID: g[0].pid}
}

// lookAndClaim returns the group as it is with smd's drop-ins in effect.
func (u *Unit) lookAndClaim(ctx context.Context) (group, error) {
	g, err := u.look(ctx)
	if err != nil || g[0].unusable(u.name) != nil {
		return g, err
	}
	reloaded, err := claim(ctx, u.service, g)
	if err != nil {
		u.host.Log.Note("smd: " + err.Error())
	}
	// Configure may have had them read since the look.
	if reloaded || g.lacksDropIn(u.name) {
		return u.look(ctx)
	}
	return g, nil
}

func hopeless(err error) driver.Result {
	return driver.Result{Presence: driver.Absent, Health: driver.Failed, Reason: err.Error(), Hopeless: true}
}

func (g group) startIsOver() bool {
	_, busy := g.find(func(p part) bool { return p.staysUp() && (!p.up() || p.hasJob) && !p.down() })
	_, restarting := g.find(func(p part) bool { return p.staysUp() && p.restarting() })
	return !busy || restarting || g[0].down()
}

// launch queues the start. If the deadline comes before systemd runs it, the
// kill has revoked the permits, and the drop-ins' condition keeps the parts down.
func (u *Unit) launch(ctx context.Context, call host.Call, g group) error {
	u.mu.Lock()
	if u.closed {
		u.mu.Unlock()
		return context.Cause(ctx)
	}
	if u.permits == nil {
		u.permits = map[string]bool{}
	}
	u.setRecord(u.record.after(g, true))
	for _, p := range g {
		if p.role != roleConnection {
			u.permits[p.name] = true
			permit(p.name, p.cgroup)
		}
	}
	u.mu.Unlock()
	return ask(ctx, func(ctx context.Context, conn *sd.Conn) error {
		for _, p := range g {
			if p.failed() && p.role != roleJob {
				_ = conn.ResetFailedUnitContext(ctx, p.name) // also its count of starts
			}
		}
		for _, p := range g {
			if p.role != roleNamed && (p.role != roleWanted || g.starts(p.id)) {
				continue
			}
			if err := call.Allowed(); err != nil {
				return refusedError{err}
			}
			if _, err := conn.StartUnitContext(ctx, p.name, "replace", nil); err != nil {
				return err
			}
		}
		return nil
	})
}

// failed sees to it that systemd does not start the service again by itself.
func (u *Unit) failed(ctx context.Context, g group, reason string) driver.Result {
	u.mu.Lock()
	if !u.closed {
		u.withdrawPermits()
	}
	lingers := u.lingers != ""
	u.mu.Unlock()
	// A service that lingers needs its stop even if no process is left.
	if g.gone() && !lingers && len(u.sessions()) == 0 && u.staysGone(ctx) {
		return host.Failed(driver.Absent, reason)
	}
	for _, p := range g {
		if p.restarting() {
			_ = queueStop(ctx, p.name, inOrder)
		}
	}
	return host.Failed(driver.Running, reason)
}

// staysGone looks once more. A survey from before the permits were revoked proves nothing, since anyone could start a part until then.
func (u *Unit) staysGone(ctx context.Context) bool {
	g, err := u.look(ctx)
	return err == nil && g.gone() && u.remembered().lingers(g) == ""
}
