package guard

import (
	"context"
	"time"

	"smd/internal/driver"
)

const (
	paceWidth = 8
	paceTime  = 10 * time.Millisecond
)

// pace keeps thousands of actions from beginning at once, which would crowd out the lease and its deadline.
// Only paceWidth are in their first paceTime, which is when an action works. After that it mostly waits.
type pace struct {
	turns chan struct{}
	// backedUp lengthens the turns for as long as it is true.
	backedUp func() bool
}

func newPace(backedUp func() bool) pace {
	return pace{turns: make(chan struct{}, paceWidth), backedUp: backedUp}
}

// paceFor gives starts a pace of their own. They wait for each other's forks, and no stop may wait for those.
func (g *guard) paceFor(action driver.Action) pace {
	if action == driver.Start {
		return g.starts
	}
	return g.others
}

// await waits for a turn, unless ctx ends. The result ends the turn.
func (p pace) await(ctx context.Context) (done func()) {
	select {
	case p.turns <- struct{}{}:
	case <-ctx.Done():
		return func() {}
	}
	over := make(chan struct{})
	go func() {
		defer func() { <-p.turns }()
		for more := true; more; more = p.backedUp() {
			select {
			case <-over:
				return
			case <-time.After(paceTime):
			}
		}
	}()
	return func() { close(over) }
}
