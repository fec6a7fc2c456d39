package sim

import (
	"slices"
	"time"

	"smd/internal/config"
	"smd/internal/driver"
	"smd/internal/guard/core"
	"smd/internal/services"
)

// This file is the clients' link, on which the holders of an address answer for it and hear each other.

const (
	announceBeat     = 500 * time.Millisecond
	announceInterval = 5 * time.Second
	// doubleLimit is how long two nodes that hear each other may both hold an address.
	doubleLimit = time.Second
)

// split leaves the node alone on the link, until the world is healed.
func (n *Node) split() {
	if n.w.net.split == nil {
		n.w.net.split = map[*Node]bool{}
	}
	n.w.net.split[n] = true
}

func (w *World) linkDecides(p *program) bool {
	d, _ := w.Config.Domain(p.spec.Domain)
	return d.QuorumOptional
}

// neighboursWith lists the other machines that a node hears, and that have a service.
func (n *Node) neighboursWith(service string) []*Node {
	return slices.DeleteFunc(slices.Clone(n.w.machines()), func(other *Node) bool {
		return other == n || other.programs[service] == nil || n.w.net.split[n] || n.w.net.split[other]
	})
}

func (d *daemon) askWhoHas(run services.CheckRun) {
	n := d.node
	answer := func() driver.Result {
		for _, s := range run.WhoHas {
			if holders := n.neighboursWith(s.Name); len(holders) > 0 {
				return driver.Result{Presence: driver.Running, Health: driver.Healthy, Rival: "of-" + holders[0].machine}
			}
		}
		return driver.Result{Presence: driver.Absent, Health: driver.Healthy}
	}
	r, took := answer(), time.Millisecond
	if r.Presence == driver.Absent {
		took = run.Check.Timeout
	}
	n.w.after(took, func() {
		if r.Presence == driver.Absent {
			r = answer()
		}
		d.engine.Checked(run, r)
		d.poke()
	})
}

// keepAnnouncing does what the guard's driver does for an address, where the link decides.
func (n *Node) keepAnnouncing(p *program) {
	if p.announces || !n.w.linkDecides(p) {
		return
	}
	p.announces = true
	var last time.Duration
	var announce func()
	announce = func() {
		if n.programs[p.spec.Name] != p {
			return
		}
		n.w.after(announceBeat, announce)
		if n.guard == nil || n.guard.frozen {
			return
		}
		if _, _, keep := n.guard.core.Tenure(p.spec.Domain); last == 0 || keep.Unbacked || n.w.Now-last >= announceInterval {
			last = n.w.Now
			for _, other := range n.neighboursWith(p.spec.Name) {
				n.tellRank(other, p.spec)
				other.tellRank(n, p.spec)
			}
		}
	}
	n.w.after(0, announce)
}

func (n *Node) tellRank(to *Node, s *config.Service) {
	if g := to.guard; g != nil && n.guard != nil && !n.guard.frozen {
		_, _, keep := n.guard.core.Tenure(s.Domain)
		g.later(wireDelay, func() { g.step(core.Superseded{Domain: s.Domain, Epoch: keep.Rank}) })
	}
}

// linkJudge holds since when each address has had two holders that hear each other.
type linkJudge struct{ doubleSince map[string]time.Duration }

func (j *judge) lookAtLink(w *World) {
	if !slices.ContainsFunc(w.Config.Domains, func(d config.Domain) bool { return d.QuorumOptional }) {
		return
	}
	// The kernel ends the address of a guard that is frozen or gone, which this world does not play.
	acts := func(n *Node) bool { return n.guard != nil && !n.guard.frozen }
	double := map[string]time.Duration{}
	for _, n := range w.machines() {
		for name, p := range n.programs {
			if w.linkDecides(p) && acts(n) && slices.ContainsFunc(n.neighboursWith(name), acts) {
				double[name] = since(true, j.doubleSince[name], w.Now)
			}
		}
	}
	for name, began := range double {
		if w.Now-began > doubleLimit {
			j.fail("two holders: %s has been on two nodes of one link for %s", name, w.Now-began)
		}
	}
	j.doubleSince = double
}
