package swact

import (
	"time"

	"smd/internal/state"
	"smd/internal/sys/clock"
)

// resetSlack is added to a watchdog's wait, since a reset is not instant and clocks drift.
const resetSlack = 2 * time.Second

// wantedCover says what a takeover from this node should wait for. It counts only on what has been confirmed.
//
// A watchdog or a fence also covers what no lease can, such as a process stuck in the
// kernel. So it is waited for even in a domain whose services a kill would end.
func (d *decider) wantedCover() state.Cover {
	var cover state.Cover
	if d.Domain.QuorumOptional {
		return cover // the link shows whether its addresses are gone
	}
	if d.ResetWithin > 0 {
		cover.Watchdog = d.ResetWithin + resetSlack
	}
	node, _ := d.Config.Node(d.Node)
	switch {
	case d.Lingers || d.Config.Dirty(d.Domain.Name) || cover.Watchdog > 0:
		cover.Protection = shortest(cover.Watchdog, d.Domain.AssumeStoppedAfter)
		cover.Assumed = cover.Protection != cover.Watchdog
	case d.View.Device(node).Confirmed:
		// The device may have lost its power with the node, and that must not cost the failover.
		cover.OneFenceTry = true
		cover.Protection = shortest(node.Fence.OffLimit(), d.Domain.AssumeStoppedAfter)
	default:
		return cover
	}
	cover.Dirty = true
	return cover
}

// nextCover moves the stored cover toward the wanted one in the safe order. It grows at once.
// It shrinks only once the services are as the config has them, since until then something
// of an earlier config may run. Only an armed watchdog shortens it at once, as that covers anything.
func (d *decider) nextCover(stored state.Cover) state.Cover {
	wanted := d.wantedCover()
	if d.Quiet || !longer(stored, wanted) {
		return wanted
	}
	kept := stored
	kept.Watchdog = wanted.Watchdog
	if stored.Watchdog != 0 && stored.Protection == stored.Watchdog {
		// The wait rested on the watchdog alone, and what the config assumes may be too short for what runs.
		kept.Protection = 0
	}
	if wanted.Watchdog != 0 {
		kept.OneFenceTry = false
		kept.Protection = shortest(kept.Protection, wanted.Watchdog)
	}
	kept.Assumed = kept.Assumed && kept.Protection != kept.Watchdog
	return kept
}

// longer reports whether a takeover waits for more under a than under b.
func longer(a, b state.Cover) bool {
	rank := func(c state.Cover) int { return oneIf(c.Dirty) + oneIf(c.Dirty && !c.OneFenceTry) }
	if rank(a) != rank(b) {
		return rank(a) > rank(b)
	}
	return a.Protection != b.Protection && shortest(a.Protection, b.Protection) == b.Protection
}

// shortest returns the shorter of two waits, where zero means "for ever".
func shortest(a, b time.Duration) time.Duration { return clock.Earliest(a, b) }
