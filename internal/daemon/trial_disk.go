package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"smd/internal/config"
	"smd/internal/engine"
	"smd/internal/sys/durable"
	"smd/internal/sys/proc"
)

// A node that boots cut off goes by the config on its disk, and starts all in it that needs no quorum.
// A node with a bad disk still follows a change, and the others would count on that. So a change
// that takes such a service from a node is refused unless the node can store it.

// diskPatience is how long a trial waits for a write.
const diskPatience = 3 * time.Second

// checkDisk makes sure that the node would neither go back to a service that next takes from it, nor forget one that next brings.
func (d *daemon) checkDisk(running, next *config.Config) error {
	// The store's log may hold the running config even if the copy is older.
	service := cmp.Or(takesAway(d.trustFiles.bootsBy.Load(), next, d.Node), takesAway(running, next, d.Node))
	risk := "after a reboot it could start " + service + " as it was"
	if service == "" {
		service = bringsSurvivor(running, next, d.Node)
		risk = "after a crash it could leave " + service + " running unknown"
	}
	if service == "" {
		return nil
	}
	ctx, cancel := context.WithTimeoutCause(d.done, diskPatience, errors.New("writes hang"))
	defer cancel()
	if _, err := proc.Abandonable(ctx, func() (any, error) { return nil, d.saveTrustAgain() }); err != nil {
		return fmt.Errorf("smd cannot store the config in %s (%s), so %s; mend that disk first, or power the node off",
			d.DataDir, durable.Cause(err), risk)
	}
	return nil
}

// leavingWithWork lists the online nodes that next removes, and whose disks must take it all the same.
func leavingWithWork(s *engine.Snapshot, next *config.Config) []config.Node {
	return slices.DeleteFunc(slices.Clone(s.Config.Nodes), func(n config.Node) bool {
		_, stays := next.Node(n.Name)
		return stays || !s.Stored.Online(n.Name) || !diskIsBehind(s, n.Name) && takesAway(s.Config, next, n.Name) == ""
	})
}

// diskIsBehind reports whether only the node itself can say what it would start after a boot.
func diskIsBehind(s *engine.Snapshot, node string) bool {
	return s.Stored.Reports.Value(node).Unsaved != 0
}

// diskStaysBehind gives a sound disk the time to store what its node has just taken up.
func (d *daemon) diskStaysBehind(node string) bool {
	ctx, cancel := context.WithTimeout(d.done, diskPatience)
	defer cancel()
	_, err := d.await(ctx, func(s *engine.Snapshot) bool { return !diskIsBehind(s, node) })
	return err != nil
}

// takesAway names a service that a node starts without quorum under one config, and not as the same thing under the next.
func takesAway(old, next *config.Config, node string) string {
	kept := map[string]string{}
	for _, s := range startsWithoutQuorum(next, node) {
		kept[s.Name] = s.Fingerprint()
	}
	for _, s := range startsWithoutQuorum(old, node) {
		if kept[s.Name] != s.Fingerprint() {
			return s.Name
		}
	}
	return ""
}

// bringsSurvivor names a service that is new on a node, and that would run on if guard and daemon died.
func bringsSurvivor(old, next *config.Config, node string) string {
	had := map[string]bool{}
	for _, s := range startsWithoutQuorum(old, node) {
		had[s.Name] = true
	}
	for _, s := range startsWithoutQuorum(next, node) {
		if !had[s.Name] && s.OutlivesSmd() {
			return s.Name
		}
	}
	return ""
}

func startsWithoutQuorum(cfg *config.Config, node string) (services []*config.Service) {
	if !slices.Contains(cfg.Controllers(), node) {
		return nil
	}
	for s := range cfg.ForNode(node).Services() {
		if d, _ := cfg.Domain(s.Domain); s.AllowedOn(node) && (s.NeedsNoLease() || d.QuorumOptional) {
			services = append(services, s)
		}
	}
	return services
}
