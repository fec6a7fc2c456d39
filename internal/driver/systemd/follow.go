package systemd

import (
	"context"
	"slices"
	"time"

	sd "github.com/coreos/go-systemd/v22/dbus"

	"smd/internal/driver"
	"smd/internal/driver/host"
	"smd/internal/sys/clock"
	"smd/internal/text/say"
)

const (
	// connectionPause keeps a busy socket from having its connections surveyed without a break.
	connectionPause = 100 * time.Millisecond
	// jobPause is the time between looks at a job, whose end need not change any state.
	jobPause = 100 * time.Millisecond
)

// follower watches a service that is meant to run.
type follower struct {
	unit *Unit
	// sound holds each part as it was when last seen to be as it should.
	sound map[string]state
	// lingers is what the guard was last told of that.
	lingers string
	// restartBegan is set while someone has systemd restart a part.
	restartBegan time.Time
}

// follow reports the service's end, for as long as it is meant to run. started is the group after its start, if that is known.
func (u *Unit) follow(started group) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.closed || u.unwatch != nil {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	u.unwatch = cancel
	f := &follower{unit: u, sound: map[string]state{}}
	for _, p := range started {
		if p.watched() && p.sound() {
			f.sound[p.name] = p.state
		}
	}
	go f.run(ctx)
}

func (f *follower) run(ctx context.Context) {
	u := f.unit
	w := watch(u.name)
	defer w.stop()
	for {
		var again <-chan time.Time
		// This waits out a systemd that is silent: that is no failure of the unit.
		if g, err := u.look(ctx); err != nil {
			// No further change may come to make up for the one that this look has missed.
			again = time.After(time.Second)
		} else {
			w.cover(g)
			ended, busy := f.see(ctx, g)
			if ended {
				return
			}
			g.restoreDropIns(u.name)
			if busy {
				again = time.After(jobPause)
			}
		}
		select {
		case <-w.changes:
		case <-again:
		case <-ctx.Done():
			return
		}
	}
}

// see tells the guard what a survey shows. busy says that the outcome is still open.
func (f *follower) see(ctx context.Context, g group) (ended, busy bool) {
	u := f.unit
	if found := u.withFinding(driver.Result{}); found.Lingers != f.lingers {
		f.lingers = found.Lingers
		u.host.Inspected(found)
	}
	v := f.judge(ctx, g)
	if v.restarted && f.restartBegan.IsZero() {
		f.restartBegan = time.Now()
		u.host.Told(driver.Result{Restarting: true})
	}
	limit := host.Timeout(&u.service, driver.Stop) + host.Timeout(&u.service, driver.Start)
	if v.open && !f.restartBegan.IsZero() && time.Since(f.restartBegan) > limit {
		v.trouble = "was restarted through systemd, and was not back within " + say.Duration(limit)
	}
	if v.trouble != "" {
		r := u.withFinding(u.failed(ctx, g, v.trouble))
		r.CleanExit = g[0].exitedCleanly()
		u.host.Ended(r)
		return true, false
	}
	if !v.open && !f.restartBegan.IsZero() {
		f.restartBegan = time.Time{}
		u.host.Told(driver.Result{PID: g[0].pid})
	}
	if slices.ContainsFunc(g, func(p part) bool { return p.accepts }) {
		clock.Sleep(ctx, connectionPause)
	}
	return false, v.open
}

// verdict is what a survey shows of a running service.
type verdict struct {
	// trouble says how it has failed, if it has.
	trouble string
	// restarted says that a part is being restarted, or has been since the last look. open says that a part's fate is still to be seen.
	restarted, open bool
}

func (p part) watched() bool { return p.staysUp() || p.role == roleServed }

func (p part) sound() bool { return p.up() || p.role == roleServed && !p.failed() }

// judge holds nothing against a part that was never sound, so that an upgrade of smd restarts nothing.
func (f *follower) judge(ctx context.Context, g group) (v verdict) {
	// A replica always starts as a standby, so a restart would change its role.
	mayRestart := !f.unit.service.Promotable()
	for _, p := range g {
		before, wasSound := f.sound[p.name]
		bySystemd := p.restarting() || wasSound && p.restarts > before.restarts
		switch {
		case !p.watched():
		case p.sound():
			if wasSound && p.role != roleServed && p.invocation != before.invocation {
				if bySystemd || !mayRestart {
					return verdict{trouble: p.about("was restarted behind smd's back")}
				}
				v.restarted = true
			}
			f.sound[p.name] = p.state
		case !wasSound && p.role != roleNamed:
		case p.hasJob && mayRestart && !bySystemd:
			kind := jobType(ctx, p.job)
			if kind == "stop" {
				return verdict{trouble: p.about(p.why(p.name))}
			}
			v.restarted = v.restarted || kind != ""
			v.open = true
		case !p.hasJob && p.active == "deactivating" && p.result == "success" && f.unit.service.Restart.CleanExitOK:
			// Only its end tells whether this is a clean exit.
			v.open = true
		default:
			return verdict{trouble: p.about(p.why(p.name))}
		}
	}
	// The parts of a target go down one after another, and their turn shows as a job.
	v.open = v.open || !f.restartBegan.IsZero() && slices.ContainsFunc(g, func(p part) bool { return p.staysUp() && p.hasJob })
	return v
}

// jobType is empty if the job is over, or if systemd does not say.
func jobType(ctx context.Context, id uint32) string {
	found := make(chan string, 1)
	_ = askOnce(ctx, answerWait, func(ctx context.Context, conn *sd.Conn) error {
		jobs, err := conn.ListJobsContext(ctx)
		if i := slices.IndexFunc(jobs, func(job sd.JobStatus) bool { return job.Id == id }); i >= 0 {
			found <- jobs[i].JobType
		}
		return err
	})
	select {
	case kind := <-found:
		return kind
	default:
		return ""
	}
}
