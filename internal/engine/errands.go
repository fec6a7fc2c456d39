package engine

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"smd/internal/config"
	"smd/internal/maintenance"
	"smd/internal/state"
)

// Errand is slow I/O that the shell does beside the loop. It dies with the
// daemon, so it must be safe to repeat. Exactly one kind is set.
type Errand struct {
	Ticket uint64
	// Timeout is zero for one that goes on until it is recalled.
	Timeout time.Duration

	Rollout  *config.RolloutCheck
	Snapshot *state.EtcdSnapshot
	Lock     *LockErrand
}

// LockErrand is Kubernetes's part in the lock of a node.
type LockErrand struct {
	What  maintenance.Errand
	Node  string
	Force bool
}

// ErrandNews is how an errand stands.
type ErrandNews struct {
	// Reason says what it waits for, or how it ended.
	Reason string
	Ended  bool
	// Failed includes TimedOut.
	Failed, TimedOut bool
}

type errand struct {
	ticket uint64
	wanted bool
	news   ErrandNews
}

// ErrandSaid brings news of an errand.
func (e *Engine) ErrandSaid(ticket uint64, news ErrandNews) {
	e.tell(func() {
		for _, run := range e.errands {
			if run.ticket == ticket {
				run.news, e.stale = news, true
			}
		}
	})
}

// errand starts an errand unless it has one of that name, and tells how it
// stands. A decider must ask again in every round for as long as it cares.
func (e *Engine) errand(name string, what Errand) ErrandNews {
	run := e.errands[name]
	if run == nil {
		if e.errands == nil {
			e.errands = map[string]*errand{}
		}
		what.Ticket = e.serial()
		run = &errand{ticket: what.Ticket}
		e.errands[name], e.out.Errands = run, append(e.out.Errands, what)
	}
	run.wanted = true
	return run.news
}

// recallErrands ends those that nobody asked for in this round.
func (e *Engine) recallErrands() {
	for _, name := range slices.Sorted(maps.Keys(e.errands)) {
		run := e.errands[name]
		if !run.wanted {
			e.out.Recall = append(e.out.Recall, run.ticket)
			delete(e.errands, name)
		}
		run.wanted = false
	}
}

// runLockErrands does in Kubernetes what locks need. The coordinator does so, since the locked node may be dead.
func (e *Engine) runLockErrands() {
	if e.configs.whole.Kubernetes == nil || !e.coordinating() {
		return
	}
	m := e.maintenance()
	for node := range e.view.Locks.All() {
		what, l := m.Errand(node)
		if what == "" {
			continue
		}
		// The mark tells the phase from an earlier one of the same lock.
		name := fmt.Sprintf("lock/%s/%d/%d/%s/%t", node, l.ID, l.Mark, what, l.Force)
		if news := e.errand(name, Errand{Lock: &LockErrand{what, node, l.Force}}); news.Ended || news.Reason != "" {
			e.try("lock/"+node, func(c *state.Change) { m.ErrandNews(node, l.ID, what, news.Reason, c) })
		}
	}
}
