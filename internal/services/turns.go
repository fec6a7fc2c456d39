package services

import (
	"cmp"
	"slices"
	"strings"

	"smd/internal/health"
	"smd/internal/state"
)

// The nodes take turns to restart, reload or change a service that runs on several of them.
//
// A node claims its turn in its report of the service. It begins once its view shows that claim,
// and no claim or turn of another node. Of two claims the store has one first, and the
// maker of the second sees both. So no two nodes begin, and the one with the later name gives way.
// A turn covers all services, since the restart of one takes down those that need it.
//
// A copy that is not serving has nothing to lose. It begins at once, and the others wait for it.

// turn is the supervisor's part of a state.Turn.
type turn struct {
	state.Turn
	// restored says that the last daemon's turn has been taken over.
	restored bool
	// released lets the service stop for its replacement, and replaced says that it has just got that.
	released, replaced bool
	trial              *trial
	// why explains a wait or a halt.
	why string
}

// sharedWith lists the other nodes that run a copy of the service.
func (s *Supervisor) sharedWith(svc *service) []string {
	if svc.exclusive(svc.base) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(s.Controllers), func(node string) bool { return node == s.node || !svc.spec.AllowedOn(node) })
}

// restartsInTurn reports whether restarts of the service go from node to node.
func (s *Supervisor) restartsInTurn(svc *service) bool {
	return svc.spec.Domain == "" && len(s.sharedWith(svc)) > 0
}

// defersChange reports whether the service runs on under its earlier config until its turn.
// One that joins a domain never does, since its new holder may be waiting for this stop.
func (s *Supervisor) defersChange(svc *service) bool {
	return svc.replacement != nil && !svc.removed && !svc.turn.released && svc.replacement.Domain == "" && s.restartsInTurn(svc)
}

// restoreTurn takes over what the last daemon had left to do.
func (s *Supervisor) restoreTurn(svc *service) {
	t := &svc.turn
	// A node that starts out of touch has yet to see the store.
	if t.restored || s.world.View.Configs.Rev(state.Current) == 0 {
		return
	}
	t.restored = true
	t.Turn = s.world.View.Services.Value(svc.key).Turn
	// A claim may have been acted on before that could be stored.
	if t.Holds() {
		s.beginTrial(svc)
	}
}

// takeTurns begins the restarts, reloads and changes whose turn has come.
func (s *Supervisor) takeTurns() {
	if !s.world.Informed {
		return
	}
	var holders []turnHolder
	looked := false
	for _, svc := range s.services {
		if svc.turn.replaced {
			s.tryReplacement(svc)
		}
		s.noteOutdated(svc)
		if svc.base.Phase < Down {
			continue
		}
		if !s.awaitsTurn(svc) {
			svc.turn.rest()
			continue
		}
		if !looked {
			holders = s.turnHolders()
			looked = true
		}
		s.takeTurn(svc, holders)
	}
}

// noteOutdated tells the cluster of a copy that keeps what the config has given up, so that no domain is given that meanwhile.
func (s *Supervisor) noteOutdated(svc *service) {
	switch t := &svc.turn; {
	case svc.replacement == nil:
		t.Outdated = 0
	case t.Outdated == 0:
		// The node has yet to report the new version.
		t.Outdated = max(s.world.View.Reports.Value(s.node).Config, 1)
	}
}

func (s *Supervisor) awaitsTurn(svc *service) bool {
	return svc.turn.Restart != 0 || svc.turn.Reload != 0 || s.defersChange(svc)
}

// rest gives a copy the phase that it has when nothing waits.
func (t *turn) rest() {
	t.Claim = 0
	t.why = ""
	switch {
	case t.trial != nil:
		t.Phase = state.TurnTaken
	case t.Culprit != "":
		t.Phase = state.TurnFailed
	default:
		t.Phase = ""
	}
}

// wait withdraws any claim.
func (t *turn) wait(phase state.TurnPhase, why string) {
	t.Phase = phase
	t.Claim = 0
	t.why = why
}

func (s *Supervisor) takeTurn(svc *service, holders []turnHolder) {
	t := &svc.turn
	if t.trial == nil && s.callOffOrders(svc) {
		s.stale = true
		return
	}
	restarts := t.Restart != 0 || s.defersChange(svc)
	up := svc.base.Phase == Up && svc.base.StopReason == "" && svc.failure == nil
	switch {
	case restarts && (!up || t.Culprit != ""):
		s.restartInTurn(svc)
	case !up && !svc.base.present():
		// Its next start reads everything afresh.
		t.Reload = 0
		t.rest()
	case t.trial != nil:
		t.rest()
	case !restarts && svc.failure != nil:
		s.failTurn(svc, t.Reload, svc.spec.Name+" on "+s.node+" "+svc.failure.Reason)
		t.Reload = 0
		t.rest()
	case !restarts && (!up || svc.top.present() && (svc.top.Phase != Up || svc.top.StopReason != "")):
		s.awaitSteadiness(svc)
	case len(s.sharedWith(svc)) == 0 || s.winsTurn(svc, holders):
		s.beginTurn(svc)
	}
}

// awaitSteadiness holds a reload back while the service starts or stops.
func (s *Supervisor) awaitSteadiness(svc *service) {
	t := &svc.turn
	if why := cmp.Or(svc.top.stopFailure, svc.base.stopFailure); why != "" {
		s.failTurn(svc, t.Reload, "on "+s.node+", "+why)
		t.Reload = 0
		t.rest()
		return
	}
	t.wait(state.TurnWaiting, "a reload follows")
}

func (s *Supervisor) beginTurn(svc *service) {
	if svc.turn.Restart != 0 || s.defersChange(svc) && s.haltReason(svc) == "" {
		s.restartInTurn(svc)
	} else {
		s.reload(svc)
	}
}

// winsTurn takes a copy one step toward its turn, and reports whether that has come.
func (s *Supervisor) winsTurn(svc *service, holders []turnHolder) bool {
	t := &svc.turn
	if node := s.uninformedPeer(svc); node != "" {
		t.wait(state.TurnWaiting, "waiting for "+node+" to hear of the change")
		return false
	}
	if why := s.haltReason(svc); why != "" && t.Restart == 0 && t.Reload == 0 {
		s.failTurn(svc, 0, why)
		t.wait(state.TurnHalted, why)
		return false
	}
	claimed := t.Phase == state.TurnClaimed
	for _, h := range holders {
		if !claimed || h.phase == state.TurnTaken || h.node < s.node {
			t.wait(state.TurnWaiting, "waiting for its turn, after "+h.node)
			return false
		}
	}
	if claimed {
		stored := s.world.View.Services.Value(svc.key).Turn
		return len(holders) == 0 && stored.Phase == state.TurnClaimed && stored.Claim == t.Claim
	}
	if node := s.peerAhead(svc); node != "" {
		t.wait(state.TurnWaiting, "waiting for its turn, after "+node)
		return false
	}
	t.Phase = state.TurnClaimed
	t.Claim = uint64(s.world.View.Rev)
	t.why = "its turn is next"
	return false
}

type turnHolder struct {
	node  string
	phase state.TurnPhase
}

// turnHolders lists the claims and turns of other nodes, those of a daemon that is restarting included.
func (s *Supervisor) turnHolders() (holders []turnHolder) {
	view := s.world.View
	for key, r := range view.Services.All() {
		if node, _, _ := strings.Cut(key, "/"); r.Turn.Holds() && node != s.node && view.Sessions.Rev(node) != 0 {
			holders = append(holders, turnHolder{node, r.Turn.Phase})
		}
	}
	return holders
}

func (s *Supervisor) reportOf(node string, svc *service) state.ServiceReport {
	return s.world.View.Services.Value(state.OnNode(node, svc.spec.Name))
}

// uninformedPeer names an online node whose report is from before the order or the change. Its copy may be down, and so go first.
func (s *Supervisor) uninformedPeer(svc *service) string {
	view := s.world.View
	version := view.Configs.Value(state.Current).Version
	for _, node := range s.sharedWith(svc) {
		report, reported := view.Report(node)
		switch {
		case !view.Online(node):
		case !reported || max(report.Config, report.Refused) < version:
			return node
		case report.Refused < version && s.reportOf(node, svc).Order < max(svc.turn.Restart, svc.turn.Reload):
			return node
		}
	}
	return ""
}

// peerAhead names a node that waits too, and goes first. The actives go last, so that a bad change meets a standby.
func (s *Supervisor) peerAhead(svc *service) string {
	view := s.world.View
	for _, node := range s.sharedWith(svc) {
		ahead := cmp.Or(cmp.Compare(view.Load(node), view.Load(s.node)), cmp.Compare(node, s.node)) < 0
		if ahead && view.Online(node) && s.reportOf(node, svc).Turn.Phase == state.TurnWaiting {
			return node
		}
	}
	return ""
}

// lostInTurn says so if a node has lost its lease in its turn. The turn may be what has ended it.
func (s *Supervisor) lostInTurn(node string, t state.Turn) string {
	if t.Holds() && s.world.View.Sessions.Rev(node) == 0 {
		return node + " went offline in its turn"
	}
	return ""
}

// haltReason says why a change of the config must not reach this copy, if so.
func (s *Supervisor) haltReason(svc *service) string {
	for _, node := range s.sharedWith(svc) {
		theirs := s.reportOf(node, svc).Turn
		if theirs.Phase == state.TurnFailed {
			return theirs.Failure
		}
		if why := s.lostInTurn(node, theirs); why != "" {
			return why
		}
	}
	return ""
}

// callOffOrders drops the waiting orders that have failed on another node, and reports whether there were any.
func (s *Supervisor) callOffOrders(svc *service) (dropped bool) {
	for _, node := range s.sharedWith(svc) {
		r := s.reportOf(node, svc)
		failed, why := r.Turn.FailedOrder, r.Turn.Failure
		if lost := s.lostInTurn(node, r.Turn); lost != "" {
			failed = r.Order
			why = lost
		}
		for _, order := range []*uint64{&svc.turn.Restart, &svc.turn.Reload} {
			if *order != 0 && *order <= failed {
				s.failTurn(svc, *order, why)
				*order = 0
				dropped = true
			}
		}
	}
	return dropped
}

// restartInTurn carries out a waiting restart, with any waiting change of the config. A reload has nothing to add to that.
func (s *Supervisor) restartInTurn(svc *service) {
	t := &svc.turn
	if t.Restart != 0 {
		s.restart(svc, svc.control.Restarts[s.node])
	}
	t.released = svc.replacement != nil
	t.Order = max(t.Order, t.Restart, t.Reload)
	t.Restart = 0
	t.Reload = 0
	s.beginTrial(svc)
}

// tryReplacement gives an all-active service a fresh try under its new config: what it failed with is gone.
func (s *Supervisor) tryReplacement(svc *service) {
	svc.turn.replaced = false
	if svc.spec.Domain != "" {
		return
	}
	s.forgive(svc)
	if s.restartsInTurn(svc) {
		s.beginTrial(svc)
	}
}

func (s *Supervisor) forgive(svc *service) {
	svc.downByFailure = false
	if entry := s.ledger(svc); entry.Failures > 0 {
		svc.entry = new(health.Refill(entry))
	}
}
