package guard

import (
	"context"
	"errors"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"smd/internal/config"
	"smd/internal/services/driver"
	"smd/internal/services/host"
	"smd/internal/services/proc"
)

// legacy is what a guard leaves behind if it dies. It names no PID, so it
// cannot point at a process that merely got the same number.
type legacy struct {
	Boot  string
	Scope proc.Scope
	// Units run under an epoch and outlive the guard, in the order of their starts.
	Units []driver.Unit
}

// journaled reports whether a service needs a record: trees are found by their scope alone.
func journaled(s *config.Service) bool { return s.Domain != "" && s.Exec == nil }

// sweep ends all that can be ended for sure, and so leaves the agents.
func (l legacy) sweep(ctx context.Context) error {
	errs := make([]error, len(l.Units)+1)
	var wg sync.WaitGroup
	wg.Go(func() { errs[len(l.Units)] = l.Scope.Sweep(ctx) })
	for i, u := range l.Units {
		if killer, ok := instanceOf(host.Host{}, u.Service).(host.Killer); ok {
			wg.Go(func() { errs[i] = killer.Kill(ctx) })
		}
	}
	wg.Wait()
	return errors.Join(errs...)
}

// legacy describes this guard. The lock is held.
func (g *guard) legacy() legacy {
	l := legacy{Scope: g.scope}
	for _, u := range slices.Backward(g.latestFirst(func(u *unit) bool { return u.spec.Epoch != 0 && journaled(&u.spec.Service) })) {
		l.Units = append(l.Units, u.spec)
	}
	return l
}

// inherit ends what an earlier guard left, and takes on what will not end that way.
func (g *guard) inherit(old legacy) {
	ctx, cancel := host.AfterTimeout(context.Background())
	defer cancel()
	var err error
	if old.Scope != g.scope {
		err = g.scope.Sweep(ctx)
	}
	if err = errors.Join(err, old.sweep(ctx)); err != nil {
		g.log.Error("cannot end all that the last guard left", "error", err)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, spec := range old.Units {
		if (spec.Service.Agent() || err != nil) && checkAction(driver.Stop, &spec.Service) == nil {
			u := g.unit(spec.Service.Name)
			g.starts++
			u.spec, u.order, u.held, u.live = spec, g.starts, true, true
			u.instance, u.last = g.newInstance(u), host.Unsure("left by a guard that died")
		}
	}
	finish := g.evict(func(*unit) bool { return true }, errors.New("its guard has died"))
	go finish()
}

// Sweep ends what a guard that has exited left behind, but for its agents. It
// does nothing if a new guard has taken over, which sweeps by itself.
func Sweep(ctx context.Context, o Options) error {
	o, err := o.complete()
	if err != nil {
		return err
	}
	if o.home().holder() != 0 {
		return nil
	}
	lock, err := o.home().lock()
	if err != nil {
		return err
	}
	defer unix.Close(lock)
	ctx, cancel := host.AfterTimeout(ctx)
	defer cancel()
	return newJournal(o.home()).read().sweep(ctx)
}
