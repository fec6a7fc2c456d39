// Package swact decides who is active. It is pure.
//
// Every controller runs Decide for every domain, and acts only for itself: the
// active hands over and releases, and the best of the others claims.
package swact

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"smd/internal/ha"
	"smd/internal/state"
	"smd/internal/sys/clock"
)

// Local is what a node knows of a domain that the store does not.
type Local struct {
	Node     string
	Identity state.Identity
	// Uptime is the reading of the node's own clock.
	Uptime clock.Instant
	// ResetWithin is what the guard has confirmed of its watchdog. It is zero if none counts.
	ResetWithin time.Duration
	// Session is zero unless the node holds a lease now. Joined is when it began.
	Session ha.SessionID
	Joined  state.Time
	// AwaitsLease says why the node may not take a lease yet, if it knows.
	AwaitsLease string
	// Closed is the last epoch that this node's guard has closed.
	Closed uint64
	// SelfRenewing says that the guard's deadline may be later than the store's.
	SelfRenewing bool
	// Kept is the epoch that the guard is told to keep past the lease, or zero. MayKeep is true until it has confirmed that it keeps none.
	Kept    uint64
	MayKeep bool
	// Link is what has come of Decision.Asks.
	Link Link
	// Unfit says why the node could not serve clients, by its node checks. Unmet names an all-active service that the domain needs, and that is not up.
	Unfit, Unmet string
	// FreeSince is since when Decision.Free has been true.
	FreeSince state.Time
	// RankedSince is since when Decision.Ranked has been true.
	RankedSince state.Time
	// FitSince is since when each session has been in Decision.Fit, and CrowdingSince since when Decision.Crowding has been true.
	FitSince      map[ha.SessionID]state.Time
	CrowdingSince state.Time
	// YieldTo is a node whose copy of a service should be promoted instead of this one's, and YieldWhy the reason.
	YieldTo, YieldWhy string
	// Leave says why the node must give the domain up without waiting.
	Leave string
	// NoClaim says why the node may claim nothing now, whatever its stored report says.
	NoClaim string
	// LeaseInDoubt says that the store may have ended the holder's lease before the holder's own deadline.
	LeaseInDoubt bool
	// GiveWay says why it must stop at once, since another cluster runs the domain too.
	GiveWay string
	// Blocker names what a planned swact is waiting for.
	Blocker string

	// Services counts the domain's services.
	Services int
	// Stopped says that nothing of the domain is on the node or on its way.
	Stopped bool
	// Stuck describes a stop that failed.
	Stuck string
	// Settled says that every service is up or is not coming up, and Missing
	// names a critical one that is not.
	Settled bool
	Missing string
	// Quiet says that the services are settled under the present config, and that no stop is under way or has failed.
	Quiet bool
	// Lingers says that the node has, or is to start, something that a kill is not sure to end.
	Lingers bool
	// Spent names the services that are down with a stored mark, and have been tried in this epoch.
	Spent []string
	// CutOff says that a node check has failed for long enough that a peer with the same fault has said so.
	CutOff bool
	// Reported says that the store has everything that the node has to say of itself.
	Reported bool
}

// Decision is what one node does about one domain.
type Decision struct {
	// Epoch is the epoch that this node holds, or zero. Any other must be closed.
	Epoch uint64
	// Run says that the services should run here. Without it they stop.
	Run bool
	// Keep says that the epoch is to outlast the lease, and Unbacked that no live session holds it in the store.
	Keep, Unbacked bool
	// Asks says that the link should be asked whether a host answers for the domain's addresses.
	Asks bool
	Why  string
	// Change, if any, is to be stored.
	Change *state.Change
	// QuarantineReason says why the services in Local.Spent are quarantined on this node.
	QuarantineReason string
	// Suspect is a service to quarantine before it starts, since controllers die when it does.
	Suspect string
	// Covered says that the stored record allows the start of something that lingers.
	Covered bool
	// Free says that the domain is there to be claimed.
	Free bool
	// Ranked says that nothing keeps this node from a claim any more but its turn.
	Ranked bool
	// Fit lists the sessions of the nodes against which nothing is known. Crowding says that the domain is to make room for another.
	Fit      []ha.SessionID
	Crowding bool
	// Move, if set, is a planned swact to ask for together with Change. If it is refused, so is Change.
	Move *Request
	// Wake is when to decide again even if nothing changes.
	Wake state.Time
}

type decider struct {
	Cluster
	Local
	Decision
}

// Decide works out what a node does about a domain now.
func Decide(c Cluster, l Local) Decision {
	d := &decider{Cluster: c, Local: l}
	name, rec := c.Domain.Name, c.record()
	switch {
	case c.View.Domains.Unreadable(name) || c.View.Sessions.Unreadable(rec.Holder):
		d.Why = "the record of who is active cannot be read"
	case l.Session != 0 && rec.Holder == l.Node && rec.Session == l.Session:
		d.hold()
	case l.Kept != 0 && c.Domain.QuorumOptional:
		d.holdByLink()
	case l.Kept != 0:
		d.holdUnleased()
	case l.Session == 0 && c.Domain.QuorumOptional:
		d.takeByLink()
	case l.Session == 0:
		d.Why = cmp.Or(l.AwaitsLease, "this node holds no lease")
	case rec.Holder == l.Node && l.Identity.Continues(rec.Identity):
		d.releaseLapsed()
	case c.View.Active(name) != "":
		d.Why = rec.Holder + " is active"
	default:
		d.takeOver()
	}
	return d.Decision
}

func (d *decider) change() *state.Change {
	if d.Change == nil {
		d.Change = &state.Change{}
	}
	return d.Change
}

func (d *decider) putRecord(rec state.Domain) { d.View.Domains.Swap(d.change(), d.Domain.Name, rec) }

func (d *decider) putSwact(s state.Swact) { d.View.Swacts.Swap(d.change(), d.Domain.Name, s) }

func (d *decider) log(kind state.EventKind, format string, args ...any) {
	d.change().Log(kind, d.Domain.Name, fmt.Sprintf(format, args...))
}

func (d *decider) wakeAt(t state.Time) { d.Wake = clock.Earliest(d.Wake, t) }

// step records that a step of a swact has ended now.
func (c Cluster) step(s state.Swact, node, action string) state.Swact {
	s.Steps = append(slices.Clone(s.Steps), state.SwactStep{Node: node, Action: action, Took: max(0, c.Now.Sub(s.LastStepEnded))})
	s.LastStepEnded = c.Now
	return s
}

// begin returns the domain's next swact, as it is when the active starts to stop.
func (c Cluster) begin(cause state.Cause, from, to, reason string) state.Swact {
	return state.Swact{
		ID: c.swact().ID + 1, Cause: cause, From: from, To: to, Reason: reason,
		Phase: state.Stopping, Epoch: c.record().Epoch, Began: c.Now, LastStepEnded: c.Now,
	}
}
