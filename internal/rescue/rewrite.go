// Package rescue makes a new cluster out of what is left of an old one: one
// node's data directory, or a backup.
package rescue

import (
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"smd/internal/config"
	"smd/internal/ha"
	"smd/internal/reconfig"
	"smd/internal/replica"
	"smd/internal/state"
	"smd/internal/text/say"
	"smd/internal/trust"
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

	standpoint standpoint
	fromBackup bool
	// self is the identity that this node's daemon will have. It is zero if the data directory has none yet.
	self state.Identity
}

// Plan is what the new cluster starts from.
type Plan struct {
	Config  *config.Config `json:"-"`
	Version uint64         `json:"config_version"`
	// Notes tell the operator what was kept and what was changed.
	Notes []string `json:"notes"`
	// ConfirmDown lists the old controllers that keep a domain down until they are fenced or confirmed down.
	ConfirmDown []string `json:"confirm_down,omitempty"`

	entries []ha.Entry
	trusted trust.Memory
}

func (p *Plan) notef(format string, args ...any) {
	p.Notes = append(p.Notes, fmt.Sprintf(format, args...))
}

// plan works out the new cluster's records, without I/O. It drops those that are bound to a lease.
func (r Request) plan(verb string, entries []ha.Entry) (*Plan, error) {
	v := state.NewView().Apply(ha.Update{Reset: true, Rev: 1, Put: entries})
	judge, vouched := r.judgeConfig(v)
	p := &Plan{}
	if !vouched && r.standpoint.lastRun != nil {
		entries = r.withLastRun(p, &judge, v, entries)
		v = state.NewView().Apply(ha.Update{Reset: true, Rev: 1, Put: entries})
		vouched = true
	}
	stored, ok := v.Configs.Get(state.Current)
	if !ok {
		return nil, errors.New("the data holds no config that this smd can read; use another node, or a backup")
	}
	old, err := config.ParseStored("the stored config", []byte(stored.Source))
	if err != nil {
		return nil, fmt.Errorf("this smd cannot read the stored config; use the version that the cluster ran:\n%w", err)
	}
	// Only that wait tells of controllers that no config lists, or that a spare has replaced.
	if v.Lineages.Value(state.Current).Unsettled && !r.OthersDown {
		return nil, errors.New("the data was saved while store-went-back was raised, so a controller that its config does not show may still run a domain; " +
			"once every old controller is off, add --confirm-down")
	}
	p.Config = old
	p.Version = stored.Version
	c := &state.Change{}
	if err := r.chooseConfig(p, v, c, vouched); err != nil {
		return nil, err
	}
	// The old cluster may have run either last. The data may be old, and even an earlier version may have been applied again since.
	configs := []*config.Config{old, r.File}
	for _, last := range configs {
		if err := r.checkDropped(last, p.Config); err != nil {
			return nil, err
		}
	}
	if err := r.vouch(p, judge, v, c); err != nil {
		return nil, err
	}
	if r.OthersDown {
		forgetWhatRan(v, c)
	}
	for _, name := range domainNames(v, old, p.Config) {
		if err := r.closeEpoch(p, configs, v, name, c); err != nil {
			return nil, err
		}
	}
	if !r.OthersDown && len(p.ConfirmDown) == 0 {
		if err := r.awaitUnknownDomains(p, configs, v, c); err != nil {
			return nil, err
		}
	}
	if slices.ContainsFunc(configs, func(cfg *config.Config) bool { return len(cfg.Controllers()) > 1 }) {
		r.distrustCopies(p, v, c)
	}
	for _, n := range p.Config.Nodes {
		if admin := v.Admin(n.Name); admin != state.Unlocked {
			p.notef("%s stays %s.", n.Name, admin)
		}
	}
	// Drop the fence records: a node that was off when the data was saved may have been on since.
	for node := range v.Fences.All() {
		v.Fences.Delete(c, node)
	}
	for node := range v.Devices.All() {
		// After a restore, the device of this node's name may be this very machine's. And the other
		// of a pair may still be taking its turns to fence, of which the new cluster knows nothing.
		if (r.fromBackup && node == r.Node) || (slices.ContainsFunc(configs, (*config.Config).Pair) && node != r.Node) || mayBeReplaced(configs, node) {
			v.Devices.Delete(c, node)
		}
	}
	for name := range v.Jobs.All() {
		p.notef("The job %s becomes lost.", name)
	}
	// The new ID lets nodes of the old cluster, should they return, see that this one has replaced it.
	lineage := v.Lineages.Value(state.Current).Successor(strings.ToLower(rand.Text()[:16]))
	// A domain that is added later may be one that the old cluster had.
	lineage.MinEpoch = max(lineage.MinEpoch, uint64(max(0, r.Now.Unix())))
	v.Lineages.Put(c, state.Current, lineage)
	c.Log(state.EventRecovered, "cluster", fmt.Sprintf("%s %s the cluster on %s", r.By, verb, r.Node))
	origin := state.Origin{Node: r.Node, Wall: r.Now}
	origin.Clock.Era, origin.Clock.Time = v.LastTime()
	p.entries = overlay(entries, c.Txn(origin).Then)
	return p, nil
}

// chooseConfig takes the file only if it was edited. One that the cluster has had before is merely stale.
func (r Request) chooseConfig(p *Plan, v *state.View, c *state.Change, vouched bool) error {
	history := reconfig.History(v)
	seen := slices.IndexFunc(history, func(past state.Config) bool { return past.Source == r.File.Source })
	switch {
	case r.File.Cluster != p.Config.Cluster:
		return fmt.Errorf("the data is of cluster %s, but the config file is for %s", p.Config.Cluster, r.File.Cluster)
	case r.KeepConfig || r.File.Source == p.Config.Source || (vouched && r.File.Hash() == p.Config.Hash()):
		p.notef("The config stays at version %d.", p.Version)
	case seen >= 0 && !vouched:
		return fmt.Errorf("the local file is the older version %d, and no controller has vouched for version %d, which differs in %s; "+
			"if you trust the data, add --keep-config, and to take the file, add a comment to it", history[seen].Version, p.Version, reconfig.Differences(p.Config, r.File))
	case seen >= 0 && reconfig.SameCluster(p.Config, r.File) == nil:
		p.notef("The config stays at version %d; the local file is the older version %d.", p.Version, history[seen].Version)
	default:
		differences := reconfig.Differences(p.Config, r.File)
		p.Config = r.File
		p.Version = p.Version + 1
		reconfig.Archive(v, v.Configs.Value(state.Current), c)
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
		names = append(names, cfg.DomainNames()...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// closeEpoch leaves a domain as if its holder had just died. The data may be
// old, so any other controller may have been the last holder, whatever it says.
// No wait would show that it has stopped: it may have become the only voter since, and then it runs for ever.
func (r Request) closeEpoch(p *Plan, configs []*config.Config, v *state.View, name string, c *state.Change) error {
	if v.Domains.Unreadable(name) {
		return fmt.Errorf("this smd cannot read the record of domain %s; use the version that the cluster ran", name)
	}
	was := v.Domains.Value(name)
	// The wall clock keeps epochs growing when one backup is restored twice.
	rec := state.Domain{Epoch: max(was.Epoch+epochJump, uint64(max(0, r.Now.Unix())))}
	others := r.otherControllers(configs, name)
	// This machine may be a spare, or a copy, which has only the name of one that may have run the domain. If it is the same, its daemon will say so.
	awaitsOwnName := slices.ContainsFunc(configs, func(cfg *config.Config) bool {
		return len(cfg.Nodes) > 1 && (was.Holder == r.Node || slices.Contains(cfg.Controllers(), r.Node))
	})
	if len(others) == 0 && awaitsOwnName {
		others = []string{r.Node}
	}
	if _, kept := p.Config.Domain(name); !kept {
		if _, ran := configs[0].Domain(name); (ran || was.Holder != "") && len(others) > 0 && !r.OthersDown {
			return fmt.Errorf("an old controller may still run domain %s, which the new config lacks; remove it once the cluster runs, or if every old controller is off, add --confirm-down", name)
		}
		v.Domains.Put(c, name, rec)
		return nil
	}
	if s := v.Swacts.Value(name); s.Open() {
		s.Phase = state.Failed
		s.Reason = "the cluster was recovered meanwhile"
		v.Swacts.Put(c, name, s)
	}
	if len(others) == 0 || r.OthersDown || linkDecides(append(slices.Clip(configs), p.Config), was, name) {
		rec.Previous = r.Node
		v.Domains.Put(c, name, rec)
		r.noteWait(p, v, name, rec.Epoch, nil)
		return nil
	}
	rec.Holder = others[max(0, slices.Index(others, was.Holder))]
	rec.Identity = lastIdentity(v, name, rec.Holder)
	rec.Dirty = true
	if rec.Holder == was.Holder {
		rec.Stuck = was.Stuck
	}
	v.Domains.Put(c, name, rec)
	awaited := others
	if awaitsOwnName && !slices.Contains(awaited, r.Node) {
		awaited = append(awaited, r.Node)
	}
	if err := awaitEach(p, v, name, awaited, rec.Holder, c); err != nil {
		return err
	}
	r.noteWait(p, v, name, rec.Epoch, awaited)
	return nil
}

// noteWait tells of a domain's new epoch, and of the nodes that the operator must see to.
func (r Request) noteWait(p *Plan, v *state.View, domain string, epoch uint64, awaited []string) {
	var names []string
	for _, node := range awaited {
		if !r.needsWord(v, domain, node) {
			continue
		}
		if !slices.Contains(p.ConfirmDown, node) {
			p.ConfirmDown = append(p.ConfirmDown, node)
		}
		if node == r.Node {
			node = "the old " + node
		}
		names = append(names, node)
	}
	note := fmt.Sprintf("Domain %s jumps from epoch %d to %d.", domain, v.Domains.Value(domain).Epoch, epoch)
	switch len(names) {
	case 0:
		p.notef("%s", note)
	case 1:
		p.notef("%s It stays down until %s, which may still run it, is fenced or confirmed down.", note, names[0])
	default:
		p.notef("%s Since %s may still run it, it stays down until each is fenced or confirmed down.", note, say.Or(names))
	}
}

// linkDecides reports whether a domain has had only addresses that need no quorum, so that the link shows who still has them.
func linkDecides(configs []*config.Config, was state.Domain, name string) bool {
	return (was.Holder == "" || was.OnlyAddresses) && !slices.ContainsFunc(configs, func(cfg *config.Config) bool {
		d, _ := cfg.Domain(name)
		return !d.QuorumOptional
	})
}

// forgetWhatRan takes the operator's word that no old machine runs anything.
func forgetWhatRan(v *state.View, c *state.Change) {
	for key := range v.Leftovers.All() {
		v.Leftovers.Delete(c, key)
	}
	for key, r := range v.Services.All() {
		if r.NeedsNoLease() {
			v.Services.Delete(c, key)
		}
	}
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

// distrustCopies makes every copy of every promotable service stale. The data may be old,
// so any other copy may have been promoted since, whatever it says.
func (r Request) distrustCopies(p *Plan, v *state.View, c *state.Change) {
	replica.Distrust(v, "the cluster was recovered from data that may have missed a promotion", c, p.Config, r.File)
	for _, set := range replica.All(p.Config, v) {
		last := "The data names no primary of " + set.Service.Name
		if primary := set.Record().Primary; primary != "" {
			last = "The last primary of " + set.Service.Name + " that the data knows of is " + primary
		}
		p.notef("%s. No copy is promoted until you choose one with 'smd swact --to NODE --accept-data-loss'; 'smd replica list' compares them.", last)
	}
}
