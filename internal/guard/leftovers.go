package guard

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"sync"
	"time"

	"smd/internal/driver"
	"smd/internal/driver/host"
	"smd/internal/guard/core"
	"smd/internal/guard/wire"
	"smd/internal/sys/proc"
)

// leftovers is what a guard leaves behind if it dies. It names no PID, so it
// cannot point at a process that merely got the same number.
type leftovers struct {
	Boot  string
	Scope proc.Scope
	// Node is the name that agents were given. A guard under a unit has no other until its daemon is back.
	Node string `json:",omitzero"`
	// Units run under an epoch and outlive the guard, in the order of their starts.
	Units     []driver.Unit
	StopOrder wire.StopOrder `json:",omitzero"`
	// ResetWithin is that of a watchdog that is left armed.
	ResetWithin time.Duration `json:",omitzero"`
}

// sweep ends all that can be ended for sure, and so leaves the agents.
func (l leftovers) sweep(ctx context.Context) error {
	errs := make([]error, len(l.Units)+1)
	var wg sync.WaitGroup
	wg.Go(func() { errs[len(l.Units)] = l.Scope.Sweep(ctx) })
	for i, u := range l.Units {
		if core.CheckAction(driver.Stop, &u.Service) != nil {
			continue // a newer build has written the record
		}
		if killer, ok := instanceOf(host.Host{}, u.Service).(host.Killer); ok {
			wg.Go(func() { errs[i] = killer.Kill(ctx) })
		}
	}
	wg.Wait()
	return errors.Join(errs...)
}

// inherit ends what an earlier guard left, and hands the core what will not end that way.
func (g *guard) inherit(old leftovers) {
	g.setEnvironment(cmp.Or(old.Node, g.opts.Node), g.opts.Socket)
	g.noteReset(old.ResetWithin)
	ctx, cancel := host.KillContext(context.Background())
	defer cancel()
	var err error
	if old.Scope != g.scope {
		err = g.scope.Sweep(ctx)
	}
	err = errors.Join(err, old.sweep(ctx))
	if err != nil {
		g.log.Error("cannot end all that the last guard left", "error", err)
	}
	var survivors []*os.File
	if err != nil {
		survivors = slices.Concat(g.scope.Survivors(), old.Scope.Survivors())
	}
	g.step(core.Started{Left: old.Units, StopOrder: old.StopOrder, Swept: err == nil, Survivors: len(survivors) > 0})
	if len(survivors) > 0 {
		go g.awaitSurvivors(survivors)
	}
}

func (g *guard) awaitSurvivors(handles []*os.File) {
	for _, handle := range handles {
		_ = proc.AwaitPID(context.Background(), handle)
		_ = handle.Close()
	}
	g.step(core.SurvivorsGone{})
}

// Sweep ends what a guard that has exited left behind, but for its agents. It
// does nothing if a new guard has taken over, which sweeps by itself.
func Sweep(ctx context.Context, o Options) error {
	o, err := o.complete()
	if err != nil {
		return err
	}
	h := o.findHomeUnderUnit()
	if err := h.prepare(); err != nil {
		return err
	}
	return h.sweep(ctx, proc.Scope{})
}

// sweep ends what the directory's journal lists, and what is in a scope that it may have failed to list.
func (h home) sweep(ctx context.Context, scope proc.Scope) error {
	defer h.lockSweep()()
	if h.holder() != 0 {
		return nil
	}
	ctx, cancel := host.KillContext(ctx)
	defer cancel()
	left := newJournal(h).read()
	left.Scope = cmp.Or(scope, left.Scope)
	return left.sweep(ctx)
}
