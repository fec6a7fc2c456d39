package replica

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"smd/internal/state"
	"smd/internal/sys/clock"
)

// standalone is SM's word for a copy that has no connection to the others.
const standalone = "data-standalone"

// sample is a position of the promoted copy, and when it was first seen.
type sample struct {
	at       clock.Instant
	position uint64
}

// standby is what the holder remembers of another copy.
type standby struct {
	// inStep says whether the copy has looked so since the instant since, which is zero if nothing waits for a probe.
	inStep bool
	since  clock.Instant
	// outSince is since when it has not been in step, or zero.
	outSince clock.Instant
	// target is the primary's position when the copy came into step, once that is known.
	target *uint64
	// position is the last that was read, if one was.
	position *uint64
	// behindSince is when the primary first had more than that, or zero.
	behindSince clock.Instant
}

// OutOfStep says what the store shows against a copy's keeping up with the promoted one, lag aside.
// arriving says that it may merely not have heard of the promotion yet.
func (s Set) OutOfStep(node string) (why string, arriving bool) {
	rec := s.Record()
	r, reported := s.Reading(node)
	primary, _ := s.Reading(rec.Primary)
	score, _ := s.View.Score(node, s.Service)
	switch {
	case s.View.Sessions.Rev(node) == 0:
		return "its node went offline", false
	case !reported:
		return "its node has not reported on it", true
	case r.Role == state.CopyDown:
		return "it went down: " + cmp.Or(r.Trouble, "it is not running"), false
	case r.Role != state.CopyStandby:
		return "it was not running as a standby", true
	case r.Followed != rec.Promotion && r.Trouble != "":
		return "it could not follow " + rec.Primary + ": " + r.Trouble, true
	case r.Followed != rec.Promotion:
		return "it had not followed " + rec.Primary, true
	case r.Condition != "":
		return "its agent said " + r.Condition, false
	case primary.Condition == standalone:
		return "the agent on " + rec.Primary + " said " + standalone, false
	case s.Scored(node) && score <= 0:
		return "its agent gave it no promotion score", false
	case s.Scored(node) && score < s.Service.InStepScore(len(s.Nodes())):
		return fmt.Sprintf("its agent gave it the score %d, which it gives to a copy that is not in step", score), false
	}
	return "", false
}

// watchStandbys keeps the record true of the other copies while the holder's is promoted.
func (d *decider) watchStandbys() {
	rec := editable(d.Record())
	_, known := rec.Copies[d.Node]
	switch {
	case d.untracked() && rec.Used:
		d.put(rec)
		return
	case d.untracked():
		return
	case !rec.Used || !known || rec.Copies[d.Node].Stale != "":
		// Tracking has just begun, or all copies were distrusted while this one served on.
		rec.Used = true
		rec.Copies[d.Node] = d.currentCopy(d.Node, d.Now)
		d.putBeforeWatching(rec)
		return
	case rec.Unguarded != d.Local.Reading.Link.Unguarded:
		rec.Unguarded = d.Local.Reading.Link.Unguarded
		d.putBeforeWatching(rec)
		return
	}
	d.notePosition()
	d.noteStrangers(rec)
	if d.standbys == nil {
		d.standbys = map[string]*standby{}
	}
	for _, node := range d.Nodes() {
		if node == d.Node {
			continue
		}
		if d.standbys[node] == nil {
			d.standbys[node] = &standby{}
		}
		d.watchStandby(rec, node, d.standbys[node])
	}
	if d.Change != nil {
		d.put(rec)
	}
}

func (d *decider) watchStandby(rec state.Replica, node string, w *standby) {
	why, patience := d.doubt(node)
	if why != "" {
		w.position = nil
		w.behindSince = 0
		w.outSince = cmp.Or(w.outSince, d.Uptime)
	} else {
		w.outSince = 0
		why = d.lagsTooFar(node, w)
	}
	current := d.Stale(node) == ""
	mayReturn := !rec.Copies[node].Marked && !d.Service.Synchronous()
	switch {
	case current && d.View.Sessions.Rev(node) == 0:
		d.makeStale(rec, node, why)
	case current && why != "" && !d.waitsUntil(w.outSince.Add(patience)):
		if d.outlived(w, false) {
			d.makeStale(rec, node, why)
		}
	case !current && why == "" && mayReturn:
		if d.outlived(w, true) && d.caughtUp(w) {
			rec.Copies[node] = d.currentCopy(node, d.Now)
			d.View.Readings.RequireUnchanged(d.change(), state.OnNode(node, d.Service.Name))
			d.change().Log(state.EventCopyCurrent, d.Service.Name, fmt.Sprintf("the copy of %s on %s is current: it is in step with %s", d.Service.Name, node, d.Node))
		}
	default:
		w.since = 0
		w.target = nil
	}
}

// doubt says why a copy does not show that it keeps up, lag aside, and for how long it stays current all the same.
func (d *decider) doubt(node string) (why string, patience time.Duration) {
	found := d.latest(node)
	monitor := d.Service.Traits().Monitor
	switch why, arriving := d.OutOfStep(node); {
	case arriving:
		return why, d.Service.MaxLag()
	case why != "" || !d.takenAtItsWord():
		return why, 0
	case !d.View.Online(node):
		return "its daemon was away, so nothing showed that it kept up", d.Service.MaxLag()
	case !d.confirms(node, found):
		return "its node could not store what it had found of it", d.Service.MaxLag()
	case monitor != nil && d.scoreInDoubt(node, found):
		// One monitor may have met an election.
		return "an agent could not store its score, so nothing showed that it kept up", monitor.Interval + d.Service.MaxLag()
	}
	return "", 0
}

// latest is the newer of what a node has stored and what it has told of its copy. It may be the only one that cannot write.
func (d *decider) latest(node string) state.Reading {
	stored, _ := d.Set.Reading(node)
	if told := d.Heard[node]; told.Session == stored.Session && told.Uptime > stored.Uptime {
		return told
	}
	return stored
}

// scoreInDoubt reports whether the agent that scores a copy has called for the store in vain. Some score every copy from the primary.
func (d *decider) scoreInDoubt(node string, found state.Reading) bool {
	score, scored := d.View.Attributes.Get(state.ScoreKey(node, d.Service))
	return found.Unrecorded || d.Local.Reading.Unrecorded && scored && score.By != node
}

// limitUnwatchedWrites makes the other copies stale while the primary is left running with a probe that fails, as in a pause, or that waits for a notification.
// No probe would show its position or bear out a standby's complaint, and no restart would end that.
func (d *decider) limitUnwatchedWrites() {
	if d.Unwatched == "" || d.Stage() != state.Promoted || d.Service.Synchronous() || d.untracked() {
		d.unwatchedSince = 0
		return
	}
	d.unwatchedSince = cmp.Or(d.unwatchedSince, d.Uptime)
	others := d.currentOthers(d.Node)
	if len(others) == 0 || d.waitsUntil(d.unwatchedSince.Add(d.Service.MaxLag())) || d.Change != nil {
		return
	}
	rec := editable(d.Record())
	for _, node := range others {
		d.makeStale(rec, node, "nothing showed that it kept up, as "+d.Unwatched)
	}
	d.put(rec)
}

// takenAtItsWord reports whether only its node's word shows that a copy keeps up.
func (s Set) takenAtItsWord() bool { return !s.Service.Positioned() && !s.Service.Synchronous() }

// testStore makes an empty write now and then, while a current copy's node does not itself confirm what the store has of it.
// A store that takes no writes shows neither that the copy is down, nor on Raft that its node has died.
func (d *decider) testStore() {
	monitor := d.Service.Traits().Monitor
	if monitor == nil || !d.takenAtItsWord() || d.untracked() {
		return
	}
	if rev := d.View.Clocks.Rev(d.Node); rev != d.wrote {
		d.wrote = rev
		d.wroteAt = d.Uptime
	}
	for _, node := range d.currentOthers(d.Node) {
		known := d.wroteAt
		if d.confirms(node, d.Heard[node]) && d.confirms(d.Node, d.Local.Reading) && !d.scoreInDoubt(node, d.Heard[node]) {
			known = max(known, d.HeardAt[node])
		}
		if !d.waitsUntil(known.Add(monitor.Interval + d.Service.MaxLag())) {
			d.change()
			d.owed = cmp.Or(d.owed, "the store takes no writes, so nothing shows that the copy on "+node+" keeps up")
		}
	}
}

// confirms reports whether the store has what a node has found of its copy.
func (s Set) confirms(node string, found state.Reading) bool {
	r, stored := s.Reading(node)
	return stored && found.Session == r.Session && found.Role == r.Role && found.Followed == r.Followed && found.Condition == r.Condition
}

// outlived reports whether the promoted copy has been seen well since another copy began to look as it does.
func (d *decider) outlived(w *standby, inStep bool) bool {
	if w.since < d.began || w.inStep != inStep {
		w.since = d.Uptime
		w.inStep = inStep
		w.target = nil
	}
	d.ProbeAfter = max(d.ProbeAfter, w.since)
	return d.SeenAt >= w.since
}

// caughtUp reports whether a copy has all that the primary had when it came into step, keeps up,
// and has nothing that the primary lacks. An old primary that was not rewound has.
func (d *decider) caughtUp(w *standby) bool {
	if !d.Service.Positioned() {
		return true
	}
	own := d.Local.Reading.Position
	if !own.Known {
		return false
	}
	if w.target == nil {
		w.target = &own.Value
	}
	return w.position != nil && *w.position >= *w.target && *w.position <= own.Value && d.lag(w) <= d.Service.Replica.Interval
}

// notePosition keeps the positions of the last MaxLag.
func (d *decider) notePosition() {
	own := d.Local.Reading.Position
	switch {
	case !d.Service.Positioned() || d.SeenAt < d.began || !own.Known && d.Service.Synchronous():
		return
	case !own.Known:
		own.Value = math.MaxUint64 // no standby can show that it has all that the primary may have
	}
	d.samples = slices.DeleteFunc(d.samples, func(s sample) bool { return s.position > own.Value })
	if n := len(d.samples); n == 0 || d.samples[n-1].position != own.Value {
		d.samples = append(d.samples, sample{at: d.Uptime, position: own.Value})
	}
	for len(d.samples) > 1 && d.Uptime.Sub(d.samples[1].at) > d.Service.MaxLag() {
		d.samples = d.samples[1:]
	}
}

// lagsTooFar measures a copy's lag, and says so if it is more than the service allows.
func (d *decider) lagsTooFar(node string, w *standby) string {
	if !d.Service.Positioned() {
		return ""
	}
	if r, _ := d.Live(node, d.Heard[node]); r.Position.Known {
		w.position = &r.Position.Value
	}
	// A copy whose position has never been read counts as empty.
	first := slices.IndexFunc(d.samples, func(s sample) bool { return w.position == nil || s.position > *w.position })
	switch {
	case first < 0:
		w.behindSince = 0
	case first > 0 || w.behindSince == 0:
		w.behindSince = d.samples[first].at
	}
	if d.Lags == nil {
		d.Lags = map[string]time.Duration{}
	}
	d.Lags[node] = d.lag(w).Round(100 * time.Millisecond)
	switch {
	case w.behindSince == 0 || d.waitsUntil(w.behindSince.Add(d.Service.MaxLag())):
		return ""
	case !d.Local.Reading.Position.Known:
		return fmt.Sprintf("nothing showed for %s that it kept up, as the primary's position could not be read", d.Service.MaxLag())
	}
	return fmt.Sprintf("it fell more than %s behind", d.Service.MaxLag())
}

// lag is the least by which a copy is behind, since its position may be one interval old.
func (d *decider) lag(w *standby) time.Duration {
	if w.behindSince == 0 {
		return 0
	}
	return max(0, d.Uptime.Sub(w.behindSince)-d.Service.Replica.Interval)
}

// WatchForAbsentHolder is any node's part while the holder's daemon is away and its copy serves on. In a restart, a copy
// that is out of step, or whose node has joined anew since, becomes stale. If the daemon never returns, so does one whose node has
// not been online throughout, since there may have been no daemon to see it go. Once a pause has kept the primary past its lease, all do,
// since nobody could watch them. A primary whose stop has failed may serve on too, or may have crashed, so only a copy that is
// offline or down becomes stale then. A synchronous primary waits for its standbys meanwhile.
func (s Set) WatchForAbsentHolder(now state.Time) *state.Change {
	rec := editable(s.Record())
	unleased := s.domain().Paused && s.View.Active(s.Service.Domain) == "" && rec.Epoch == s.domain().Epoch && rec.Stage != state.Choosing
	restarting := s.Stage() == state.Promoted && !s.View.Online(rec.Primary)
	abandoned := s.domain().AwayAfter != 0 && s.active() == "" && rec.Epoch == s.domain().Epoch && rec.Stage == state.Promoted
	if (!unleased && !restarting && !abandoned && !s.stuck()) || s.untracked() || s.Service.Synchronous() {
		return nil
	}
	d := &decider{Set: s, Local: Local{Node: rec.Primary, Now: now}}
	for _, node := range s.currentOthers(rec.Primary) {
		switch why, _ := s.OutOfStep(node); {
		case unleased:
			d.makeStale(rec, node, "the primary may have run on without a lease during a pause")
		case abandoned && (s.View.Sessions.Rev(node) == 0 || s.View.Sessions.Rev(node) > s.domain().AwayAfter):
			d.makeStale(rec, node, "its node was offline while the primary's daemon was away")
		case !restarting:
			if r, _ := s.Reading(node); s.stuck() && (s.View.Sessions.Rev(node) == 0 || r.Role == state.CopyDown) {
				d.makeStale(rec, node, why+" while the primary could not be stopped")
			}
		case s.View.Sessions.Rev(node) > s.View.Sessions.Rev(rec.Primary):
			d.makeStale(rec, node, "its node went offline")
		case why != "":
			d.makeStale(rec, node, why)
		}
	}
	if d.Change != nil {
		d.put(rec)
	}
	return d.Change
}

// stuck reports whether the last primary may still take writes, since it could not be stopped.
func (s Set) stuck() bool {
	rec, d := s.Record(), s.domain()
	left := s.View.Services.Value(state.OnNode(rec.Primary, s.Service.Name)).State
	return d.Stuck != "" && d.Holder == rec.Primary && d.Epoch == rec.Epoch && rec.Served && !s.View.KnownOff(s.Service.Domain) &&
		(left == state.EnabledGoStandby || left == state.Disabling)
}

// NoteLostWrites is any node's part while a copy is being chosen. Every write went through the last primary, so if a standby has
// more, its disk has lost some. Unless that is stored, the last primary would pass for complete once that standby is silent.
func (s Set) NoteLostWrites(now state.Time) *state.Change {
	rec := editable(s.Record())
	last := s.measure(rec.Primary)
	if s.Stage() != state.Choosing || !rec.Served || !last.taken() || s.Stale(rec.Primary) != "" || s.handedOver() || s.Service.Synchronous() {
		return nil
	}
	d := &decider{Set: s, Local: Local{Now: now}}
	for _, node := range s.currentOthers(rec.Primary) {
		if m := s.measure(node); m.taken() && m.position > last.position {
			d.makeStale(rec, rec.Primary, "it was the primary, and came back with less data than "+node)
			d.put(rec)
			break
		}
	}
	return d.Change
}
