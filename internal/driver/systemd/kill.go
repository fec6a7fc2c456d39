package systemd

import (
	"cmp"
	"context"
	"fmt"

	sd "github.com/coreos/go-systemd/v22/dbus"
	"golang.org/x/sys/unix"

	"smd/internal/sys/proc"
)

// Kill implements host.Killer. It ends the parts' processes without waiting for systemd, and then has systemd agree.
//
// systemd skips ExecStop= once the main process has been killed. So the processes of a
// part that lingers are halted at once, and killed only when its stop has begun.
func (u *Unit) Kill(ctx context.Context) error {
	if !running() {
		return nil
	}
	u.end()
	halted := map[string]processes{}
	defer func() {
		for _, rest := range halted {
			rest.kill()
		}
	}()
	strike := func(name string, e entry) {
		switch {
		case e.Cgroup == "" || e.Spared || halted[name] != nil:
		case e.Lingers == "":
			killCgroup(e.Cgroup)
		default:
			halted[name] = signalCgroup(e.Cgroup, unix.SIGSTOP, func(pid int) bool { return !e.Stopping || pid == e.PID })
		}
	}
	needsStop := false
	known := u.remembered()
	// All gates come first, since a killed command is the cue for the next.
	for name, e := range known {
		closeGate(name, e)
	}
	for name, e := range known {
		strike(name, e)
		needsStop = needsStop || e.Spared || e.Lingers != ""
	}
	// A stop command may need the daemon that runs in a session.
	if !needsStop {
		for _, session := range u.sessions() {
			killCgroup(session)
		}
	}
	var stops stopper
	g, err := u.await(ctx, func(g group) bool {
		known := u.remembered()
		for _, p := range g {
			switch e := known[p.name]; {
			case p.gone():
			case e.Lingers == "" && !p.cleansUp(), p.down():
				u.killPart(p.name, e)
				p.kill(ctx)
			case e.Lingers != "":
				strike(p.name, e)
				if !p.up() {
					halted[p.name].kill()
				}
			}
		}
		return stops.advance(ctx, g) && g.gone()
	})
	if err := cmp.Or(err, u.killSessions(ctx, g)); err != nil {
		return err
	}
	if p, owes := g.find(u.owesStop); owes {
		return fmt.Errorf("the stop command of %s has yet to succeed", p.name)
	}
	u.forgetParts(g)
	return nil
}

// cleansUp reports whether only the part's stop commands are still running.
func (p part) cleansUp() bool { return p.pid == 0 && (p.sub == "stop" || p.sub == "stop-post") }

// kill also asks systemd, which knows of a main process outside the cgroup, and of cgroup v1.
func (p part) kill(ctx context.Context) {
	if p.cgroup != "" {
		killCgroup(p.cgroup)
	}
	_ = askOnce(ctx, answerWait, func(ctx context.Context, conn *sd.Conn) error {
		return conn.KillUnitWithTarget(ctx, p.name, sd.All, int32(unix.SIGKILL))
	})
}

// killPart kills a part's processes so that no stop seems to have ended by itself.
func (u *Unit) killPart(name string, e entry) {
	populated := e.Cgroup != "" && proc.Populated(e.Cgroup)
	if e.Spared && (populated || e.PID != 0) {
		u.loseClient(name, e.Role)
	}
	if populated && e.Lingers != "" {
		// Without cgroup.kill they die one by one, and a shell could exit upon the death of its child.
		signalCgroup(e.Cgroup, unix.SIGSTOP, func(int) bool { return true }).close()
	}
	killCgroup(e.Cgroup)
}

// killAll ends a stop that has had its time. It spares nothing.
func (u *Unit) killAll(ctx context.Context) (group, error) {
	for name, e := range u.remembered() {
		u.killPart(name, e)
	}
	var stops stopper
	return u.await(ctx, func(g group) bool {
		for _, p := range g {
			if !p.gone() {
				u.killPart(p.name, u.remembered()[p.name])
				p.kill(ctx)
			}
		}
		return stops.advance(ctx, g) && g.gone()
	})
}
