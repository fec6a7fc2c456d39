package systemd

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"

	sd "github.com/coreos/go-systemd/v22/dbus"

	"smd/internal/driver"
	"smd/internal/driver/host"
)

// The modes of a stop job.
const (
	inOrder = "replace"
	atOnce  = "ignore-dependencies"
)

func queueStop(ctx context.Context, unit, mode string) error {
	return ask(ctx, func(ctx context.Context, conn *sd.Conn) error {
		_, err := conn.StopUnitContext(ctx, unit, mode, nil)
		return err
	})
}

// stopMode chooses atOnce if systemd has queued stops that wait for smd's own end, as at a shutdown.
func stopMode(ctx context.Context, g group) string {
	up := slices.DeleteFunc(slices.Clone(g), func(p part) bool { return !p.up() })
	if len(up) > 0 && (up[0].hasJob || guardIsToStop(ctx)) {
		return atOnce
	}
	return inOrder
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

// stopper asks systemd once for the stop of each part.
type stopper struct {
	mode  string
	asked map[string]bool
	// err is systemd's first refusal.
	err error
}

// advance queues the stops whose turn has come, and reports whether systemd is done with all.
func (s *stopper) advance(ctx context.Context, g group) (over bool) {
	if s.asked == nil {
		s.asked = map[string]bool{}
		s.mode = stopMode(ctx, g)
	}
	g.reopenGates()
	busy := slices.DeleteFunc(slices.Clone(g), func(p part) bool {
		return p.down() || s.asked[p.name] && !p.hasJob && p.active != "deactivating"
	})
	for _, p := range busy {
		// systemd keeps no order among jobs that ignore dependencies, so the parts take turns here.
		waits := s.mode == atOnce && slices.ContainsFunc(busy, func(q part) bool { return slices.Contains(q.list("After"), p.id) })
		if s.asked[p.name] || waits {
			continue
		}
		s.asked[p.name] = true
		// A part can be gone by now, as a connection is once it ends.
		if err := queueStop(ctx, p.name, s.mode); err != nil && s.err == nil && p.role == roleNamed {
			s.err = err
		}
	}
	return len(busy) == 0
}

func (u *Unit) stop(ctx context.Context) driver.Result {
	u.end()
	var stops stopper
	g, err := u.await(ctx, func(g group) bool { return stops.advance(ctx, g) || stops.err != nil })
	if err == nil {
		err = stops.err
	}
	r := host.Healthy(driver.Absent)
	switch p, up := g.find(part.up); {
	case err == nil && up:
		return host.Failed(driver.Running, fmt.Sprintf("%s is still active after its stop; see 'systemctl status %[1]s'", p.name))
	case err != nil || !g.gone():
		kill, cancel := host.KillContext(ctx)
		defer cancel()
		r.Reason = "killed what its stop had left"
		if err != nil {
			r.Reason = "killed, since " + err.Error()
		}
		g, err = u.killAll(kill)
		if err != nil {
			return host.Failed(driver.Unknown, err.Error())
		}
	}
	if err := u.killSessions(ctx, g); err != nil {
		return host.Failed(driver.Unknown, err.Error())
	}
	for _, p := range g {
		if u.lacksUnitFile(p) {
			return host.Failed(driver.Unknown, fmt.Sprintf("%s was masked or removed while it ran, so its stop command has not run; "+
				"put its unit file back, and run 'systemctl daemon-reload'", p.name))
		}
		if err := u.finishStop(ctx, p); err != nil {
			return host.Failed(driver.Unknown, fmt.Sprintf("%v; %s", err, p.remedy()))
		}
	}
	u.forgetParts(g)
	return r
}

// lostWork says that a part's client has ended before its container, if it has.
func (u *Unit) lostWork(p part) error {
	if how := u.remembered()[p.name].Lost; how != "" {
		return fmt.Errorf("%s %s before it had ended what it runs through %s", p.name, how, cmp.Or(p.launcher(), "another program"))
	}
	return nil
}

func (u *Unit) lacksUnitFile(p part) bool {
	return u.remembered()[p.name].Orphaned && p.load != "loaded"
}

// finishStop runs the stop commands of a lingering part that are not known to have succeeded.
//
// If the part had ended by itself or was never active they may fail, as many do when there is nothing to stop.
func (u *Unit) finishStop(ctx context.Context, p part) error {
	if err := u.lostWork(p); err != nil {
		return err
	}
	known := u.remembered()[p.name]
	if known.Detached && u.owesStop(p) {
		return p.lacksStopCommand()
	}
	commands := p.unfinished(known)
	crashed := p.failed() && p.lingers() != "" && len(commands) > 0
	if !u.owesStop(p) && !crashed {
		return nil
	}
	// These come first, since the new ones may fail for want of anything to stop.
	for _, c := range restoreCommands(known.Replaced) {
		if err := runStopCommand(ctx, p, c, false); err != nil {
			return fmt.Errorf("the earlier stop command of %s %w", p.name, err)
		}
	}
	owed := known.Owed
	if known.Orphaned && p.lingers() == "" {
		// The operator may have taken them out because they fail once the daemon is gone.
		commands = restoreCommands(known.Commands)
		owed = false
	}
	for _, c := range commands {
		if err := runStopCommand(ctx, p, c, owed); err != nil {
			return fmt.Errorf("the stop command of %s %w", p.name, err)
		}
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	rest := maps.Clone(u.record)
	delete(rest, p.name)
	u.setRecord(rest)
	dropReceipts(p.name)
	return nil
}

// forgetParts drops the record and any permit that an earlier guard gave, once nothing is left.
func (u *Unit) forgetParts(g group) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.setRecord(record{})
	for _, p := range g {
		revoke(p.name)
		dropReceipts(p.name)
	}
	go finishGivingBack(u.name)
}

// end revokes the service's permits, and stops watching it.
func (u *Unit) end() {
	known := u.remembered()
	u.mu.Lock()
	defer u.mu.Unlock()
	if !u.closed {
		u.withdrawPermits()
		revoke(u.name)
		// These may have been permitted by a guard that has died.
		for name := range known {
			revoke(name)
		}
	}
	u.closed = true
	if u.unwatch != nil {
		u.unwatch()
	}
}
