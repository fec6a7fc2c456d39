package swact

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"smd/internal/state"
)

// This file alone says whether a failover would work. It decides nothing: when the
// active dies, smd still tries every node that passes the filters.

// NoFailover says why the active's death would not end with the services running on a node, without an operator.
func (c Cluster) NoFailover(s Standing) string {
	active := c.View.Active(c.Domain.Name)
	why := cmp.Or(s.Barred, s.Lacks, s.Unreachable)
	if c.View.Paused() {
		why = cmp.Or(why, "automatic recovery is paused")
	}
	if why != "" || active == "" {
		return why
	}
	leftover, _ := c.leftoverObstacle()
	return cmp.Or(leftover.Why, c.quorumDiesWith(active, s.Node), c.unprovable(active), c.unguardedCopy())
}

// ReadyStandbys names the controllers to which a failover would work now, the best first.
func (c Cluster) ReadyStandbys() []string {
	names := []string{}
	for _, s := range c.Ranking(c.View.Active(c.Domain.Name)) {
		if c.NoFailover(s) == "" {
			names = append(names, s.Node)
		}
	}
	return names
}

// quorumDiesWith says why a standby would be left without a majority by the active's death.
func (c Cluster) quorumDiesWith(active, standby string) string {
	if c.Config.Etcd != nil || c.Config.Pair() || c.Domain.QuorumOptional {
		return ""
	}
	missing, _ := c.missingVotes(active, standby)
	switch left := len(c.Config.Nodes) - 1 - len(missing); {
	case 2*left > len(c.Config.Nodes):
		return ""
	case len(missing) == 0:
		return "no quorum would outlive " + active + ", as the cluster has no witness"
	}
	return "no quorum would outlive " + active + ", as " + strings.Join(missing, " and ")
}

// missingVotes says which nodes other than the active a standby could not count on, and why.
func (c Cluster) missingVotes(active, standby string) (reasons, nodes []string) {
	own, _ := c.View.Report(standby)
	for _, node := range c.Config.NodeNames() {
		report, _ := c.View.Report(node)
		var why string
		switch {
		case node == active:
			continue
		case c.View.Sessions.Rev(node) == 0:
			why = node + " is offline"
		case !c.View.Online(node):
			// That passes by itself, or else the node's lease runs out. So it is nobody's fault yet.
			reasons = append(reasons, "the daemon of "+node+" is restarting")
			continue
		case report.HasProblem(node, state.AlarmDisk, state.AlarmDataDirLost):
			why = node + " can store nothing"
		case report.NoVote:
			reasons = append(reasons, node+" has no vote yet")
			continue
		case slices.Contains(own.Unreached, node) || slices.Contains(report.Unreached, standby):
			why = fmt.Sprintf("%s cannot reach %s", standby, node)
		default:
			continue
		}
		reasons = append(reasons, why)
		nodes = append(nodes, node)
	}
	return reasons, nodes
}

// unprovable says why only an operator could tell that the active has stopped.
func (c Cluster) unprovable(active string) string {
	rec := c.record()
	target, _ := c.Config.Node(active)
	needsFence := rec.OutlastsLease || (rec.Dirty && !rec.OneFenceTry && c.takeoverWait(rec.Cover) == 0)
	switch {
	case rec.Stuck != "":
		return fmt.Sprintf("on %s, %s", active, rec.Stuck)
	case !needsFence || (c.Domain.QuorumOptional && rec.OnlyAddresses):
		return ""
	case rec.Paused:
		return active + " has yet to hear that the pause is over"
	case target.Fence == nil:
		return "nothing could show that " + active + " has stopped: it has no armed watchdog, fence agent or assume_stopped_after"
	}
	for _, node := range c.Config.Controllers() {
		if report, ok := c.View.Report(node); ok && report.HasProblem(active, state.AlarmFenceDevice) {
			return "the fence device of " + active + " does not answer " + node
		}
	}
	return Fencing{View: c.View, Target: target}.doubt()
}

func (c Cluster) unguardedCopy() string {
	for _, set := range c.copies() {
		if set.Record().Unguarded != "" {
			return "the primary of " + set.Service.Name + " may write alone before smd knows"
		}
	}
	return ""
}
