package rescue

import (
	"fmt"
	"slices"
	"time"

	"smd/internal/config"
	"smd/internal/reconfig"
	"smd/internal/state"
)

// lastConfigs lists the configs that the old cluster may have run last, the stored one first.
// The data may be old, so a file that it does not know may be a later version.
func (r Request) lastConfigs(stored *config.Config, v *state.View) []*config.Config {
	configs := []*config.Config{stored}
	if !slices.ContainsFunc(reconfig.History(v), func(past state.Config) bool { return past.Source == r.File.Source }) {
		configs = append(configs, r.File)
	}
	return configs
}

// otherControllers lists the controllers of those configs, apart from this node. The data may be old, so any
// may have joined a domain's nodes since. Those that are known to be among them come first.
func (r Request) otherControllers(configs []*config.Config, domain string) (others []string) {
	d, _ := configs[0].Domain(domain)
	nodes := configs[0].NodesOf(d)
	for _, cfg := range configs {
		nodes = append(nodes, cfg.Controllers()...)
	}
	for _, node := range nodes {
		if node != r.Node && !slices.Contains(others, node) {
			others = append(others, node)
		}
	}
	return others
}

// checkDropped refuses to forget a controller whose all-active services may go on, as they need no lease.
// It also refuses to give a domain something that an old node may run outside it, since each domain waits only for itself.
func (r Request) checkDropped(stored, next *config.Config) error {
	if name, moved := reconfig.MovedIntoDomain(stored, next); moved && !r.OthersDown && len(stored.Controllers()) > 1 {
		return fmt.Errorf("the new config moves %s to another domain, and an old controller may still run it; make that change once the cluster runs, or if every old controller is off, add --confirm-down", name)
	}
	for _, node := range stored.Controllers() {
		if stored.HasAllActive() && !r.OthersDown && node != r.Node && !slices.Contains(next.Controllers(), node) {
			return fmt.Errorf("%s may still run its all-active services, and the new config does not list it as a controller; once every old controller is off, add --confirm-down", node)
		}
	}
	return nil
}

// protection is how long another node's services may outlast the old cluster's quorum,
// whichever of the configs it ran. Zero is for ever.
func protection(configs []*config.Config, v *state.View, name string) (longest time.Duration) {
	if v.Paused() {
		return 0 // whoever has held it since keeps it running
	}
	was := v.Domains.Value(name)
	for i, cfg := range configs {
		if i > 0 {
			// The record is of the stored config. Only its watchdog carries over to a later one that keeps it.
			was = state.Domain{Cover: state.Cover{Protection: was.Watchdog}}
			if slices.ContainsFunc(cfg.Nodes, func(n config.Node) bool { return !n.Witness && n.Watchdog == nil }) {
				was.Protection = 0
			}
		}
		wait := protectionUnder(cfg, was, name)
		if wait == 0 {
			return 0
		}
		longest = max(longest, wait)
	}
	return longest
}

func protectionUnder(cfg *config.Config, was state.Domain, name string) time.Duration {
	// A daemon that was restarting held a longer lease, and the data may be from before that.
	const restartLease = 30 * time.Second
	lease := max(restartLease, cfg.Timing.Lease+time.Second)
	spec, _ := cfg.Domain(name)
	assumed := spec.AssumeStoppedAfter
	// The wait for one try of a fence says nothing of how long an agent takes to stop.
	if !was.OneFenceTry || !cfg.Dirty(name) {
		assumed = max(assumed, was.Protection)
	}
	switch {
	case cfg.Pair() || spec.QuorumOptional || was.OutlastsLease:
		return 0 // its active keeps running without quorum
	case was.Holder != "" && was.Session == 0 && was.Protection == 0:
		return 0 // an earlier recovery wrote this record, and found no end to the wait
	case !cfg.Dirty(name) && !was.Dirty:
		return lease
	case assumed == 0:
		return 0
	}
	return lease + assumed
}
