package reconfig

import (
	"cmp"
	"slices"
	"strings"

	"smd/internal/config"
	"smd/internal/ha"
	"smd/internal/state"
	"smd/internal/swact"
)

// Cluster is what a change is judged against.
type Cluster struct {
	Config *config.Config
	View   *state.View
	Now    state.Time
	// Members is the store's membership. Without it, every node counts as a voter.
	Members []ha.MemberStatus
	// InDoubt names, by domain, each holder that may still run it, since etcd may have ended its lease early.
	InDoubt map[string]string
}

// Check refuses a config that makes no sense for this cluster, or that is not safe to go to now.
func (c Cluster) Check(next *config.Config) error {
	return cmp.Or(
		SameCluster(c.Config, next), c.checkAgents(next), c.checkHolders(next), c.checkHeldOver(next), c.checkTurns(next), c.checkJobs(next),
		c.checkQuorum(next), c.checkAllActive(next), c.checkAbsentTakers(next), c.checkOptionalQuorum(next), c.checkMoves(next),
	)
}

// SameCluster refuses a config of another cluster, or of another store.
func SameCluster(old, next *config.Config) error {
	switch {
	case old.Cluster != next.Cluster:
		return state.Refuse(state.Invalid, "this is cluster %s, but the config is for %s; a cluster keeps its name", old.Cluster, next.Cluster)
	case storeOf(old) != storeOf(next):
		return state.Refuse(state.Invalid, "the cluster keeps its state in %s, but the config says %s; "+
			"to change the store, stop every node and use 'smd backup' and 'smd restore'", storeOf(old), storeOf(next))
	}
	return nil
}

func storeOf(cfg *config.Config) string {
	if cfg.Etcd == nil {
		return "its own Raft store"
	}
	return "etcd under " + cfg.Etcd.Prefix
}

// checkHolders refuses to remove a domain's active controller. While a takeover waits for the
// old holder, it refuses to remove that node or the domain. It goes by the stored records, since
// a domain that has left the config keeps its holder until that has stopped everything.
func (c Cluster) checkHolders(next *config.Config) error {
	for _, l := range c.View.Leftovers.All() {
		if l.Domain == state.UnknownDomain {
			if c.drops(next, l.Node) {
				return state.Refuse(state.NotNow, "%s must stay a controller for now, as %s; if it is off, say so with 'smd node confirm-down %[1]s'", l.Node, l.Reason)
			}
			continue
		}
		was, _ := c.Config.Domain(l.Domain)
		d, domainStays := next.Domain(l.Domain)
		// After a recovery a domain also waits for controllers that are not among its nodes.
		outside := l.OfOldCluster && !slices.Contains(c.Config.NodesOf(was), l.Node) && slices.Contains(next.Controllers(), l.Node)
		if !domainStays || !slices.Contains(next.NodesOf(d), l.Node) && !outside {
			return state.Refuse(state.NotNow, "domain %s and %s must stay as they are for now: on %[2]s, %s; if it is off, say so with 'smd node confirm-down %[2]s'", l.Domain, l.Node, l.Reason)
		}
	}
	for name, record := range c.View.Domains.All() {
		holder := record.Holder
		d, configured := c.Config.Domain(name)
		d.Name = name
		_, domainStays := next.Domain(name)
		_, holderStays := next.Node(holder)
		if holder == "" || ((domainStays || !configured) && !c.drops(next, holder)) {
			continue
		}
		if o, waiting := (swact.Cluster{Config: c.Config, View: c.View, Now: c.Now, Domain: d}).Obstacle(); waiting {
			return state.Refuse(state.NotNow, "domain %s and %s must stay as they are for now: %s; if it is off, say so with 'smd node confirm-down %[2]s'", d.Name, holder, o.Why)
		}
		if domainStays && c.View.Active(d.Name) == holder {
			what := "be removed"
			if holderStays {
				what = "become a witness"
			}
			return state.Refuse(state.NotNow, "%s cannot %s while it is the active of domain %s; run 'smd swact --from %[1]s' first", holder, what, d.Name)
		}
	}
	return nil
}

// checkTurns keeps the turns of a pair apart. The holder of the first domain fences first, and one of the two may miss this change.
func (c Cluster) checkTurns(next *config.Config) error {
	if !c.Config.Pair() || !next.Pair() {
		return nil
	}
	was, will := firstDomain(c.Config), firstDomain(next)
	before, after := c.View.Domains.Value(was).Holder, c.View.Domains.Value(will).Holder
	if before != "" && after != "" && before != after {
		return state.Refuse(state.NotNow, "without a witness, the first domain's active fences first, so domain %s can take the place of %s only while one node holds both; "+
			"run 'smd swact --domain %[1]s' first, or keep %[2]s first in the file", will, was)
	}
	if swapped := c.Config.Nodes[0].Name == next.Nodes[1].Name && c.Config.Nodes[1].Name == next.Nodes[0].Name; swapped && before == "" && was != "" {
		return state.Refuse(state.NotNow, "without a witness or an active, the order of the nodes says which fences first; change it once domain %s has an active", was)
	}
	return nil
}

func firstDomain(cfg *config.Config) string {
	if len(cfg.Domains) == 0 {
		return ""
	}
	return cfg.Domains[0].Name
}

// checkHeldOver lets a change take a domain's node from it only if that can go on as it is until a planned swact has moved it.
func (c Cluster) checkHeldOver(next *config.Config) error {
	for _, d := range next.Domains {
		holder := c.View.Domains.Value(d.Name).Holder
		if holder == "" || d.Allows(holder) {
			continue
		}
		if why := c.upsets(next, d.Name, holder); why != "" {
			return state.Refuse(state.NotNow, "%s cannot leave the nodes of domain %s while it holds it, as %s; "+
				"keep it among them until 'smd swact --domain %[2]s --from %[1]s' has moved the domain", holder, d.Name, why)
		}
	}
	return nil
}

// upsets says why a node that a config drops from a domain could not go on running it under that config.
func (c Cluster) upsets(next *config.Config, domain, node string) string {
	before := servicesByName(c.Config.ForNode(node))
	local := next.ForNode(node)
	after := servicesByName(local)
	placed := placementsOf(next)
	// elsewhere reports whether a service outside the domain has a resource.
	elsewhere := func(resource string) bool {
		return slices.ContainsFunc(placed.byResource[resource], func(other *config.Service) bool { return other.Domain != domain })
	}
	for s := range local.Services() {
		switch was := before[s.Name]; {
		case s.Domain != domain:
		case s.Promotable():
			return "it has the primary copy of " + s.Name
		case was == nil || was.Fingerprint() != s.Fingerprint() || slices.Contains(serviceKeys(was, s), "health"):
			return "the same change would alter " + s.Name + " there"
		case s.Traits().Undo != config.UndoByKill && slices.ContainsFunc(s.Resources(), elsewhere):
			return "another domain would get what " + s.Name + " has there"
		case slices.ContainsFunc(s.Needs, func(need string) bool { return after[need].Domain == "" && !after[need].AllowedOn(node) }):
			return "the same change takes away what " + s.Name + " needs there"
		}
	}
	return ""
}

// drops reports whether a controller is none in the next config.
func (c Cluster) drops(next *config.Config, node string) bool {
	return slices.Contains(c.Config.Controllers(), node) && !slices.Contains(next.Controllers(), node)
}

// checkAllActive refuses to forget a silent controller that may still run all-active services.
// They go on without a lease, and nothing would stop a later config from giving one to a domain.
func (c Cluster) checkAllActive(next *config.Config) error {
	for _, node := range c.Config.Controllers() {
		report, reported := c.View.Reports.Get(node)
		if !reported || !c.drops(next, node) || c.View.Online(node) || c.View.StillOff(node) || !c.allActiveSince(report.BootsBy()) {
			continue
		}
		return state.Refuse(state.NotNow, "%s may still run all-active services, and cannot hear that it is to stop them; "+
			"bring it back first, or if it is off, say so with 'smd node confirm-down %[1]s'", node)
	}
	return nil
}

// allActiveSince reports whether a version of the config or a later one may have had an all-active service.
func (c Cluster) allActiveSince(version uint64) bool {
	for past, cfg := range parsedHistory(c.View) {
		if cfg.HasAllActive() {
			return true
		}
		if past <= max(version, 1) {
			return false
		}
	}
	return true // that version is no longer kept
}

// checkJobs refuses to remove a live controller that a job needs. A lock is the way to wait
// for the job.
func (c Cluster) checkJobs(next *config.Config) error {
	for _, node := range c.Config.Controllers() {
		if slices.Contains(next.Controllers(), node) || !c.View.Online(node) || c.View.Admin(node) == state.Locked {
			continue
		}
		for name, job := range c.View.Jobs.All() {
			if job.Needs(node) && c.View.Claims.Rev(name) != 0 {
				return state.Refuse(state.NotNow, "the job %s needs %s; run 'smd lock %[2]s' first, which waits for it", name, node)
			}
		}
	}
	return nil
}

// checkQuorum refuses a removal that leaves no majority of live voters. New nodes do not
// count, since they vote only once they have caught up.
func (c Cluster) checkQuorum(next *config.Config) error {
	if next.Etcd != nil {
		return nil
	}
	var kept, away []string
	removes := false
	for _, n := range c.Config.Nodes {
		_, stays := next.Node(n.Name)
		removes = removes || !stays
		if !stays || !c.votes(n.Name) {
			continue
		}
		kept = append(kept, n.Name)
		if !c.View.Online(n.Name) {
			away = append(away, n.Name)
		}
	}
	switch {
	case !removes:
	case len(kept) == 0:
		return state.Refuse(state.NotNow, "the config keeps none of the present voters; add the new nodes first, and remove the old ones once those vote")
	case 2*len(away) >= len(kept):
		return state.Refuse(state.NotNow, "the change would lose quorum: the voters that stay are %s, and of those %s cannot be reached; "+
			"remove or replace what is offline first", strings.Join(kept, ", "), strings.Join(away, ", "))
	}
	return nil
}

func (c Cluster) votes(node string) bool {
	return len(c.Members) == 0 || slices.ContainsFunc(c.Members, func(m ha.MemberStatus) bool { return m.Name == node && m.Voter })
}
