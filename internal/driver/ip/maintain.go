package ip

import (
	"cmp"
	"errors"
	"time"

	"github.com/vishvananda/netlink"

	"smd/internal/driver"
	"smd/internal/driver/host"
	"smd/internal/sys/clock"
)

const (
	defaultAnnounce = 5 * time.Second
	// firstRepeat is the pause after a first announcement. It doubles up to the configured interval.
	firstRepeat = 100 * time.Millisecond
	// tick bounds a sleep. Waking more than gap late shows that the process or the machine was paused.
	tick = time.Second
	gap  = 300 * time.Millisecond
	// beat is the longest pause between announcements while another node may hold the address too. It bounds how long both do.
	beat = 500 * time.Millisecond
	// maxWrongTime is how long an address may stay wrong before the service has failed.
	maxWrongTime = 3 * time.Second
)

// maintainer holds what the loop of maintain remembers.
type maintainer struct {
	*Address
	running    bool // the link is up and has carrier
	seen       observation
	repeat     time.Duration
	announceAt clock.Instant
	// announced is when the address was last claimed, and askAt when the lease's next renewal is overdue.
	claimedAt, askAt clock.Instant
	wrongSince       clock.Instant
	// searchAt is when to ask next whether another host has the address, and rivalTold the one that a probe was last asked for.
	searchAt  clock.Instant
	rivalTold string
}

// maintain holds the address in place, renews it and announces it, until it is over.
func (a *Address) maintain(changes *subscription, running bool) {
	defer changes.cancel()
	if a.service.Domain != "" {
		defer a.listen()()
	}
	m := maintainer{Address: a, running: running, repeat: firstRepeat, announceAt: clock.Now().Add(firstRepeat)}
	_, leaseMoved := a.host.Lease()
	for {
		if a.host.Tenure().Unbacked {
			m.announceAt = min(m.announceAt, max(m.claimedAt.Add(beat), clock.Now()))
		}
		due := clock.Earliest(clock.Earliest(m.askAt, m.searchAt), min(m.announceAt, clock.Now().Add(tick)))
		select {
		case <-a.over:
			return
		case <-changes.wake:
		case <-a.answered:
		case <-leaseMoved:
			m.expectRenewal()
			_, leaseMoved = a.host.Lease()
			if m.running && m.seen.link != nil && clock.Now() < due && m.prolong() == nil {
				continue
			}
		case <-a.contested:
			m.repeat = firstRepeat / 2
			m.announceAt = min(m.announceAt, max(clock.Now(), m.claimedAt.Add(firstRepeat/2)))
		case <-time.After(due.Sub(clock.Now())):
		}
		_, leaseMoved = a.host.Lease()
		if err := m.repair(changes, clock.Now().Sub(due) > gap); err != nil {
			a.end()
			a.host.Ended(host.Failed(driver.Unknown, err.Error()))
			return
		}
	}
}

// prolong keeps the lifetime up with the lease. It does not list the interface's addresses, which for each of many would take long.
func (m *maintainer) prolong() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.renew(m.seen)
}

// expectRenewal sets when to ask for a successor. A late renewal is all that shows of a pause in which the clock stood still.
func (m *maintainer) expectRenewal() {
	m.askAt = 0
	if own := m.host.Tenure(); own.Epoch != 0 && own.Renew != 0 {
		m.askAt = clock.Now().Add(own.Renew + max(own.Renew/10, firstRepeat/4))
	}
}

// repair puts the address right. It returns an error once that has failed for too long.
func (m *maintainer) repair(changes *subscription, paused bool) error {
	if !m.running {
		// An IPv6 address that was added while its link was down gets the route to its network only when it is renewed.
		m.mu.Lock()
		m.expiry = 0
		m.mu.Unlock()
	}
	seen, added, err := m.ensure(func() error { return nil })
	now := clock.Now()
	m.seen = seen
	wasRunning := m.running
	m.running = err == nil && seen.running()
	if m.running != wasRunning {
		m.host.Changed()
	}
	if m.running {
		err = seen.trouble()
	}
	if m.askAt != 0 && now >= m.askAt {
		m.askAt = now.Add(firstRepeat)
		if m.running {
			_ = m.announce(seen.link, toAsk)
		}
	}
	if err != nil || !m.running {
		m.repeat = firstRepeat
		m.announceAt = now.Add(firstRepeat)
		m.claimedAt = now
		m.searchAt = 0
		m.running = false
		// The service has not failed: the daemon deals with a link that is down, and the guard with a lapse.
		if err == nil || errors.Is(err, errOver) {
			m.wrongSince = 0
			return nil
		}
		m.wrongSince = cmp.Or(m.wrongSince, now)
		if now.Sub(m.wrongSince) < maxWrongTime {
			return nil
		}
		return err
	}
	m.wrongSince = 0
	if changes.linkWasDown(seen.link.Attrs().Index) || paused || added || !wasRunning {
		m.repeat = firstRepeat / 2
		m.announceAt = now
	}
	if now >= m.announceAt {
		_ = m.announce(seen.link, toClaim) // the start has reported it if this cannot work
		m.repeat = min(2*m.repeat, cmp.Or(m.service.IP.Announce, defaultAnnounce))
		m.announceAt = now.Add(m.repeat)
		m.claimedAt = now
		m.searchAt = now
		m.announced()
	}
	m.searchForRival(seen.link, now)
	return nil
}

// searchForRival asks with each announcement, and more often once a host has answered.
func (m *maintainer) searchForRival(link netlink.Link, now clock.Instant) {
	if m.service.Domain == "" || m.service.IP.IgnoreConflicts || m.host.Tenure().Unbacked {
		m.searchAt = 0
		return
	}
	suspected, mac := m.rival.state()
	if m.searchAt != 0 && now >= m.searchAt {
		m.searchAt = 0
		m.rival.asking(link.Attrs().Index)
		_ = askWhoHas(link, m.prefix.Addr()) // the start has reported it if this cannot work
	}
	if suspected && m.searchAt == 0 {
		m.searchAt = now.Add(rivalInterval)
	}
	if mac != m.rivalTold {
		m.rivalTold = mac
		m.host.Changed()
	}
}
