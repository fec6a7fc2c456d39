// Package systemd runs a systemd unit as a service, over D-Bus.
//
// The service is the unit with all its parts, which parts.go finds. Its start,
// stop, kill, probe, watch and permit each cover every part.
package systemd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"time"

	"smd/internal/config"
	"smd/internal/driver"
	"smd/internal/driver/host"
	"smd/internal/sys/clock"
	"smd/internal/sys/proc"
)

// Unit is one life of a unit.
type Unit struct {
	host    host.Host
	service config.Service
	name    string
	// surveying holds one token, so that an older survey is never noted after a newer one.
	surveying chan struct{}
	logins    proc.Sessions
	adopting  sync.Once

	mu      sync.Mutex
	record  record
	unwatch context.CancelFunc
	// permits holds the parts that may start. It is nil unless the service is meant to run.
	permits map[string]bool
	// seen holds the parts of this life.
	seen map[string]bool
	// inspected and lingers are those of every result.
	inspected bool
	lingers   string
	closed    bool
}

// New returns a unit that has not been looked at.
func New(h host.Host, s config.Service) host.Instance {
	return &Unit{
		host: h, service: s, name: s.Systemd.Unit, surveying: make(chan struct{}, 1), seen: map[string]bool{},
		logins: proc.Sessions{AllScopes: s.Domain != ""},
	}
}

// running reports whether systemd manages this machine.
func running() bool {
	_, err := os.Stat("/run/systemd/system")
	return err == nil
}

var errNoSystemd = errors.New("systemd is not running on this node")

// Preflight checks that systemd has the unit, and that it can be stopped. Only root can ask it.
func Preflight(s config.Service) error {
	if !running() {
		return errNoSystemd
	}
	ctx, cancel := context.WithTimeout(context.Background(), host.KillWait)
	defer cancel()
	g, err := survey(ctx, s.Systemd.Unit, nil)
	if err != nil {
		return err
	}
	return cmp.Or(g[0].unusable(s.Systemd.Unit), g.unstoppable())
}

// Lingers says why a kill is not sure to end a unit on this node. It is empty if it is, or if systemd cannot tell.
func Lingers(unit string) string {
	if !running() {
		return ""
	}
	ctx, cancel := context.WithTimeout(context.Background(), host.KillWait)
	defer cancel()
	g, _ := survey(ctx, unit, nil)
	return record{}.lingers(g)
}

// Do implements host.Instance.
func (u *Unit) Do(ctx context.Context, call host.Call) driver.Result {
	switch {
	case call.Action == driver.Start:
		return u.withFinding(u.start(ctx, call))
	case !running():
		return driver.Result{Presence: driver.Absent, Health: driver.Healthy, Inspected: true}
	case call.Action == driver.Stop:
		return u.withFinding(u.stop(ctx))
	case call.Action == driver.Reload:
		return u.reload(ctx)
	}
	return u.withFinding(u.probe(ctx))
}

// withFinding adds to a result what the last survey found of how the service ends.
func (u *Unit) withFinding(r driver.Result) driver.Result {
	u.mu.Lock()
	defer u.mu.Unlock()
	r.Inspected = u.inspected
	r.Lingers = u.lingers
	return r
}

func (u *Unit) probe(ctx context.Context) driver.Result {
	g, err := u.look(ctx)
	if err != nil {
		return host.Unsure(err.Error())
	}
	go reclaim(u.name, g)
	named := g[0]
	if named.active == "active" {
		r := driver.Result{Presence: driver.Running, Health: driver.Healthy, PID: named.pid}
		if why := cmp.Or(g.sharedNow(ctx, &u.service), g.requiresActive(ctx, &u.service)); why != "" {
			r.Health = driver.Degraded
			r.Reason = why
		}
		if p, found := g.find(func(p part) bool { return p.staysUp() && p.failed() }); found {
			r.Health = driver.Degraded
			r.Reason = p.about(p.why(p.name))
		}
		// This will fail the next stop, so the operator should hear of it now.
		if p, found := g.find(func(p part) bool { return u.lostWork(p) != nil }); found {
			r.Health = driver.Degraded
			r.Reason = fmt.Sprintf("%v; %s", u.lostWork(p), p.remedy())
		}
		return r
	}
	if !named.down() {
		return host.Unsure(fmt.Sprintf("%s is %s", u.name, named.active))
	}
	if p, found := g.find(func(p part) bool { return !p.gone() || u.owesStop(p) }); found {
		return host.Failed(driver.Running, fmt.Sprintf("%s is %s, but something of %s is left", u.name, named.active, p.name))
	}
	if left := u.sessions(); len(left) > 0 {
		return host.Failed(driver.Running, fmt.Sprintf("%s is %s, but something of it is left in %s", u.name, named.active, filepath.Base(left[0])))
	}
	return host.Healthy(driver.Absent)
}

// look surveys the service, and notes what a kill will need.
func (u *Unit) look(ctx context.Context) (group, error) {
	select {
	case u.surveying <- struct{}{}:
		defer func() { <-u.surveying }()
	case <-ctx.Done():
		return nil, noAnswerError{context.Cause(ctx)}
	}
	v := surveyor{services: declared(), byDropIns: declared() == nil}
	g, err := v.survey(ctx, u.name, u.remembered().roles())
	if err != nil {
		return nil, err
	}
	g, ceded := g.splitFor(&u.service)
	for i, p := range g {
		g[i].receipts = readReceipts(p.name)
		if p.lingers() != "" {
			g[i].pinned = p.pinSurroundings(ctx)
		}
	}
	u.adopting.Do(func() { u.adopt(g) })
	u.mu.Lock()
	defer u.mu.Unlock()
	u.cede(ceded)
	u.noteParts(g, ceded)
	before := u.record
	watched := u.permits != nil
	u.setRecord(before.forgive(g).after(g, watched))
	u.inspected = true
	u.lingers = u.record.lingers(g)
	for _, p := range g {
		cgroup := u.record[p.name].Cgroup
		if watched && p.role != roleConnection && (!u.permits[p.name] || cgroup != before[p.name].Cgroup) {
			u.permits[p.name] = true
			permit(p.name, cgroup)
		}
	}
	return g, nil
}

// remembered returns the record, which is replaced and never changed.
func (u *Unit) remembered() record {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.record == nil {
		u.record = readRecord(u.name)
		u.record.recallMarks()
	}
	return u.record
}

// setRecord needs the lock.
func (u *Unit) setRecord(r record) {
	if !maps.Equal(r, u.record) {
		r.write(u.name)
	}
	u.record = r
}

// await returns the group once done accepts it.
func (u *Unit) await(ctx context.Context, done func(group) bool) (group, error) {
	w := watch(u.name)
	defer w.stop()
	// The end of a job, or of a cgroup's last process, need not change the state.
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		g, err := u.look(ctx)
		if err != nil {
			return nil, err
		}
		w.cover(g)
		if done(g) {
			return g, nil
		}
		if !clock.SleepOrWake(ctx, pause, w.changes) {
			p := g.busiest()
			return g, fmt.Errorf("%s is still %s (%s): %w", p.name, p.active, p.sub, context.Cause(ctx))
		}
	}
}

// busiest returns the part that the others are most likely waiting for.
func (g group) busiest() part {
	if p, found := g.find(func(p part) bool { return p.active == "activating" || p.active == "deactivating" }); found {
		return p
	}
	if p, found := g.find(func(p part) bool { return !p.gone() }); found {
		return p
	}
	return g[0]
}

// withdrawPermits needs the lock.
func (u *Unit) withdrawPermits() {
	for name := range u.permits {
		revoke(name)
	}
	u.permits = nil
}

// Close implements host.Instance.
func (u *Unit) Close() {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.closed = true
	if u.unwatch != nil {
		u.unwatch()
	}
}

// Save implements host.Instance. The record is in a file already.
func (u *Unit) Save() (host.Saved, bool) {
	return host.Saved{Started: u.remembered()[u.name].Owed}, true
}

// Resume implements host.Instance.
func (u *Unit) Resume(saved host.Saved) {
	r := maps.Clone(u.remembered())
	u.mu.Lock()
	if saved.Started {
		e := r[u.name]
		e.Role = roleNamed
		e.Owed = true
		r[u.name] = e
		u.setRecord(r)
	}
	if saved.Up {
		u.permits = map[string]bool{u.name: true}
		permit(u.name, r[u.name].Cgroup)
	}
	u.mu.Unlock()
	if saved.Up {
		u.follow(nil)
	}
}
