// Package rescue makes a new cluster out of what is left of an old one: one
// node's data directory, or a backup.
package rescue

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"smd/internal/config"
	"smd/internal/ha"
	"smd/internal/reconfig"
	"smd/internal/state"
)

// epochJump is the least by which an epoch grows, to pass those that the data does not know of.
const epochJump = 1000

// Request says how to make the new cluster.
type Request struct {
	// Node is its first member.
	Node string
	// File is that node's config file.
	File *config.Config
	// KeepConfig ignores what File says, even if it was edited.
	KeepConfig bool
	// OthersDown is the operator's word that no other old node runs anything.
	OthersDown bool
	// By and Now label the change.
	By  string
	Now time.Time
}

// Plan is what the new cluster starts from.
type Plan struct {
	Config  *config.Config `json:"-"`
	Version uint64         `json:"config_version"`
	// Notes tell the operator what was kept and what was changed.
	Notes []string `json:"notes"`

	entries []ha.Entry
}

func (p *Plan) notef(format string, args ...any) {
	p.Notes = append(p.Notes, fmt.Sprintf(format, args...))
}

// plan is pure. It keeps everything but what rests on a lease.
func (r Request) plan(verb string, entries []ha.Entry) (*Plan, error) {
	v := state.NewView().Apply(ha.Update{Reset: true, Rev: 1, Put: entries})
	stored, ok := v.Configs.Get(state.Current)
	if !ok {
		return nil, errors.New("the data holds no config that this smd can read; use another node, or a backup")
	}
	old, err := config.Parse("the stored config", []byte(stored.Source))
	if err != nil {
		return nil, fmt.Errorf("this smd cannot read the stored config; use the version that the cluster ran:\n%w", err)
	}
	p, c := &Plan{Config: old, Version: stored.Version}, &state.Change{}
	if err := r.chooseConfig(p, v, c); err != nil {
		return nil, err
	}
	for _, name := range domainNames(v, old, p.Config) {
		if err := r.closeEpoch(p, old, v, name, c); err != nil {
			return nil, err
		}
	}
	for _, n := range p.Config.Nodes {
		if admin := v.Admin(n.Name); admin != state.Unlocked {
			p.notef("%s stays %s.", n.Name, admin)
		}
	}
	// That a node was off once says nothing of the time that the data has missed.
	for node := range v.Fences.All() {
		v.Fences.Delete(c, node)
	}
	for name := range v.Jobs.All() {
		p.notef("The job %s becomes lost.", name)
	}
	if s, ok := v.Strategies.Get(state.Current); ok {
		p.notef("A strategy is stored, in the state %s. If it was under way, it carries on from there.", s.State)
	}
	c.Log("recovered", "cluster", fmt.Sprintf("%s %s the cluster on %s", r.By, verb, r.Node))
	origin := state.Origin{Node: r.Node, Wall: r.Now}
	for _, checkpoint := range v.Clocks.All() {
		origin.Clock.Time = max(origin.Clock.Time, checkpoint.Time)
	}
	p.entries = overlay(entries, c.Txn(origin).Then)
	return p, nil
}

// chooseConfig takes the file only if it was edited. One that the cluster has had before is merely stale.
func (r Request) chooseConfig(p *Plan, v *state.View, c *state.Change) error {
	history := reconfig.History(v)
	seen := slices.IndexFunc(history, func(past state.Config) bool { return past.Source == r.File.Source })
	switch {
	case r.File.Cluster != p.Config.Cluster:
		return fmt.Errorf("the data is of cluster %s, but the config file is for %s", p.Config.Cluster, r.File.Cluster)
	case r.KeepConfig || r.File.Hash() == p.Config.Hash():
		p.notef("The config stays at version %d.", p.Version)
	case seen >= 0 && reconfig.SameCluster(p.Config, r.File) == nil:
		p.notef("The config stays at version %d; the local file is the older version %d.", p.Version, history[seen].Version)
	default:
		differences := reconfig.Differences(p.Config, r.File)
		p.Config, p.Version = r.File, p.Version+1
		reconfig.Archive(v, c)
		v.Configs.Put(c, state.Current, state.Config{
			Version: p.Version, Source: r.File.Source, By: r.By, Time: r.Now.UTC(), Summary: "in a recovery: " + differences,
		})
		p.notef("The local file becomes version %d of the config. It differs in %s.", p.Version, differences)
	}
	if _, member := p.Config.Node(r.Node); !member {
		return fmt.Errorf("%s is not a node of version %d of the config; add it to the file", r.Node, p.Version)
	}
	return reconfig.SameCluster(p.Config, r.File)
}

func domainNames(v *state.View, configs ...*config.Config) (names []string) {
	for name := range v.Domains.All() {
		names = append(names, name)
	}
	for _, cfg := range configs {
		for _, d := range cfg.Domains {
			names = append(names, d.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// closeEpoch leaves a domain as if its holder had just died. The data may be
// old, so any other controller may have been the last holder, whatever it says.
func (r Request) closeEpoch(p *Plan, old *config.Config, v *state.View, name string, c *state.Change) error {
	if v.Domains.Unreadable(name) {
		return fmt.Errorf("this smd cannot read the record of domain %s; use the version that the cluster ran", name)
	}
	was := v.Domains.Value(name)
	// The wall clock keeps epochs growing when one backup is restored twice.
	rec := state.Domain{Epoch: max(was.Epoch+epochJump, uint64(max(0, r.Now.Unix())))}
	if _, kept := p.Config.Domain(name); !kept {
		v.Domains.Put(c, name, rec)
		return nil
	}
	if s := v.Swacts.Value(name); s.Open() {
		s.Phase, s.Reason = state.Failed, "the cluster was recovered meanwhile"
		v.Swacts.Put(c, name, s)
	}
	others := slices.DeleteFunc(old.Controllers(), func(node string) bool { return node == r.Node })
	if len(others) == 0 || r.OthersDown {
		rec.Previous = r.Node
		v.Domains.Put(c, name, rec)
		p.notef("Domain %s jumps from epoch %d to %d.", name, was.Epoch, rec.Epoch)
		return nil
	}
	rec.Holder, rec.Dirty, rec.Protection = others[max(0, slices.Index(others, was.Holder))], true, protection(old, v, name)
	if rec.Holder == was.Holder && was.Stuck != "" {
		rec.Stuck, rec.Protection = was.Stuck, 0
	}
	v.Domains.Put(c, name, rec)
	switch _, member := p.Config.Node(rec.Holder); {
	case rec.Protection != 0:
		p.notef("Domain %s jumps from epoch %d to %d, and once the cluster runs it waits %s more, in case %s still runs it.", name, was.Epoch, rec.Epoch, rec.Protection, rec.Holder)
	case member:
		p.notef("Domain %s jumps from epoch %d to %d. Another controller may still run it, so it stays down until %s is fenced or back, "+
			"or you run 'smd node confirm-down %[4]s' with every old controller off.", name, was.Epoch, rec.Epoch, rec.Holder)
	default:
		return fmt.Errorf("%s may still run domain %s, and the new config does not list it; once every old controller is off, add --confirm-down", rec.Holder, name)
	}
	return nil
}

// protection is how long another node's services may outlast the old cluster's quorum. Zero is for ever.
func protection(old *config.Config, v *state.View, name string) time.Duration {
	// A daemon that was restarting held a longer lease.
	const restartLease = 30 * time.Second
	lease := old.Timing.Lease
	for _, s := range v.Sessions.All() {
		if s.Away {
			lease = max(restartLease, old.Timing.Lease+time.Second)
		}
	}
	spec, _ := old.Domain(name)
	was := v.Domains.Value(name)
	assumed := cmp.Or(spec.AssumeStoppedAfter, was.Protection)
	switch {
	case old.Pair() || was.Pair:
		return 0 // its active keeps running without quorum
	case !old.Dirty(name) && !was.Dirty:
		return lease
	case assumed == 0:
		return 0
	}
	return lease + assumed
}

func overlay(entries []ha.Entry, ops []ha.Op) []ha.Entry {
	entries = slices.DeleteFunc(slices.Clone(entries), func(e ha.Entry) bool {
		return e.Lease != 0 || slices.ContainsFunc(ops, func(op ha.Op) bool { return op.Key == e.Key })
	})
	for _, op := range ops {
		if !op.Delete {
			entries = append(entries, ha.Entry{Key: op.Key, Value: op.Value})
		}
	}
	return entries
}
