package services

import (
	"cmp"
	"time"

	"smd/internal/config"
	"smd/internal/driver"
	"smd/internal/state"
	"smd/internal/sys/clock"
)

// service is all that the supervisor knows of one service.
type service struct {
	// spec is the config that the service runs under. If replacement is set or
	// removed is true, the service must stop before the new config takes effect.
	spec, replacement *config.Service
	removed           bool
	// key names the service's records in the store.
	key string
	// base and top are the same vertex unless the service is promotable.
	base, top *vertex

	control state.Control
	// order is the serial of the last control taken up.
	order uint64
	// stoppedBy is the operator who keeps it stopped on this node.
	stoppedBy string
	turn      turn
	// entry is nil until this daemon changes the ledger entry. From then on it may be newer than the stored one.
	entry *state.LedgerEntry
	// failure is a failure that has not been acted on yet.
	failure *pendingFailure
	// downByFailure says that the service is down because it failed.
	downByFailure bool
	// unwatched says that the service was found running, and the guard does not watch it yet.
	unwatched bool
	// probeWanted says that the next probe is not to wait for its time.
	probeWanted bool
	// inspected says that the driver has told how the service ends on this node, and
	// whyLingers is then its reason why a kill is not sure to end it, if it has one.
	inspected  bool
	whyLingers string
	// established says that the service waits for no other that a change of the config has removed or changed.
	established bool
	// added says that a change of the config has brought the service, and that it has yet to be established.
	added bool
	// saved says that the node's disk has had a config with the service, so that the next daemon would know of it.
	saved bool
	// restarting says that something other than smd is restarting it.
	restarting bool
	// nextRun is set from a clean exit that is no failure until the service is ready again. It is the earliest time for the start.
	nextRun clock.Instant
	// probeDeferred says that the service counts as down, though it has not been probed.
	probeDeferred bool

	// epoch is the domain's epoch under which the service was started.
	epoch     uint64
	pid       int
	condition string
	// notice is what it last said of itself.
	notice       string
	watches      []*watch
	healthySince clock.Instant
	copy         localCopy
	// promotionTried is the last promotion that was asked of the driver.
	promotionTried uint64
	// demotedInStep says that the probe after its demotion found the other copies in step. That outlasts the copy's stop.
	demotedInStep bool
	// stateName is the state that is reported, and since is when the service entered it.
	stateName string
	since     state.Time
	// agentStartTimeout is the start timeout that the service's agent last ran with.
	agentStartTimeout time.Duration
}

// vertex is the supervisor's state for one Vertex of the graph.
type vertex struct {
	Instance
	index    int
	intent   Intent
	decision Decision
	// ticket is the action under way. The result of an earlier one is of no interest.
	ticket uint64
	// began is when the last start was asked for, and from Up on when it was ready.
	began clock.Instant
	// awaitsStore says that a careful start waits until the store shows the service as starting.
	awaitsStore bool
	// notBefore delays the next action after a refusal or a failed stop.
	notBefore clock.Instant
	// stopFailure describes a stop that failed, and stopFailureSaid is what its agent said.
	stopFailure, stopFailureSaid string
	stopRetryDelay               time.Duration
}

func (svc *service) vertices() []*vertex {
	if svc.base == svc.top {
		return []*vertex{svc.base}
	}
	return []*vertex{svc.base, svc.top}
}

// outdated reports whether the config has removed or changed the service.
func (svc *service) outdated() bool { return svc.removed || svc.replacement != nil }

// exclusive reports whether the vertex may be up on the active node alone.
func (svc *service) exclusive(v *vertex) bool { return svc.spec.Domain != "" && v == svc.top }

// present reports whether anything of the vertex may be on the node.
func (v *vertex) present() bool { return v.Phase > Down }

// confirming reports whether an agent has said that the vertex stopped, and the probe that
// confirms it is under way.
func (v *vertex) confirming() bool { return v.Phase == Down && v.ticket != 0 }

// serving reports whether the vertex has started and is meant to stay.
func (v *vertex) serving() bool { return (v.Phase == Up || v.Phase == Checking) && v.StopReason == "" }

// requestStop makes the next plan stop the vertex. The first reason is the one that is kept.
func (v *vertex) requestStop(why string) {
	if v.present() && v.StopReason == "" {
		v.StopReason = why
	}
}

// markDown records that nothing of the vertex is left.
func (v *vertex) markDown() {
	v.Phase = Down
	v.StopReason = ""
	v.ticket = 0
	v.stopFailure = ""
	v.stopRetryDelay = 0
}

// markGone records that nothing at all of the service is left.
func (svc *service) markGone() {
	svc.base.markDown()
	svc.top.markDown()
	svc.pid = 0
	svc.condition = ""
	svc.notice = ""
	svc.restarting = false
	svc.watches = nil
	svc.unwatched = false
	svc.copy = localCopy{}
}

// lingers reports whether the service may outlast the guard's deadline.
func (svc *service) lingers() bool { return !svc.spec.Traits().Undo.Sure() || svc.whyLingers != "" }

// startTimeout bounds a start together with the wait for its checks.
func (svc *service) startTimeout() time.Duration {
	return max(svc.spec.StartTimeout, svc.agentStartTimeout)
}

// noteFinding takes in what a result says of how the service ends, and reports whether that is news.
func (svc *service) noteFinding(r driver.Result) bool {
	svc.agentStartTimeout = cmp.Or(r.StartTimeout, svc.agentStartTimeout)
	if !r.Inspected {
		return false
	}
	news := svc.whyLingers != r.Lingers
	svc.inspected = true
	svc.whyLingers = r.Lingers
	return news
}
