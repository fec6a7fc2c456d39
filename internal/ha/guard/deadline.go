package guard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"smd/internal/clock"
	"smd/internal/ha"
	"smd/internal/ha/guard/wire"
	"smd/internal/services/driver"
	"smd/internal/services/host"
)

// deadlineTimer counts on CLOCK_BOOTTIME, which Go's own timers do not: they stand still in a suspend.
type deadlineTimer struct {
	fd   int
	file *os.File
}

func newDeadlineTimer() (*deadlineTimer, error) {
	fd, err := unix.TimerfdCreate(unix.CLOCK_BOOTTIME, unix.TFD_CLOEXEC|unix.TFD_NONBLOCK)
	if err != nil {
		return nil, fmt.Errorf("cannot make the deadline's timer: %w", err)
	}
	return &deadlineTimer{fd: fd, file: os.NewFile(uintptr(fd), "deadline")}, nil
}

func (t *deadlineTimer) set(at clock.Instant) {
	spec := unix.ItimerSpec{Value: unix.NsecToTimespec(max(int64(at), 1))}
	if err := unix.TimerfdSettime(t.fd, unix.TFD_TIMER_ABSTIME, &spec, nil); err != nil {
		panic("cannot set the deadline: " + err.Error()) // a guard without one must not live on
	}
}

func (g *guard) enforceDeadlines() {
	var ticks [8]byte
	for {
		if _, err := g.timer.file.Read(ticks[:]); err != nil {
			panic("cannot wait for the deadline: " + err.Error())
		}
		g.mu.Lock()
		g.expire()
		g.mu.Unlock()
	}
}

// expire enforces the deadline if it has come, and returns the time that it judged by.
func (g *guard) expire() clock.Instant {
	now := clock.Now()
	if domains, lapsed := g.authority.Expire(now); lapsed {
		session := g.authority.Grant.Session
		g.daemon.send(wire.Event{Kind: wire.Lapsed, Session: session})
		finish := g.evict(func(*unit) bool { return true }, ha.ErrLapsed)
		g.killTasks(session)
		go finish()
		if len(domains) > 0 {
			g.log.Warn("the lease has lapsed, so the guard ends what ran under it", "domains", domains)
		}
	}
	return now
}

func (g *guard) disarm(from caller, domain string, epoch uint64) {
	g.authority.Close(domain, epoch)
	finish := g.evict(func(u *unit) bool {
		return u.spec.Service.Domain == domain && u.spec.Epoch <= epoch
	}, fmt.Errorf("epoch %d of domain %s is closed", epoch, domain))
	go func() { from.reply(wire.Event{Result: finish()}) }()
}

// evict kills the chosen units among those that run under an epoch. Calling
// finish, without the lock, waits for that and then undoes the agents.
//
// A unit has its epoch from before its driver is called. So a start either is
// seen here, or finds the epoch closed.
func (g *guard) evict(chosen func(*unit) bool, cause error) (finish func() driver.Result) {
	var kills, agents []*action
	for _, u := range g.latestFirst(func(u *unit) bool { return u.spec.Epoch != 0 && chosen(u) }) {
		u.evicted = true
		u.cut(cause, driver.Start, driver.Promote, driver.Probe)
		undo := u.undo()
		if killer, ok := u.instance.(host.Killer); ok {
			undo.after = g.kill(u.spec.Service.Name, killer)
			g.enqueue(undo)
			kills = append(kills, undo)
		} else {
			agents = append(agents, undo)
		}
	}
	g.evictions++
	return func() driver.Result {
		defer func() {
			g.mu.Lock()
			defer g.mu.Unlock()
			g.evictions--
		}()
		// A process must be dead before its file system can be unmounted.
		for _, a := range kills {
			<-a.done
		}
		for _, a := range agents {
			if g.await(a); a.kind == driver.Demote && !a.result.OK() {
				a.result = g.await(&action{unit: a.unit, kind: driver.Stop, want: a.want, own: true, done: make(chan struct{})})
			}
		}
		g.confirmEnds()
		return summarize(slices.Concat(kills, agents))
	}
}

// confirmEnds probes the agents whose word is all there is for their end, if
// a watchdog depends on that. A daemon does so too, but there may be none.
func (g *guard) confirmEnds() {
	g.mu.Lock()
	var probes []*action
	for _, u := range g.latestFirst(func(u *unit) bool { return u.unconfirmed != 0 && g.settings.Watchdog != nil }) {
		a := &action{unit: u, kind: driver.Probe, want: driver.Unit{Service: u.spec.Service}, own: true, done: make(chan struct{})}
		g.enqueue(a)
		probes = append(probes, a)
	}
	g.mu.Unlock()
	for _, a := range probes {
		<-a.done
	}
}

func (g *guard) kill(name string, k host.Killer) (over <-chan struct{}) {
	ctx, cancel := host.AfterTimeout(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer cancel()
		if err := k.Kill(ctx); err != nil {
			g.log.Error("cannot end a service", "service", name, "error", err)
		}
	}()
	return done
}

// latestFirst lists the chosen units in the reverse of the order in which they started.
func (g *guard) latestFirst(chosen func(*unit) bool) []*unit {
	var units []*unit
	for _, u := range g.units {
		if chosen(u) {
			units = append(units, u)
		}
	}
	slices.SortFunc(units, func(a, b *unit) int { return cmp.Compare(b.order, a.order) })
	return units
}

// stopEverything stops tasks and then services, one by one in reverse start order.
func (g *guard) stopEverything() driver.Result {
	g.mu.Lock()
	g.closing = true
	var stops []*action
	for _, u := range g.latestFirst(func(u *unit) bool { return u.held }) {
		if !u.spec.Service.Agent() {
			u.cut(host.ErrStopAsked, driver.Start)
		}
		if u.spec.Service.Promotable() && u.spec.Epoch != 0 {
			stops = append(stops, u.undo())
		}
		stops = append(stops, &action{unit: u, kind: driver.Stop, want: driver.Unit{Service: u.spec.Service}, own: true, done: make(chan struct{})})
	}
	var tasks []*task
	for _, t := range g.tasks {
		t.cancel(errClosing)
		tasks = append(tasks, t)
	}
	g.mu.Unlock()
	for _, t := range tasks {
		<-t.done
	}
	for _, a := range stops {
		g.await(a)
	}
	g.confirmEnds()
	return summarize(slices.DeleteFunc(stops, func(a *action) bool { return a.kind == driver.Demote }))
}

// await queues an action of the guard's own, and waits for it.
func (g *guard) await(a *action) driver.Result {
	g.mu.Lock()
	g.enqueue(a)
	g.mu.Unlock()
	<-a.done
	return a.result
}

// summarize is Absent only if every one of the actions succeeded.
func summarize(actions []*action) driver.Result {
	var failures []string
	for _, a := range actions {
		if !a.result.OK() {
			failures = append(failures, fmt.Sprintf("cannot %s %s: %s", a.kind, a.want.Service.Name, a.result.Reason))
		}
	}
	if len(failures) > 0 {
		return host.Failed(driver.Unknown, strings.Join(failures, "; "))
	}
	return host.Healthy(driver.Absent)
}

func resultError(r driver.Result) error {
	if r.OK() {
		return nil
	}
	return errors.New(r.Reason)
}
