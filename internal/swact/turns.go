package swact

import (
	"fmt"
	"slices"
	"time"
)

// Two nodes that cannot hear each other must never power each other off. So they take
// turns, counted from the loss of quorum, and a power-off is sent only early in the
// sender's own turn, just after the device has answered a status. A retry waits for the
// next round, so two retries cannot meet. A node that was stalled counts from its last
// contact before that, and not from when it noticed the loss.
//
// The active has the first turn of each round. Any other node takes its turn only if its
// device has answered since that round began. The devices were then probably there for
// the active too, and it would have used them if it lived.
//
// Quorum may return and go again while a power-off is on its way, so a node first waits for that
// to land. The active then sends late, but in time for its own to land before the standby's turn.
// The lease before the first turn pays for this, in three equal margins: for a peer that saw quorum
// return later, for an active that wakes late, and for a standby that saw it go earlier.

// ProbePause is the time between two questions to a device while quorum is lost.
const ProbePause = time.Second

// Turns is when one node of a pair may fence the other. Its times count from the loss of quorum.
type Turns struct {
	// First is when the first round begins, and Round how long each lasts.
	First, Round time.Duration
	// Offset is when this node's turn begins within a round, and Window how long it may send a power-off then.
	Offset, Window time.Duration
	// Held is when a power-off that the peer sent before this loss has landed.
	Held time.Duration
	// latest is when the active's first turn ends if it is held.
	latest time.Duration
}

// Landing is how long after its last chance to send one the peer's power-off may still hit this node.
func (p Pair) Landing() time.Duration { return slices.Max(p.delays())/2 + p.margin() }

// delays has both nodes'. A turn is as long as the longer, since either device may be the slow one.
func (p Pair) delays() []time.Duration {
	return []time.Duration{p.Config.Nodes[0].Fence.Delay, p.Config.Nodes[1].Fence.Delay}
}

func (p Pair) margin() time.Duration { return p.Config.Timing.Lease / 3 }

// Schedule sums up the settings that the turns depend on. Under two schedules, the turns of the two nodes can meet.
func (p Pair) Schedule() string {
	schedule := fmt.Sprint(p.Config.Timing.Lease, slices.Min(p.delays()), slices.Max(p.delays()))
	if len(p.Config.Domains) > 0 {
		schedule += " " + p.Config.Domains[0].Name // its active has the first turn
	}
	return schedule
}

// Turns works out the node's turns. restartLease is the time that a restarting daemon gets.
func (p Pair) Turns(restartLease time.Duration) Turns {
	peer := p.Peer()
	delays := p.delays()
	turn := slices.Max(delays)
	t := Turns{First: p.Config.Timing.Lease, Round: 4 * turn, Window: slices.Min(delays) / 3}
	// A restarting peer gets the time of a restart. If this node was the one restarting,
	// the active is giving it that time, so a standby adds it too and stays second.
	if p.View.Sessions.Value(peer.Name).Away || !p.Leads && p.View.Sessions.Value(p.Node).Away {
		// Whole rounds keep the turns apart even if only one of the two knows of the restart.
		t.First += roundUp(restartLease-t.First, t.Round)
	}
	// The two nodes never pick the same case, even if one has missed the last change.
	switch {
	case p.Leads:
		t.latest = p.Landing() + p.margin()
	case len(p.Config.Domains) > 0 && p.View.Active(p.Config.Domains[0].Name) == peer.Name:
		t.Offset = turn
	case p.Node == p.Config.Nodes[0].Name:
		t.Offset = 2 * turn
	default:
		t.Offset = 3 * turn
	}
	return t
}

// DeviceWatch is what a node has seen of its peer's fence device since quorum was lost.
type DeviceWatch struct {
	// Answers says that the last status succeeded.
	Answers bool
	// since is from when the peer can be taken to have reached this node's device too.
	since time.Duration
	// longestFailure is how long the slowest failed status took, pause included.
	longestFailure time.Duration
}

// Saw takes in a status that began and ended at those times.
func (w DeviceWatch) Saw(answered bool, began, ended time.Duration) DeviceWatch {
	took := ended - began
	switch {
	case !answered:
		w.longestFailure = max(w.longestFailure, took+ProbePause)
	case w.Answers:
	case w.longestFailure == 0:
		w.since = ended
	default:
		// The peer may have only just begun a status that is bound to fail, and needs one more after it.
		w.since = ended + w.longestFailure + took
	}
	w.Answers = answered
	return w
}

// Next returns the first time from now on at which the node may send a power-off, if the device keeps answering.
func (t Turns) Next(now time.Duration, device DeviceWatch) time.Duration {
	now = max(now, t.Held)
	if t.Held > 0 && t.First <= now && now <= t.latest {
		return now
	}
	earliest := now - t.Offset - t.Window
	if t.Offset != 0 {
		earliest = max(earliest, t.chanceFrom(device)-t.Window/2)
	}
	round := t.First + roundUp(earliest-t.First, t.Round)
	return max(now, round+t.Offset)
}

// Hangs reports whether a status that has run for so long may have met an outage, in which the peer's power-off is stuck too.
// That was sent two windows ago at the latest, and the device last answered a pause before this status began.
func (t Turns) Hangs(running time.Duration) bool {
	return running > max(2*t.Window-ProbePause, t.Window)
}

// chanceFrom is from when a turn that the peer has by this node's count shows that it has had its chance.
func (t Turns) chanceFrom(device DeviceWatch) time.Duration {
	if t.Held > 0 {
		// Quorum was back only briefly, and perhaps for this node alone. The peer's turn may then be anywhere in a round.
		return device.since + t.Round
	}
	return device.since
}

// roundUp returns the least multiple of unit that is at least d, and not negative.
func roundUp(d, unit time.Duration) time.Duration { return max(0, (d + unit - 1).Truncate(unit)) }
