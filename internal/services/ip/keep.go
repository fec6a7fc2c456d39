package ip

import (
	"cmp"
	"errors"
	"time"

	"smd/internal/clock"
	"smd/internal/services/driver"
	"smd/internal/services/host"
)

const (
	defaultAnnounce = 5 * time.Second
	// firstRepeat is the pause after a first announcement. It doubles up to the configured interval.
	firstRepeat = 100 * time.Millisecond
	// tick bounds a sleep, so that a pause of the process or the machine shows as a gap.
	tick = time.Second
	gap  = 300 * time.Millisecond
	// patience is how long an address may stay wrong before the service has failed.
	patience = 3 * time.Second
)

// keeper holds what the loop of keep remembers.
type keeper struct {
	*Address
	running    bool // the link is up and has carrier
	repeat     time.Duration
	announceAt clock.Instant
	wrongSince clock.Instant
}

// keep holds the address in place, renews it and announces it, until it is over.
func (a *Address) keep(changes *subscription, running bool) {
	defer changes.cancel()
	k := keeper{Address: a, running: running, repeat: firstRepeat, announceAt: clock.Now().Add(firstRepeat)}
	_, leaseMoved := a.host.Lease()
	for {
		due := min(k.announceAt, clock.Now().Add(tick))
		select {
		case <-a.over:
			return
		case <-changes.wake:
		case <-leaseMoved:
		case <-time.After(due.Sub(clock.Now())):
		}
		_, leaseMoved = a.host.Lease()
		if err := k.tend(changes, clock.Now().Sub(due) > gap); err != nil {
			a.end()
			a.host.Ended(host.Failed(driver.Unknown, err.Error()))
			return
		}
	}
}

// tend puts the address right. It returns an error once that has failed for too long.
func (k *keeper) tend(changes *subscription, paused bool) error {
	seen, added, err := k.ensure(func() error { return nil })
	now := clock.Now()
	wasRunning := k.running
	k.running = err == nil && seen.running()
	if k.running {
		err = seen.trouble()
	}
	if err != nil || !k.running {
		k.repeat, k.announceAt, k.running = firstRepeat, now.Add(firstRepeat), false
		// A link that is down is the node's trouble, and a lapse is the guard's.
		if err == nil || errors.Is(err, errOver) {
			k.wrongSince = 0
			return nil
		}
		if k.wrongSince = cmp.Or(k.wrongSince, now); now.Sub(k.wrongSince) < patience {
			return nil
		}
		return err
	}
	k.wrongSince = 0
	if changes.linkWasDown(seen.link.Attrs().Index) || paused || added || !wasRunning {
		k.repeat, k.announceAt = firstRepeat/2, now
	}
	if now >= k.announceAt {
		_ = k.announce(seen.link) // the start has reported it if this cannot work
		k.repeat = min(2*k.repeat, cmp.Or(k.service.IP.Announce, defaultAnnounce))
		k.announceAt = now.Add(k.repeat)
	}
	return nil
}
