package swact

import (
	"cmp"
	"slices"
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
	By    string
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
	var names []string
	for _, d := range cfg.Domains {
		names = append(names, d.Name)
	}
	switch {
	case len(names) == 0:
		return config.Domain{}, state.Refuse(state.NotNow, "the config has no active-standby services to move")
	case name == "":
		return config.Domain{}, state.Refuse(state.Senseless, "name a domain with --domain: %s", strings.Join(names, ", "))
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
	target, err := c.pickTarget(r, active)
	if err != nil {
		return state.Swact{}, err
	}
	s := c.begin(state.Planned, cmp.Or(active, c.previous()), target, cmp.Or(r.Reason, "requested by "+r.By))
	if s.By, s.Force, s.Jobs = r.By, r.Force, r.Jobs; r.Force {
		s.Reason += ", with force"
	}
	if r.Wait > 0 && active != "" {
		s.Phase, s.Deadline = state.Waiting, c.Now.Add(r.Wait)
	}
	c.View.Domains.Hold(change, c.Domain.Name)
	c.View.Locks.Hold(change, target)
	c.View.Swacts.Swap(change, c.Domain.Name, s)
	change.Log("swact-started", c.Domain.Name, Describe(s))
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
	if len(controllers) == 1 {
		return state.Refuse(state.NotNow, "cannot swact: %s is the only controller", controllers[0])
	}
	return nil
}

func (c Cluster) checkSource(r Request, active string) error {
	s := c.swact()
	if o, ok := c.Obstacle(); ok {
		return state.Refuse(state.NotNow, "cannot swact: %s; see 'smd status'", o.Why)
	}
	switch {
	case c.View.Domains.Unreadable(c.Domain.Name):
		return state.Refuse(state.NotNow, "cannot swact: the record of who is active cannot be read; see 'smd status'")
	case r.From != "" && r.From != active:
		return state.Refuse(state.NotNow, "cannot swact from %s: it is not active; %s is", r.From, cmp.Or(active, "no node"))
	case active == "":
		return nil
	case r.To == active:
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

func (c Cluster) pickTarget(r Request, active string) (string, error) {
	others := c.Ranking(active)
	target := others[max(0, slices.IndexFunc(others, func(s Standing) bool { return s.Node == r.To }))]
	switch {
	case target.Barred != "":
		return "", state.Refuse(state.NotNow, "cannot swact to %s: %s", target.Node, target.Barred)
	case r.Force || active == "":
	case target.Behind != "":
		return "", state.Refuse(state.NotNow, "cannot swact to %s: %s; wait, or use --force", target.Node, target.Behind)
	case target.compare(c.Standing(active)) > 0:
		way := "use --force"
		if target.FailingChecks == 0 {
			way = "run 'smd service reset " + target.Score.Causes[0] + "' once that is mended, or use --force"
		}
		return "", state.Refuse(state.NotNow, "cannot swact to %s: %s; %s", target.Node, target.flaw(), way)
	}
	return target.Node, nil
}

// Cancel takes back a swact that is still waiting.
func Cancel(c Cluster, id uint64, by string, change *state.Change) error {
	s := c.swact()
	if s.ID != id || s.Phase != state.Waiting {
		return state.Refuse(state.NotNow, "swact %d of domain %s is not waiting, so it cannot be taken back", id, c.Domain.Name)
	}
	s.Phase, s.Reason = state.Failed, "taken back by "+by
	c.View.Swacts.Swap(change, c.Domain.Name, s)
	change.Log("swact-failed", c.Domain.Name, s.Reason)
	return nil
}
