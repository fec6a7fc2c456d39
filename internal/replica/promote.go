package replica

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"smd/internal/ha"
	"smd/internal/state"
	"smd/internal/sys/clock"
)

// Local is what the domain's holder knows of its own copy that the store does not.
type Local struct {
	Node string
	// Uptime is the reading of the node's own clock, and Now is cluster time.
	Uptime clock.Instant
	Now    state.Time
	// Reading is the copy as it is now. Changing says that its promotion or demotion is under way.
	Reading  state.Reading
	Changing bool
	// Leaving says that the node is giving the domain up. Its copy takes writes until it is demoted.
	Leaving bool
	// Quorum says that the store answers.
	Quorum bool
	// Tried is the last promotion that was asked of the driver.
	Tried uint64
	// SeenAt is when the last probe began that found the copy promoted and well.
	SeenAt clock.Instant
	// Unwatched says why no probe shows the state of a copy that may be taking writes, if nothing acts on that.
	Unwatched string
	// Heard holds what each other node has last told of its copy.
	Heard map[string]state.Reading
	// HeardAt holds when that was.
	HeardAt map[string]clock.Instant
	// Standbys lists the nodes that a recovery swact could go to now, the best first.
	Standbys []string
}

// Decision is what the holder does about one service.
type Decision struct {
	// Change, if any, is to be stored.
	Change *state.Change
	// Hold says why the copy may not be promoted now. It is empty if it may.
	Hold string
	// Lasting says that the hold may not end soon.
	Lasting bool
	// Demote says why the promoted copy may not stay so.
	Demote string
	// YieldTo, if set, is a node with a copy that should be promoted instead, and YieldWhy the reason.
	YieldTo, YieldWhy string
	// ProbeAfter asks for a probe of the node's own copy that begins after it.
	ProbeAfter clock.Instant
	// Lags is how far behind each other copy is.
	Lags map[string]time.Duration
	// Wake is when to decide again even if nothing changes.
	Wake clock.Instant
}

// Holder is what the domain's holder remembers of one service. The zero value is
// ready. Losing it only makes waits begin again.
type Holder struct {
	// step is the one that the holder has been in since began.
	step  step
	began clock.Instant
	// samples holds the positions of the promoted copy, the oldest first. They and standbys
	// outlast a promotion, or a primary that keeps restarting would never find a copy stale.
	samples  []sample
	standbys map[string]*standby
	// owedSince is since when the store has answered, but lacked a write that the promoted copy depends on.
	owedSince clock.Instant
	// unwatchedSince is since when the promoted copy has been Unwatched.
	unwatchedSince clock.Instant
	// wrote is the revision of the node's last write, which was first seen at wroteAt.
	wrote   ha.Revision
	wroteAt clock.Instant
}

type step struct {
	question  state.Question
	promotion uint64
	stage     state.PromotionStage
}

type decider struct {
	Set
	Local
	*Holder
	Decision
	// owed says what the store fails to do while it lacks the change, if the promoted copy depends on that.
	owed string
}

// Decide works out what the node that holds the domain does about the service now.
func (h *Holder) Decide(s Set, l Local) Decision {
	rec, stage := s.Record(), s.Stage()
	if now := (step{s.Question(), rec.Promotion, stage}); now != h.step {
		h.step = now
		h.began = l.Uptime
	}
	d := &decider{Set: s, Local: l, Holder: h}
	d.Hold = "waiting for the store to record the promotion"
	switch promoted := l.Reading.Role == state.CopyPrimary; {
	case s.View.Replicas.Unreadable(s.Service.Name):
		d.Hold = "the record of its copies cannot be read"
		d.Lasting = true
	case promoted && stage == state.Promoted:
		d.watchStandbys()
		d.testStore()
	case promoted:
		d.notePromoted()
	case l.Changing || l.Leaving || l.Reading.Role == "":
	case stage == state.Choosing:
		d.choose()
	case stage == state.Promoted || l.Tried == rec.Promotion || l.Reading.Role != state.CopyStandby:
		d.chooseAgain()
	default:
		d.awaitNotices()
	}
	d.limitUnwatchedWrites()
	d.limitUnrecordedWrites()
	return d.Decision
}

// limitUnrecordedWrites demotes a primary that cannot store that a copy is stale. A store that is full still renews
// its lease, so it would go on for ever, and a failover would lose all that. A synchronous primary waits by itself.
func (d *decider) limitUnrecordedWrites() {
	serving := d.Local.Reading.Role == state.CopyPrimary || d.Unwatched != ""
	if d.owed == "" || !d.Quorum || !serving || d.Service.Synchronous() {
		d.owedSince = 0
		return
	}
	d.owedSince = cmp.Or(d.owedSince, d.Uptime)
	if !d.waitsUntil(d.owedSince.Add(max(d.Service.MaxLag(), d.Config.Timing.Lease))) {
		d.Demote = d.owed
	}
}

func (d *decider) change() *state.Change {
	if d.Change == nil {
		d.Change = &state.Change{}
		d.View.Domains.RequireUnchanged(d.Change, d.Service.Domain)
	}
	return d.Change
}

func (d *decider) put(rec state.Replica) {
	if d.untracked() {
		rec = editable(rec)
		forget(&rec)
	}
	d.View.Replicas.Swap(d.change(), d.Service.Name, rec)
}

// putBeforeWatching is put for what must be stored before the other copies are watched. They may fall behind unseen meanwhile.
func (d *decider) putBeforeWatching(rec state.Replica) {
	d.put(rec)
	if !d.untracked() && len(d.currentOthers(d.Node)) > 0 {
		d.owed = "the store does not record the state of the primary, so nothing shows that the other copies keep up"
	}
}

// waits reports whether a time has yet to pass since the present step began.
func (d *decider) waits(wait time.Duration) bool { return d.waitsUntil(d.began.Add(wait)) }

func (d *decider) waitsUntil(until clock.Instant) bool {
	if d.Uptime >= until {
		return false
	}
	d.Wake = clock.Earliest(d.Wake, until)
	return true
}

// choose names the holder's copy for promotion, if it is fit.
func (d *decider) choose() {
	v := d.Judge(d.Node)
	// The claim has waited for the others already.
	activating := d.Question().Round == 0 && d.View.Swacts.Value(d.Service.Domain).Phase == state.Starting
	switch awaited := d.Awaits(d.Node); {
	case d.stopped():
		// The verdict has measured nothing, and the copy may still be running.
		d.Hold = "it is stopped"
	case v.Measuring || !v.Stale && (d.Local.Reading.Role != state.CopyStandby || !d.runs(d.Node)):
		// A copy that keeps failing leaves by its restart budget.
		d.Hold = cmp.Or(v.Bar, v.Down, "it is not running as a standby")
	case awaited.Why != "" && !activating && d.waits(awaited.For):
		d.Hold = awaited.Why
	case !v.Promotable():
		d.Hold = cmp.Or(v.Bar, v.Down)
		d.Lasting = true
		d.yield(d.Hold)
	case v.Worse != "" && !activating && (d.Record().Failed || d.Service.Positioned()) && d.yield(v.Worse):
		// An agent may fail a promotion on purpose, to have another node chosen.
		d.Hold = v.Worse
	default:
		d.nameAsPrimary()
	}
}

// yield asks for a swact to a node whose copy is the best, and reports whether there is one.
func (d *decider) yield(why string) bool {
	i := slices.IndexFunc(d.Standbys, func(node string) bool {
		v := d.Judge(node)
		return v.Promotable() && v.Better == 0
	})
	if i < 0 {
		return false
	}
	d.YieldTo = d.Standbys[i]
	d.YieldWhy = fmt.Sprintf("on %s, %s", d.Node, why)
	return true
}

func (d *decider) nameAsPrimary() {
	rec := editable(d.Record())
	lacks := d.judge(d.Node)
	by := d.acceptedBy(d.Node)
	accepted := by != "" && lacks.Bar != "" && !lacks.Measuring
	if by != "" && lacks.Measuring {
		d.Hold = lacks.Bar
		return
	}
	if accepted {
		d.change().Log(state.EventDataLossAccepted, d.Service.Name,
			fmt.Sprintf("%s accepted a loss of data: %s is promoted on %s, though %s", by, d.Service.Name, d.Node, lacks.Bar))
	}
	d.noteStrangers(rec)
	for _, other := range d.currentOthers(d.Node) {
		why := d.leftBehind(other)
		if accepted {
			why = fmt.Sprintf("%s had the copy on %s promoted in its place", by, d.Node)
		}
		if why != "" && !d.untracked() {
			d.makeStale(rec, other, why)
		}
	}
	d.put(d.withPrimary(rec, state.Promoting))
}

// noteStrangers makes stale the copy of each node whose name another machine has. It would count as current again on its return.
func (d *decider) noteStrangers(rec state.Replica) {
	for _, node := range d.Nodes() {
		if entry, known := rec.Copies[node]; known && entry.Stale == "" && node != d.Node && d.Stale(node) != "" {
			d.makeStale(rec, node, d.Stale(node))
		}
	}
}

// leftBehind says why a current copy does not stay so when the holder's is promoted.
func (d *decider) leftBehind(node string) string {
	m := d.measure(node)
	switch {
	case d.View.Sessions.Rev(node) == 0:
		return fmt.Sprintf("its node was offline when %s was promoted", d.Node)
	case m.taken() && m.position > d.measure(d.Node).position:
		return fmt.Sprintf("it has data that %s lacked when that was promoted", d.Node)
	case !m.taken() && node == d.Record().Primary && !d.handedOver():
		return fmt.Sprintf("it had failed as the primary when %s was promoted", d.Node)
	case node == d.Record().Primary && !d.handedOver() && m.position < d.measure(d.Node).position:
		// Every write went through it, so its disk has lost some.
		return fmt.Sprintf("it was the primary, and came back with less data than %s", d.Node)
	}
	// The others stay current for now, so that one can still be promoted if this promotion fails.
	return ""
}

func (d *decider) withPrimary(rec state.Replica, stage state.PromotionStage) state.Replica {
	rec.HandedOver = d.handedOver()
	rec.Previous = lastPromoted(rec)
	rec.Served = false
	rec.Primary = d.Node
	rec.Epoch = d.Question().Epoch
	rec.Round = d.Question().Round
	rec.Stage = stage
	rec.Promotion++
	rec.Failed = false
	rec.DemotedInStep = false
	rec.Unguarded = d.Local.Reading.Link.Unguarded
	rec.Resource = d.Service.ResourceDigest()
	rec.Copies[d.Node] = d.currentCopy(d.Node, d.Now)
	return rec
}

// awaitNotices lets the promotion begin once every agent has been told of it. Some compare their copies then.
func (d *decider) awaitNotices() {
	d.Hold = ""
	monitor := d.Service.Traits().Monitor
	if monitor == nil {
		return
	}
	for _, node := range d.Nodes() {
		r, _ := d.Set.Reading(node)
		if running(r.Role) && r.Told != d.Record().Promotion && d.View.Online(node) && d.waits(monitor.Timeout) {
			d.Hold = "waiting for the copy on " + node + " to be told of the promotion"
		}
	}
}

// notePromoted records a promotion that has succeeded. One that the record knows nothing of
// was found running, and so is all that is known of the copies.
func (d *decider) notePromoted() {
	rec := editable(d.Record())
	if d.Stage() != state.Promoting {
		forget(&rec)
		rec = d.withPrimary(rec, state.Promoted)
	}
	rec.Stage = state.Promoted
	rec.Served = true
	rec.Used = true
	d.putBeforeWatching(rec)
}

// chooseAgain has every copy measured again, since the holder's is no longer promoted, or never was.
func (d *decider) chooseAgain() {
	rec := d.Record()
	rec.Failed = rec.Stage == state.Promoting && d.Tried == rec.Promotion
	rec.Stage = state.Choosing
	rec.Round++
	d.put(rec)
}

// makeStale changes rec, whose map must be its own.
func (d *decider) makeStale(rec state.Replica, node, why string) {
	rec.Copies[node] = state.Copy{Stale: why, Since: d.Now}
	d.owed = "the store does not record that another copy is stale"
	d.change().Log(state.EventCopyStale, d.Service.Name, fmt.Sprintf("the copy of %s on %s is stale: %s", d.Service.Name, node, why))
	// A score that outlasts the copy, or that another node gave it, says nothing of it once it is back.
	key := state.ScoreKey(node, d.Service)
	if score := d.View.Attributes.Value(key); !d.runs(node) && score.Value != "" && (score.By != node || !score.UntilReboot) {
		d.View.Attributes.Swap(d.change(), key, state.Attribute{By: d.Node, Service: d.Service.Name})
	}
}

func (s Set) runs(node string) bool {
	r, _ := s.Reading(node)
	return running(r.Role)
}
