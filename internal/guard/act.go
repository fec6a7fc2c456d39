package guard

import (
	"context"
	"slices"
	"strconv"
	"time"

	"smd/internal/driver"
	"smd/internal/driver/host"
	"smd/internal/driver/output"
	"smd/internal/guard/core"
	"smd/internal/sys/clock"
)

// service is the shell's half of one of the core's units.
type service struct {
	// instance is nil between two lives of the service, and log outlasts them.
	instance host.Instance
	log      *output.Log
}

func (g *guard) service(name string) *service {
	if g.services[name] == nil {
		g.services[name] = &service{log: &output.Log{}}
	}
	return g.services[name]
}

func (g *guard) openInstance(e core.OpenInstance) {
	s := g.service(e.Service.Name)
	if runners[e.Service.Kind()].keepsOutput {
		s.log.Follow(e.Service.Name, g.outputs.followers...)
	}
	ended := func(r driver.Result) {
		g.step(core.ServiceEnded{Service: e.Service.Name, Instance: e.ID, Result: r})
	}
	inspected := func(r driver.Result) {
		g.step(core.ServiceInspected{Service: e.Service.Name, Instance: e.ID, Lingers: r.Lingers})
	}
	s.instance = instanceOf(host.Host{
		Procs: g.procs, Log: s.log, Ended: ended, Inspected: inspected,
		Lease:      func() (clock.Instant, <-chan struct{}) { return g.lease(e.Service.Domain) },
		Changed:    func() { g.step(core.ServiceChanged{Service: e.Service.Name, Instance: e.ID}) },
		Told:       func(r driver.Result) { g.step(core.ServiceTold{Service: e.Service.Name, Instance: e.ID, Result: r}) },
		Tenure:     func() host.Tenure { return g.tenure(e.Service.Domain) },
		Superseded: func(epoch uint64) { g.step(core.Superseded{Domain: e.Service.Domain, Epoch: epoch}) },
	}, e.Service)
	if e.Inherited && e.Service.Agent() {
		s.instance.Resume(host.Saved{Started: true})
	}
}

func (g *guard) closeInstance(name string) {
	s := g.services[name]
	s.instance.Close()
	s.instance = nil
}

func (g *guard) runAction(e core.RunAction) {
	instance, env := g.services[e.Unit.Service.Name].instance, g.env
	var recorded *journalWrite
	if e.Journal {
		recorded = g.journal.add(e.Unit)
	}
	g.background(e.ID, func(ctx context.Context) core.Event {
		if err := g.journal.await(recorded); err != nil {
			// Nothing might end the service if this guard died.
			return core.ActionDone{ID: e.ID, Result: host.Failed(driver.Unknown, "the guard cannot write its journal: "+err.Error())}
		}
		defer g.paceFor(e.Action).await(ctx)()
		began := time.Now()
		result := g.callDriver(ctx, e, instance, env)
		result.Took = time.Since(began)
		return core.ActionDone{ID: e.ID, Result: result}
	})
}

func (g *guard) callDriver(ctx context.Context, e core.RunAction, instance host.Instance, env []string) driver.Result {
	limit := host.Timeout(&e.Unit.Service, e.Action)
	var extend func(time.Duration)
	var cancel context.CancelFunc
	switch traits := e.Unit.Service.Traits(); {
	case traits.AsksForTime:
		ctx, extend, cancel = host.WithExtendableTimeout(ctx, limit)
		defer cancel()
	case !traits.SelfTimed:
		ctx, cancel = host.WithTimeout(ctx, limit)
		defer cancel()
	}
	return instance.Do(ctx, host.Call{
		Action:  e.Action,
		Service: &e.Unit.Service,
		Timeout: limit,
		Extend:  extend,
		Env:     slices.Concat(env, []string{"SMD_SERVICE=" + e.Unit.Service.Name, "SMD_EPOCH=" + strconv.FormatUint(e.Unit.Epoch, 10)}),
		Allowed: func() error { return g.mayProceed(e.ID) },

		HoldsEpoch: func() bool { return g.holdsEpoch(e.Unit) },
		TrustsKill: e.Unit.TrustsKill,
		Copies:     e.Unit.Copies,
		Replica:    e.Unit.Service.Replica,
		Node:       e.Node,
	})
}

// mayProceed is the last check before a driver starts something.
func (g *guard) mayProceed(id core.ID) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	now := g.stepLocked(core.Tick{})
	return g.core.MayProceed(id, now)
}

func (g *guard) holdsEpoch(u driver.Unit) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	now := g.stepLocked(core.Tick{})
	return g.core.Holds(u.Service.Domain, u.Epoch, now)
}

// kill counts on every driver but an agent's being a Killer, which a test checks.
func (g *guard) kill(e core.Kill, instance host.Instance) {
	ctx, cancel := host.KillContext(context.Background())
	defer cancel()
	if err := instance.(host.Killer).Kill(ctx); err != nil {
		g.log.Error("cannot end a service", "service", e.Service, "error", err)
	}
	g.step(core.KillDone{ID: e.ID})
}
