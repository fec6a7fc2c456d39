package services

import (
	"cmp"
	"reflect"
	"time"

	"smd/internal/driver"
	"smd/internal/ha"
	"smd/internal/state"
	"smd/internal/sys/clock"
)

const (
	// A follow that fails is tried again after firstFollowRetry, then ever more slowly.
	firstFollowRetry = 250 * time.Millisecond
	lastFollowRetry  = 10 * time.Second
	// A copy whose answer is awaited is probed again soon, then less often the longer the wait lasts.
	firstRemeasure = 20 * time.Millisecond
	lastRemeasure  = time.Second
	// choiceTime is the least that a choice gets to act on an answer. Its actions would queue behind the next probe.
	choiceTime = 100 * time.Millisecond
)

// CopyTask is what a node is to do about its copy of one promotable service.
type CopyTask struct {
	Copies driver.Copies
	Stamp  Stamp
	// Hold says why the copy may not be promoted now, and Lasting that this may not end soon.
	Hold    string
	Lasting bool
	// Demote says why it may not stay promoted.
	Demote string
	// ProbeAfter asks for a probe that begins after it.
	ProbeAfter clock.Instant
}

// Stamp is what a look at a copy counts for, by when it began.
type Stamp struct {
	Session ha.SessionID
	// Question is zero while the last active may still run.
	Question state.Question
}

// Copy is what the node knows of its copy.
type Copy struct {
	// Reading has no Role while nothing is known.
	Reading state.Reading
	// Changing says that a promotion or a demotion is under way, or has yet to be confirmed.
	Changing bool
	// Tried is the last promotion that was asked of the driver.
	Tried uint64
	// SeenAt is when the last probe began that found the copy promoted and well.
	SeenAt clock.Instant
	// Unwatched says why no probe shows the state of a copy that may be taking writes, if nothing acts on that.
	Unwatched string
	// DemotedInStep says that the other copies were found to have all its writes, once it was demoted.
	DemotedInStep bool
}

// localCopy is the supervisor's state for one life of a copy.
type localCopy struct {
	// adopted says that an earlier daemon started it, so what that one stored holds until the first look.
	adopted bool

	// sent is what the last Follow said, and following its ticket until that has ended.
	sent      *driver.Copies
	following uint64
	// retryAt is when to repeat a Follow that failed with followTrouble.
	retryAt        clock.Instant
	retryDelay     time.Duration
	followTrouble  string
	told, followed uint64
	followedNode   string

	// asked is how things stood when the last probe began, and since when they have.
	asked               look
	askedAt, askedSince clock.Instant
	// found is the last answer, to the probe that began at lastAt.
	last   *look
	lastAt clock.Instant
	found  driver.Result
	seenAt clock.Instant
	// doubt is what the last probe found against the copy, if anything.
	doubt string
	// mayServe says that the last probe failed without showing that the copy is no longer promoted.
	mayServe bool
	// measured says that the position has been read.
	measured bool
}

// look is all that calls for a new probe when it changes.
type look struct {
	Stamp
	followed uint64
	promoted bool
}

func (s *Supervisor) task(svc *service) CopyTask { return s.world.Copies[svc.spec.Name] }

// unit describes the service to its driver.
func (s *Supervisor) unit(svc *service) driver.Unit {
	return driver.Unit{Service: *svc.spec, Copies: s.task(svc).Copies}
}

// news is the part of the copies' state that the service's driver acts on.
func (s *Supervisor) news(svc *service) driver.Copies {
	c := s.task(svc).Copies
	if svc.spec.Agent() {
		return c
	}
	// More would cut a follow short for nothing.
	return driver.Copies{Primary: c.Primary, Promotion: c.Promotion, Promoted: c.Promoted}
}

// tell sends a running copy what has changed, and reports whether that is still under way.
func (s *Supervisor) tell(svc *service) bool {
	c, news := &svc.copy, s.news(svc)
	switch {
	case len(s.task(svc).Copies.Nodes) == 0:
		return false
	case c.following != 0 && svc.spec.Agent() && !news.Deposes(*c.sent):
		return true // an agent is cut short only if it may be waiting for a primary that is gone
	case c.sent == nil || !reflect.DeepEqual(*c.sent, news):
		c.retryDelay = 0
	case c.following != 0:
		return true
	case c.retryAt == 0 || s.world.Now < c.retryAt:
		s.watchAt = clock.Earliest(s.watchAt, c.retryAt)
		return false
	}
	c.forgetLostPromotion(news)
	var ticket uint64
	ticket = s.ticket(func(r driver.Result, refused string) {
		if c.following == ticket {
			s.followed(svc, news, r, refused)
		}
	})
	c.sent = &news
	c.following = ticket
	c.retryAt = 0
	s.out.Changed = s.out.Changed || s.Copy(svc.spec.Name).Unwatched != ""
	s.out.Acts = append(s.out.Acts, Act{Ticket: ticket, Action: driver.Follow, Unit: s.unit(svc)})
	return true
}

func (s *Supervisor) followed(svc *service, news driver.Copies, r driver.Result, refused string) {
	c := &svc.copy
	c.following = 0
	s.stale = true
	if news.Primary != "" {
		c.told = news.Promotion
	}
	if refused != "" || !r.OK() {
		trouble := cmp.Or(refused, r.Reason)
		if c.retryDelay == 0 && refused == "" {
			s.log(state.EventFollowFailed, svc, svc.spec.Name+" could not follow: "+trouble, r)
		}
		c.followTrouble = trouble
		c.retryDelay = min(max(2*c.retryDelay, firstFollowRetry), lastFollowRetry)
		c.retryAt = s.world.Now.Add(c.retryDelay)
		return
	}
	c.followTrouble = ""
	if news.Promoted {
		c.followed = news.Promotion
		c.followedNode = news.Primary
	}
}

// forgetLostPromotion is for a store that has gone back. It gives the number out again, and the copy would pass for following.
func (c *localCopy) forgetLostPromotion(news driver.Copies) {
	reused := news.Promotion == c.followed && news.Primary != "" && news.Primary != c.followedNode
	if reused || news.Promotion < c.followed {
		c.followed = 0
	}
}

func (s *Supervisor) lookNow(svc *service) look {
	return look{Stamp: s.task(svc).Stamp, followed: svc.copy.followed, promoted: svc.top.present()}
}

// hurry brings a copy's next probe forward if the cluster waits for it.
func (s *Supervisor) hurry(svc *service, w *watch) {
	c, task := &svc.copy, s.task(svc)
	choosing := task.Stamp.Question != state.Question{} && task.Copies.Primary == "" && !svc.top.present()
	switch {
	case w.due == 0:
	case c.askedAt == 0 || c.asked != s.lookNow(svc) || c.askedAt < task.ProbeAfter:
		w.due = s.world.Now
	case choosing || svc.spec.Positioned() && !c.measured:
		pause := firstRemeasure + c.askedAt.Sub(c.askedSince)/2
		if c.measured || !svc.spec.Positioned() {
			pause += max(choiceTime, 2*c.found.Took)
		}
		w.due = min(w.due, c.askedAt.Add(c.found.Took+min(pause, lastRemeasure)))
	}
}

// beginLook notes the beginning of a probe of a copy, and returns the handler of its result.
func (s *Supervisor) beginLook(svc *service) func(driver.Result) {
	c, asked, began := &svc.copy, s.lookNow(svc), s.world.Now
	if c.askedAt == 0 || c.asked != asked {
		c.askedSince = began
	}
	c.asked = asked
	c.askedAt = began
	return func(r driver.Result) {
		doubt := doubtOf(r, asked.promoted)
		s.stale = s.stale || doubt != c.doubt
		c.doubt = doubt
		c.mayServe = !r.OK() && r.Presence != driver.Absent && r.Presence != driver.Running
		if doubt != "" {
			return // a failure shows as one, and a timeout says nothing
		}
		before := s.describeCopy(svc)
		awaited := c.seenAt < s.task(svc).ProbeAfter
		c.last = &asked
		c.lastAt = began
		c.found = r
		c.measured = c.measured || r.Position.Known
		if asked.promoted {
			c.seenAt = began
		}
		s.out.Looked = true
		s.stale = s.stale || awaited || !reflect.DeepEqual(before.Reading, s.describeCopy(svc).Reading)
	}
}

func doubtOf(r driver.Result, promoted bool) string {
	switch {
	case !r.OK():
		return cmp.Or(r.Reason, "its probe failed")
	case r.Presence == driver.Absent:
		return "it was found not running"
	case (r.Presence == driver.Promoted) != promoted:
		return "it was found in another role"
	}
	return ""
}

// Copy describes the node's copy of a promotable service, as of the last step.
func (s *Supervisor) Copy(name string) Copy {
	svc := s.byName[name]
	if svc == nil || !svc.spec.Promotable() || s.summaries == nil {
		return Copy{}
	}
	c := s.describeCopy(svc)
	c.DemotedInStep = svc.demotedInStep
	switch {
	case !svc.promoted():
	case svc.copy.mayServe && s.suspendedReason(svc) != "":
		c.Unwatched = "the primary was left running though its probe failed"
	case svc.copy.following != 0 && svc.spec.Agent():
		c.Unwatched = "the primary could not be probed while its agent took a notification"
	}
	return c
}

func (s *Supervisor) describeCopy(svc *service) Copy {
	c, stamp := &svc.copy, s.task(svc).Stamp
	r := state.Reading{Session: stamp.Session, Answers: stamp.Question, Role: state.CopyStarting}
	// Nothing counts as a failure while the service is unmanaged.
	doubted := svc.control.UnmanagedBy != "" && c.doubt != ""
	switch base := svc.base; {
	case base.Phase < Down || c.last == nil && (svc.promoted() || c.adopted && base.serving() && svc.failure == nil && !doubted):
		return Copy{}
	case svc.promoted() || s.undemoted(svc) && c.last != nil && c.last.promoted && c.doubt == "":
		// It may take writes until it is demoted, whatever is wanted of it.
		r = c.reading(state.CopyPrimary)
	case svc.failure != nil:
		r.Role = state.CopyDown
		r.Trouble = svc.failure.Reason
	case doubted:
		r.Role = state.CopyDown
		r.Trouble = c.doubt
	case svc.downByFailure:
		r.Role = state.CopyDown
		r.Trouble = s.ledger(svc).Last.Reason
	case !base.intent.Run || base.decision.Stalled:
		r.Role = state.CopyDown
		r.Trouble = cmp.Or(base.intent.Why, base.stopFailure, base.decision.Why(s.graph))
	case !base.serving() || c.last == nil:
	case svc.spec.Positioned() && !c.measured && c.lastAt < base.began.Add(svc.spec.StartTimeout):
		// Its position command may fail until it is ready.
	default:
		r = c.reading(state.CopyStandby)
	}
	return Copy{Reading: r, Changing: svc.top.present() && !svc.promoted() || svc.top.confirming(), Tried: svc.promotionTried, SeenAt: c.seenAt}
}

func (c *localCopy) reading(role state.CopyRole) state.Reading {
	return state.Reading{
		Session: c.last.Session, Answers: c.last.Question, Role: role, Told: c.told, Followed: c.last.followed,
		Condition: c.found.Condition, Trouble: c.followTrouble, Position: c.found.Position, ScoreUnknown: c.found.ScoreUnknown,
		Link: c.found.Link, Unrecorded: c.found.Unrecorded,
	}
}

// promoted reports whether smd has promoted the copy, and it has neither ended nor begun its demotion.
func (svc *service) promoted() bool {
	up := svc.top != svc.base && (svc.top.Phase == Up || svc.top.Phase == Checking)
	ended := svc.failure != nil && svc.failure.Presence == driver.Absent
	return up && !ended && svc.epoch != 0
}

// undemoted reports whether the primary has failed to be demoted, and waits for the next try. Only a probe shows whether it serves on.
func (s *Supervisor) undemoted(svc *service) bool {
	return svc.top != svc.base && svc.top.Phase == Stuck && svc.base.Phase != Stopping && s.task(svc).Copies.Primary == s.node
}

// promotionHold says why the running copy may not be promoted now. Each choice allows one try.
func (s *Supervisor) promotionHold(svc *service) string {
	task := s.task(svc)
	if task.Hold == "" && (task.Copies.Primary != s.node || task.Copies.Promotion == svc.promotionTried) {
		return "waiting for its copy to be chosen"
	}
	return task.Hold
}
