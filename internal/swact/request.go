package swact

import (
	"cmp"
	"strings"
	"time"

	"smd/internal/config"
	"smd/internal/state"
)

// DefaultWait is how long a planned swact waits for jobs unless told otherwise.
const DefaultWait = 10 * time.Minute

// Request asks for a planned swact.
type Request struct {
	// From, if set, must be the active, so that a repeated request cannot swact back.
	From string
	// To is by default the best standby.
	To string
	// Force overrides the target's health and the wait for jobs, never the lease.
	Force bool
	// AcceptDataLoss has the copies of To promoted even if they are stale. Force never does that.
	AcceptDataLoss bool
	By             string
	// Reason is by default that By asked.
	Reason string
	// Jobs is the jobs that the caller runs in.
	Jobs []string
	// Wait, if not zero, makes the swact begin in the Waiting phase and bounds that.
	Wait time.Duration
}

// FindDomain resolves a domain's name, which may be left out if that is not ambiguous.
func FindDomain(cfg *config.Config, name string) (config.Domain, error) {
	if name == "" && len(cfg.Domains) == 1 {
		return cfg.Domains[0], nil
	}
	if d, ok := cfg.Domain(cmp.Or(name, config.DefaultDomain)); ok {
		return d, nil
	}
	names := cfg.DomainNames()
	switch {
	case len(names) == 0:
		return config.Domain{}, state.Refuse(state.NotNow, "the config has no active-standby services to move")
	case name == "":
		return config.Domain{}, state.Refuse(state.Invalid, "name a domain with --domain: %s", strings.Join(names, ", "))
	}
	return config.Domain{}, state.Refuse(state.NoSuch, "there is no domain %q; the domains are %s", name, strings.Join(names, ", "))
}

// Plan checks a request, and adds the swact that it asks for to a change.
func Plan(c Cluster, r Request, change *state.Change) (state.Swact, error) {
	if err := c.checkNodes(r); err != nil {
		return state.Swact{}, err
	}
	active := c.View.Active(c.Domain.Name)
	if err := c.checkSource(r, active); err != nil {
		return state.Swact{}, err
	}
	target, err := c.checkTarget(r, active)
	if err != nil {
		return state.Swact{}, err
	}
	if claimants := c.claimants(); active == "" && r.To == "" && len(claimants) > 0 {
		return state.Swact{}, state.Refuse(state.NotNow, "cannot swact: no node is active yet, and %s is about to be; run 'smd wait' first", claimants[0].Node)
	}
	s := c.begin(state.Planned, cmp.Or(active, c.previous()), target, cmp.Or(r.Reason, "requested by "+r.By))
	s.By = r.By
	s.Force = r.Force
	s.Jobs = r.Jobs
	if r.Force {
		s.Reason += ", with force"
	}
	// The word covers only a loss that the operator could see.
	if r.AcceptDataLoss && c.Standing(target).barredByData() {
		s.AcceptsLoss = target
		s.Reason += ", who accepts a loss of data"
	}
	if r.Wait > 0 && active != "" {
		s.Phase = state.Waiting
		s.Deadline = c.Now.Add(r.Wait)
	}
	c.View.Domains.RequireUnchanged(change, c.Domain.Name)
	c.View.Locks.RequireUnchanged(change, target)
	c.View.Swacts.Swap(change, c.Domain.Name, s)
	change.Log(state.EventSwactStarted, c.Domain.Name, Describe(s))
	return s, nil
}

func (c Cluster) checkNodes(r Request) error {
	controllers := c.Config.Controllers()
	for _, name := range []string{r.From, r.To} {
		if node, known := c.Config.Node(name); name != "" && !known {
			return state.Refuse(state.NoSuch, "there is no node %q; the controllers are %s", name, strings.Join(controllers, ", "))
		} else if node.Witness {
			return state.Refuse(state.NotNow, "%s is a witness, which only votes; the controllers are %s", name, strings.Join(controllers, ", "))
		}
	}
	if r.AcceptDataLoss && r.To == "" {
		return state.Refuse(state.Invalid, "--accept-data-loss needs --to, to say whose copy to promote; see 'smd replica list'")
	}
	if len(controllers) == 1 && !r.AcceptDataLoss {
		return state.Refuse(state.NotNow, "cannot swact: %s is the only controller", controllers[0])
	}
	if nodes := c.nodes(); len(nodes) == 1 && !r.AcceptDataLoss && cmp.Or(c.View.Active(c.Domain.Name), nodes[0]) == nodes[0] {
		return state.Refuse(state.NotNow, "cannot swact: domain %s may run only on %s; add another to its nodes", c.Domain.Name, nodes[0])
	}
	return nil
}

func (c Cluster) checkSource(r Request, active string) error {
	s := c.swact()
	if o, ok := c.Obstacle(); ok {
		return state.Refuse(state.NotNow, "cannot swact: %s; see 'smd status'", o.Why)
	}
	leftover, unclean := c.leftoverObstacle()
	switch {
	case unclean:
		return state.Refuse(state.NotNow, "cannot swact: %s; see 'smd status'", leftover.Why)
	case c.View.Domains.Unreadable(c.Domain.Name):
		return state.Refuse(state.NotNow, "cannot swact: the record of who is active cannot be read; see 'smd status'")
	case r.From != "" && r.From != active:
		return state.Refuse(state.NotNow, "cannot swact from %s: it is not active; %s is", r.From, cmp.Or(active, "no node"))
	case active == "":
		return nil
	case r.To == active && (!r.AcceptDataLoss || !c.Standing(active).barredByData()):
		return state.Refuse(state.NotNow, "cannot swact to %s: it is active already", active)
	case !c.View.Online(active):
		return state.Refuse(state.NotNow, "cannot swact: the daemon of %s is restarting; try again when it is back", active)
	case s.Open() && s.Phase != state.Starting && (!r.Force || s.Phase == state.Stopping):
		return state.Refuse(state.NotNow, "cannot swact: another is under way (%s)", Describe(s))
	case s.Phase == state.Starting && s.Cause == state.Planned && !r.Force:
		return state.Refuse(state.NotNow, "cannot swact: %s is still starting its services; wait, or use --force", active)
	case c.record().Stuck != "":
		return state.Refuse(state.NotNow, "cannot swact: on %s, %s", active, c.record().Stuck)
	}
	for s := range c.Config.Services() {
		if s.Domain == c.Domain.Name && c.View.Controls.Value(s.Name).UnmanagedBy != "" && !r.Force {
			return state.Refuse(state.NotNow, "cannot swact: %s is unmanaged; run 'smd service manage %s' first", s.Name, s.Name)
		}
	}
	return nil
}

// checkTarget returns the node that the request names, or else the best standby, unless it is unfit.
func (c Cluster) checkTarget(r Request, active string) (string, error) {
	target := c.Standing(r.To)
	if r.To == "" {
		target = c.Ranking(active)[0]
	}
	if err := target.checkLoss(r); err != nil || target.barredByData() {
		return target.Node, err
	}
	why := target.Barred
	if why == "" && active != "" && !r.Force {
		why = target.refusesSwact(c.Standing(active))
	}
	if others := c.Ranking(active); why != "" && r.To == "" && len(others) > 1 && others[0].Barred != "" {
		return "", state.Refuse(state.NotNow, "cannot swact: no controller can take over: %s", barred(others))
	}
	if why != "" {
		return "", state.Refuse(state.NotNow, "cannot swact to %s: %s", target.Node, why)
	}
	return target.Node, nil
}

// Cancel takes back a swact that is still waiting.
func Cancel(c Cluster, id uint64, by string, change *state.Change) error {
	s := c.swact()
	if s.ID != id || s.Phase != state.Waiting {
		return state.Refuse(state.NotNow, "swact %d of domain %s is not waiting, so it cannot be taken back", id, c.Domain.Name)
	}
	s.Phase = state.Failed
	s.Reason = "taken back by " + by
	c.View.Swacts.Swap(change, c.Domain.Name, s)
	change.Log(state.EventSwactFailed, c.Domain.Name, s.Reason)
	return nil
}
