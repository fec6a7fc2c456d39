package swact

import (
	"cmp"
	"slices"
	"time"

	"smd/internal/state"
)

// This file decides for a domain whose quorum is optional. With quorum the store chooses the holder, as for any
// domain. Without it a node takes the addresses if nobody answers for them, and the guards settle a tie by Rank.

// linkSettles is how long two holders may need to hear each other. Until then the store must not choose, since it could pick the one that is about to yield.
const linkSettles = time.Second

// Link is what a node has heard when it asked who has a domain's addresses.
type Link struct {
	// Silences counts the latest rounds of questions that nobody has answered.
	Silences int
	// AnsweredBy is the MAC address of the host that has answered the last one. Trouble says why the node cannot ask.
	AnsweredBy, Trouble string
}

func (l Link) describe() string {
	switch {
	case l.Trouble != "":
		return "this node cannot ask who has its addresses: " + l.Trouble
	case l.AnsweredBy != "":
		return "the host with the MAC address " + l.AnsweredBy + " answers for its addresses"
	}
	return "this node is asking whether a host answers for its addresses"
}

// Rank says which of two holders keeps the addresses: the higher. The name breaks a tie between two configs.
func (c Cluster) Rank(node string) uint64 {
	nodes := c.Config.NodesOf(c.Domain)
	var tie uint16
	for _, letter := range []byte(node) {
		tie = tie*31 + uint16(letter)
	}
	place := slices.Index(append(nodes, node), node)
	return uint64(1<<16-place)<<16 | uint64(tie)
}

// takeByLink decides for a node that has neither a lease nor the addresses.
func (d *decider) takeByLink() {
	why := cmp.Or(d.GiveWay, d.Leave, d.Unfit, d.unmet(), d.Standing(d.Node).bar)
	switch {
	case why != "":
	case !d.Domain.Allows(d.Node):
		why = "the domain does not run on this node"
	case d.View.Paused() && d.lastActive() != d.Node:
		why = "automatic recovery is paused"
	case !d.Stopped:
		why = "this node is not clean yet"
	case d.Link.Silences <= d.placeInLine():
		d.Asks = true
		why = d.Link.describe()
	default:
		d.Kept = d.nextEpoch()
		d.holdByLink()
		return
	}
	d.Why = "this node holds no lease, and " + why
}

// placeInLine has the nodes take turns, the last holder after all others.
func (d *decider) placeInLine() int {
	nodes := slices.DeleteFunc(d.Config.NodesOf(d.Domain), func(node string) bool { return node == d.lastActive() })
	return slices.Index(append(nodes, d.Node), d.Node)
}

func (d *decider) unmet() string {
	if d.Unmet == "" {
		return ""
	}
	return d.Unmet + ", which the domain needs, is not running"
}

// holdByLink decides for a node that has the addresses, and no live session in the record.
func (d *decider) holdByLink() {
	// A lease from before the loss of quorum may be left in the store. Its node has shown that it lives once it has reported again.
	active := d.View.Active(d.Domain.Name)
	_, reported := d.View.Report(active)
	switch {
	case d.Session != 0 && reported && d.View.Reports.Rev(active) > d.View.Sessions.Rev(d.Node):
		d.Why = active + " is active"
	case !d.Domain.Allows(d.Node):
		d.Why = "the domain does not run on this node"
	case d.Unfit != "" && !d.View.Paused():
		d.Why = d.Unfit
	case d.Unmet != "" && d.Missing != "" && !d.View.Paused():
		d.Why = d.unmet()
	case d.runUnleased("this node holds the addresses without a lease, as no other host answers for them") && d.Session != 0:
		d.tellStore()
	}
}

// tellStore has the record follow the link. A claim keeps the running epoch unless the store has moved on.
func (d *decider) tellStore() {
	switch rec, settled := d.record(), d.Joined.Add(linkSettles); {
	case d.Now < settled:
		d.wakeAt(settled)
	case !d.Reported || d.NoClaim != "" || d.View.Active(d.Domain.Name) != "":
	case rec.Holder == d.Node && rec.Epoch == d.Kept && !d.View.KnownOff(d.Domain.Name):
		d.resume()
	case rec.Holder == d.Node && d.Identity.Continues(rec.Identity):
		// It was clean of the recorded epoch when it took the addresses.
		if _, unclean := d.leftoverObstacle(); !unclean {
			d.claim()
		}
	default:
		// The last holder may have run more than addresses, under an earlier config.
		if o := d.holderObstacle(); o.Wait != 0 && d.awaitsHolder(o) {
			return
		}
		if _, obstructed := d.Obstacle(); !obstructed {
			d.claim()
		}
	}
}

// awaitsLink holds a claim back while a node that the store has lost may hold the addresses. A swact has just stopped the only holder.
func (d *decider) awaitsLink() bool {
	if s, moving := d.moving(); !d.Domain.QuorumOptional || !d.Domain.Allows(d.Node) || (moving && s.Phase == state.Stopping && d.record().Holder == "") {
		return false
	}
	d.Asks = true
	if d.Link.Silences > 0 || d.Link.Trouble != "" {
		return false
	}
	d.Why = "no node is active in the store, and " + d.Link.describe()
	return true
}
