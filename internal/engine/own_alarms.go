package engine

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"smd/internal/config"
	"smd/internal/ha"
	"smd/internal/state"
	"smd/internal/swact"
	"smd/internal/sys/clock"
)

// This file has the alarms that no store can hold, since their node has no quorum, no lease or no way to write.

// A node tells of them after cutOffPatience, which outlasts an election, or after bootPatience if it has yet to hear from the cluster.
const (
	cutOffPatience = 3 * time.Second
	bootPatience   = 10 * time.Second
)

// NoQuorum is the alarm of a node that is out of touch with a majority.
func (s *Snapshot) NoQuorum(store ha.Status) state.Alarm {
	a := state.AlarmNoQuorum.Raise(s.Config.Cluster, fmt.Sprintf("%s has no quorum: %s", s.Node, store.Reason), "the other nodes")
	missing := slices.DeleteFunc(s.Config.NodeNames(), func(node string) bool { return node == s.Node || s.links.up(node) })
	switch {
	case s.Alone != "" && s.Config.Pair():
		peer := swact.Pair{Config: s.Config, Node: s.Node}.Peer().Name
		a.Reason += "; " + s.Alone
		a.Said = s.AloneSaid
		a.Next = "smd node fence " + peer + "   # or confirm-down, once you have seen that it is off"
		if s.MayBeStale {
			a.Reason += fmt.Sprintf("; %s may be stale: if %s went on alone, this node lacks all that it did since", s.Node, peer)
			a.Next = fmt.Sprintf("systemctl start smd   # on %s; only if it is lost for good, and at the risk of a stale state: smd node fence %[1]s", peer)
		}
	case s.Config.Etcd != nil:
		a.Next = "etcdctl endpoint health --endpoints " + strings.Join(s.Config.ForNode(s.Node).Etcd.Endpoints, ",")
	case len(missing) > 0:
		// The node that is nearest to answering is the quickest way back.
		nearest := slices.MaxFunc(missing, func(a, b string) int {
			x, _ := s.links.best(a)
			y, _ := s.links.best(b)
			return int(x.State - y.State)
		})
		a.Next = "systemctl start smd   # on " + nearest
		if l, known := s.links.best(nearest); known && l.State == LinkSilent && len(missing) > 1 && len(missing) == len(s.Config.Nodes)-1 {
			host, port := splitAddress(l.Address)
			a.Reason += "; no peer answers at all, so either " + s.Node + " is cut off, or they are all down"
			a.Next = fmt.Sprintf("ping -c 3 %s   # on %s; if that answers, a firewall blocks port %s; if not, check this node's own network, then 'smd status' on the others", host, s.Node, port)
			return a
		}
		a = s.links.explain(nearest, a)
	default:
		a.Next = "journalctl -u smd -n 50   # on " + s.Node
	}
	return a
}

// OwnProblems returns the node's alarms about itself. The store lacks them while the node holds no lease.
func (s *Snapshot) OwnProblems() []state.Alarm {
	if _, member := s.Config.Node(s.Node); !member {
		return []state.Alarm{state.AlarmNodeRemoved.Raise(s.Node, s.Node+" is not in the cluster's config, so it runs nothing")}
	}
	return s.Own.Problems
}

// ownAlarms is how the node stands while it can store nothing.
type ownAlarms struct {
	cutOffSince clock.Instant
	// inTouch says that the node had a quorum at the last look, and was not ending.
	inTouch bool
}

// watchOwnAlarms puts them in the history once that is possible, and has the hooks tell of them at once.
// Those that were raised are in the node's memory, so that their end is told after a restart too.
func (e *Engine) watchOwnAlarms() {
	w, quorum := &e.ownAlarms, e.store.Quorum
	ending := e.ending.leaving || e.ending.suspending
	if w.inTouch && (!quorum || ending) {
		e.memory.InTouchAt = e.wall.Add(-e.store.Silence).UTC()
	}
	w.inTouch = quorum && !ending
	w.cutOffSince = e.trueSince(!quorum || e.sessionID() == 0 || e.store.ReadOnly != "", w.cutOffSince)
	patience := max(cutOffPatience, e.configs.whole.Timing.Lease)
	if !e.calls.fresh {
		patience = max(patience, bootPatience)
	}
	cutOff := w.cutOffSince != 0
	if ending || e.removed() || (cutOff && e.waitsUntil(w.cutOffSince.Add(patience))) || (!cutOff && len(e.memory.Raised) == 0) {
		return
	}
	s := e.Snapshot()
	present := s.OwnProblems()
	if !quorum {
		present = append(slices.Clip(present), s.NoQuorum(e.store))
	}
	e.followOwnAlarms(present, cutOff)
}

// OwnAlarm is one that the node has raised by itself.
type OwnAlarm struct {
	state.Alarm
	// Told says that this node's hooks were asked to tell of it.
	Told bool `json:",omitempty"`
}

func (e *Engine) followOwnAlarms(present []state.Alarm, cutOff bool) {
	before := e.memory.Raised
	raised := map[string]OwnAlarm{}
	for _, a := range present {
		own, known := before[a.Name()]
		// The cluster tells of what it has stored, or can store now.
		stored := e.view.Alarms.Rev(a.Name()) != 0
		if (!known && (stored || !cutOff)) || (stored && !cutOff) {
			continue
		}
		if !known {
			a.Said = ""
			own.Alarm = a
			e.event(raisedEvent(a))
		}
		if !own.Told && (a.Kind != state.AlarmNoQuorum || e.speaksForMinority()) {
			own.Told = true
			e.tellAlone(config.AlarmRaised, own.Alarm)
		}
		raised[a.Name()] = own
	}
	for _, name := range slices.Sorted(maps.Keys(before)) {
		if slices.ContainsFunc(present, func(a state.Alarm) bool { return a.Name() == name }) {
			continue
		}
		e.event(clearedEvent(before[name].Alarm))
		if before[name].Told {
			e.tellAlone(config.AlarmCleared, before[name].Alarm)
		}
	}
	e.memory.Raised = raised
}

// speaksForMinority picks one of the nodes that still reach each other: the first controller, or else the first witness.
func (e *Engine) speaksForMinority() bool {
	cfg := e.configs.whole
	order := slices.Concat(cfg.Controllers(), cfg.NodeNames())
	return !slices.ContainsFunc(order[:max(0, slices.Index(order, e.Node))], e.links.last.up)
}
