package engine

import (
	"maps"
	"slices"
	"time"

	"smd/internal/config"
	"smd/internal/state"
)

// BackgroundTask is slow I/O that the shell does beside the loop. It dies with the
// daemon, so it must be safe to repeat. Exactly one kind is set.
type BackgroundTask struct {
	Ticket uint64
	// Timeout is zero for one that goes on until it is cancelled.
	Timeout time.Duration

	Rollout  *config.RolloutCheck
	Snapshot *state.EtcdSnapshot
	Lock     *LockTask
	Taint    *TaintTask
}

// BackgroundStatus is how a background task stands.
type BackgroundStatus struct {
	// Reason says what it waits for, or how it ended.
	Reason string
	Ended  bool
	// Failed includes TimedOut.
	Failed, TimedOut bool
}

type backgroundRun struct {
	ticket uint64
	wanted bool
	news   BackgroundStatus
}

// BackgroundReported brings news of a background task.
func (e *Engine) BackgroundReported(ticket uint64, news BackgroundStatus) {
	e.queue(func() {
		for _, run := range e.background {
			if run.ticket == ticket {
				run.news = news
				e.stale = true
			}
		}
	})
}

// inBackground starts a background task unless it has one of that name, and tells how it
// stands. A decider must ask again in every round for as long as it cares.
func (e *Engine) inBackground(name string, what BackgroundTask) BackgroundStatus {
	run := e.background[name]
	if run == nil {
		what.Ticket = e.serial()
		run = &backgroundRun{ticket: what.Ticket}
		e.background[name] = run
		e.out.StartBackground = append(e.out.StartBackground, what)
	}
	run.wanted = true
	return run.news
}

// cancelUnwantedBackground ends those that nobody asked for in this round.
func (e *Engine) cancelUnwantedBackground() {
	for _, name := range slices.Sorted(maps.Keys(e.background)) {
		run := e.background[name]
		if !run.wanted {
			e.out.CancelBackground = append(e.out.CancelBackground, run.ticket)
			delete(e.background, name)
		}
		run.wanted = false
	}
}
