package reconfig

import (
	"cmp"
	"fmt"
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
}

// Check refuses a config that makes no sense for this cluster, or that is not safe to go to now.
func (c Cluster) Check(next *config.Config) error {
	return cmp.Or(SameCluster(c.Config, next), c.checkHolders(next), c.checkJobs(next), c.checkQuorum(next), c.checkMoves(next))
}

// SameCluster refuses a config of another cluster, or of another store.
func SameCluster(old, next *config.Config) error {
	switch {
	case old.Cluster != next.Cluster:
		return state.Refuse(state.Senseless, "this is cluster %s, but the config is for %s; a cluster keeps its name", old.Cluster, next.Cluster)
	case storeOf(old) != storeOf(next):
		return state.Refuse(state.Senseless, "the cluster keeps its state in %s, but the config says %s; "+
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

// checkHolders keeps a domain's holder, and a domain that waits for one, in the config.
func (c Cluster) checkHolders(next *config.Config) error {
	for _, d := range c.Config.Domains {
		holder := c.View.Domains.Value(d.Name).Holder
		_, domainStays := next.Domain(d.Name)
		_, holderStays := next.Node(holder)
		if holder == "" || (domainStays && slices.Contains(next.Controllers(), holder)) {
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

// checkJobs takes no live controller from under a job. A lock is the way to wait for one.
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

// checkQuorum counts on no new node, since one votes only once it has caught up.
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
		if kept = append(kept, n.Name); !c.View.Online(n.Name) {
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

// checkMoves refuses to give a domain something that may still run outside it.
// Nothing orders a stop on one node before a start on another but a domain's epoch.
func (c Cluster) checkMoves(next *config.Config) error {
	before, after, freed := rosterOf(c.Config), rosterOf(next), map[string]*config.Service{}
	for s := range c.Config.Services() {
		if kept := after[s.Name]; kept == nil || resource(kept) != resource(s) {
			freed[resource(s)] = s
		}
	}
	for s := range next.Services() {
		if s.Domain == "" {
			continue
		}
		for _, was := range []*config.Service{before[s.Name], freed[resource(s)]} {
			if was != nil && was.Domain != s.Domain {
				return state.Refuse(state.NotNow, "%s would start in domain %s while %s may still run on another node as part of group %s; "+
					"remove it in one change, and add it in the next", s.Name, s.Domain, was.Name, was.Group)
			}
		}
		if node := c.lingers(s); before[s.Name] == nil && node != "" {
			return state.Refuse(state.NotNow, "%s is still on %s from an earlier config; add it once it has stopped there", s.Name, node)
		}
	}
	return nil
}

// resource tells the same thing under another name, or in another domain.
func resource(s *config.Service) string {
	switch {
	case s.IP != nil:
		address, _, _ := strings.Cut(s.IP.Address, "/")
		return "ip " + address
	case s.Systemd != nil:
		return "systemd " + s.Systemd.Unit
	case s.LSB != nil:
		return "lsb " + s.LSB.Script
	case s.OCF != nil && len(s.OCF.Params) > 0:
		return fmt.Sprint("ocf ", s.OCF.Provider, ":", s.OCF.Type, s.OCF.Params)
	}
	return "service " + s.Name
}

// lingers names a live node, other than the one that would run it, that still has a service which was removed.
func (c Cluster) lingers(s *config.Service) string {
	for node := range c.View.Sessions.All() {
		r, reported := c.View.Services.Get(state.OnNode(node, s.Name))
		idle := r.State == state.Disabled || r.State == state.EnabledStandby
		if reported && !idle && node != c.View.Active(s.Domain) {
			return node
		}
	}
	return ""
}
