// Package swact decides who is active. It is pure.
//
// Every controller runs Decide for every domain, and acts only for itself: the
// active hands over and releases, and the best of the others claims.
package swact

import (
	"fmt"
	"slices"

	"smd/internal/clock"
	"smd/internal/ha"
	"smd/internal/state"
)

// Local is what a node knows of a domain that the store does not.
type Local struct {
	Node string
	// Session is zero unless the node holds a lease now. Joined is when it began.
	Session ha.SessionID
	Joined  state.Time
	// Closed is the last epoch that this node's guard has closed.
	Closed uint64
	// Coasting says that the guard's deadline may be later than the store's.
	Coasting bool
	// FreeSince is since when Decision.Free has been true.
	FreeSince state.Time
	// Leave says why the node must give the domain up without waiting.
	Leave string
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
	Why string
	// Change, if any, is to be stored.
	Change *state.Change
	// Stay says why the services in Local.Spent are quarantined on this node.
	Stay string
	// Suspect is a service to quarantine before it starts, since controllers die when it does.
	Suspect string
	// Free says that the domain is there to be claimed.
	Free bool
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
	case l.Session == 0:
		d.Why = "this node holds no lease"
	case rec.Holder == l.Node && rec.Session == l.Session:
		d.hold()
	case rec.Holder == l.Node:
		d.clearUp()
	case c.View.Active(name) != "":
		d.Why = rec.Holder + " is active"
	default:
		d.succeed()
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

func (d *decider) log(kind, format string, args ...any) {
	d.change().Log(kind, d.Domain.Name, fmt.Sprintf(format, args...))
}

func (d *decider) wakeAt(t state.Time) { d.Wake = clock.Earliest(d.Wake, t) }

// step records that a step of a swact has ended now.
func (c Cluster) step(s state.Swact, node, action string) state.Swact {
	s.Steps = append(slices.Clone(s.Steps), state.SwactStep{Node: node, Action: action, Took: max(0, c.Now.Sub(s.Mark))})
	s.Mark = c.Now
	return s
}

// begin returns the domain's next swact, as it is when the active starts to stop.
func (c Cluster) begin(cause state.Cause, from, to, reason string) state.Swact {
	return state.Swact{
		ID: c.swact().ID + 1, Cause: cause, From: from, To: to, Reason: reason,
		Phase: state.Stopping, Epoch: c.record().Epoch, Began: c.Now, Mark: c.Now,
	}
}

// leaving returns the swact that is taking the domain away from its present epoch, if there is one.
func (c Cluster) leaving() (state.Swact, bool) {
	s := c.swact()
	return s, s.Epoch == c.record().Epoch && (s.Phase == state.Waiting || s.Phase == state.Stopping)
}

func services(verb string, n int) string {
	if n == 1 {
		return verb + " 1 service"
	}
	return fmt.Sprintf("%s %d services", verb, n)
}
