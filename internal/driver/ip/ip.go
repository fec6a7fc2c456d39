// Package ip runs a floating address as a service.
package ip

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"sync"
	"time"

	"github.com/vishvananda/netlink"

	"smd/internal/config"
	"smd/internal/driver"
	"smd/internal/driver/host"
	"smd/internal/sys/clock"
)

// Address is one life of a floating address.
type Address struct {
	host    host.Host
	service config.Service
	prefix  netip.Prefix
	invalid error

	over chan struct{} // closed when the address is no longer to be maintained
	end  func()

	// contested is signalled when a predecessor announces the address.
	contested chan struct{}

	// mu orders every addition before the removal.
	mu         sync.Mutex
	removed    bool
	maintained bool
	expiry     clock.Instant
	// link is the interface that it was last put on. That may have another name by now.
	link netlink.Link
}

// New returns an address that has not been added.
func New(h host.Host, s config.Service) host.Instance {
	a := &Address{host: h, service: s, over: make(chan struct{}), contested: make(chan struct{}, 1)}
	a.end = sync.OnceFunc(func() { close(a.over) })
	a.prefix, a.invalid = netip.ParsePrefix(s.IP.Address)
	return a
}

// Preflight checks that the address's interface exists on this node.
func Preflight(s config.Service) error {
	_, err := findLink(s.IP.Interface)
	return err
}

// Do implements host.Instance.
func (a *Address) Do(ctx context.Context, call host.Call) driver.Result {
	if a.invalid != nil {
		return driver.Result{Presence: driver.Absent, Health: driver.Failed, Reason: a.invalid.Error(), Hopeless: true}
	}
	switch call.Action {
	case driver.Start:
		return a.start(ctx, call)
	case driver.Stop:
		if err := a.Kill(ctx); err != nil {
			return host.Failed(driver.Unknown, err.Error())
		}
		return host.Healthy(driver.Absent)
	default:
		return a.probe()
	}
}

func (a *Address) probe() driver.Result {
	seen, err := observe(a.service.IP.Interface, a.prefix.Addr())
	switch {
	case errors.Is(err, errNoInterface):
		return host.Healthy(driver.Absent)
	case err != nil:
		return host.Unsure(err.Error())
	case len(seen.addrs) == 0:
		return host.Healthy(driver.Absent)
	}
	if trouble := seen.trouble(); trouble != nil {
		return host.Failed(driver.Running, trouble.Error())
	}
	return host.Healthy(driver.Running)
}

func (a *Address) start(ctx context.Context, call host.Call) driver.Result {
	// Subscribing comes first, so that no change is missed.
	changes, err := subscribe(a.prefix.Addr())
	if err != nil {
		return host.Failed(driver.Absent, err.Error())
	}
	seen, err := a.establish(ctx, call.Allowed, changes)
	if err != nil || a.maintained {
		changes.cancel()
	}
	if err != nil {
		r := host.Failed(driver.Absent, err.Error())
		r.Hopeless = errors.Is(err, os.ErrPermission) || errors.Is(err, errNoInterface)
		if a.Kill(ctx) != nil {
			r.Presence = driver.Unknown
		}
		return r
	}
	r := host.Healthy(driver.Running)
	if err := a.announce(seen.link, toClaim); err != nil {
		r.Health = driver.Degraded
		r.Reason = err.Error()
	}
	if !a.maintained {
		a.maintained = true
		go a.maintain(changes, seen.running())
	}
	return r
}

// establish adds the address, and waits until it can be used.
func (a *Address) establish(ctx context.Context, allowed func() error, changes *subscription) (observation, error) {
	for pause := time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		seen, _, err := a.ensure(allowed)
		if err != nil || seen.trouble() == nil {
			return seen, err
		}
		if !clock.SleepOrWake(ctx, pause, changes.wake) {
			return seen, fmt.Errorf("%w: %w", seen.trouble(), context.Cause(ctx))
		}
	}
}

var errOver = errors.New("the lease no longer covers the address")

// ensure makes the address present, with a lifetime that matches the lease.
func (a *Address) ensure(allowed func() error) (seen observation, added bool, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	seen, err = observe(a.service.IP.Interface, a.prefix.Addr())
	if err != nil {
		return seen, false, err
	}
	if err := allowed(); err != nil {
		return seen, false, err
	}
	if a.link != nil && a.link.Attrs().Index != seen.link.Attrs().Index {
		if err := removeFrom(a.link, a.prefix.Addr()); err != nil {
			return seen, false, err
		}
	}
	a.link = seen.link
	present := seen.has(a.prefix)
	if !present {
		// This also clears a failed duplicate detection, and a leftover with another prefix.
		if err := seen.remove(); err != nil {
			return seen, false, err
		}
		a.expiry = 0
	}
	if err := a.renew(seen); err != nil || present {
		return seen, false, err
	}
	seen, err = observe(a.service.IP.Interface, a.prefix.Addr())
	return seen, true, err
}

// earlyExpiry is how much sooner than asked the kernel may expire an address.
const earlyExpiry = 50 * time.Millisecond

// renew sets the kernel's own expiry, for when guard and daemon die together,
// to the first whole second past the deadline.
func (a *Address) renew(seen observation) error {
	select {
	case <-a.over:
		return errOver
	default:
	}
	if a.service.Domain == "" {
		return seen.add(a.prefix, 0)
	}
	deadline, _ := a.host.Lease()
	now := clock.Now()
	if now >= deadline {
		return errOver
	}
	if slack := a.expiry.Sub(deadline); slack >= earlyExpiry && slack <= time.Second+earlyExpiry {
		return nil
	}
	lifetime := (deadline.Sub(now) + earlyExpiry).Truncate(time.Second) + time.Second
	if err := seen.add(a.prefix, lifetime); err != nil {
		return err
	}
	a.expiry = now.Add(lifetime)
	return nil
}

// Kill implements host.Killer.
func (a *Address) Kill(context.Context) error {
	a.end()
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.removed || a.invalid != nil {
		return nil
	}
	seen, err := observe(a.service.IP.Interface, a.prefix.Addr())
	if err == nil {
		err = seen.remove()
	} else if errors.Is(err, errNoInterface) {
		err = removeExpiring(a.prefix.Addr())
	}
	if err == nil && a.link != nil && (seen.link == nil || seen.link.Attrs().Index != a.link.Attrs().Index) {
		err = removeFrom(a.link, a.prefix.Addr())
	}
	a.removed = err == nil
	return err
}

// Close implements host.Instance.
func (a *Address) Close() { a.end() }

// Save implements host.Instance.
func (a *Address) Save() (host.Saved, bool) { return host.Saved{}, true }

// Resume implements host.Instance.
func (a *Address) Resume(saved host.Saved) {
	a.maintained = saved.Up
	if !a.maintained {
		return
	}
	go func() {
		changes, err := subscribe(a.prefix.Addr())
		if err != nil {
			a.host.Ended(host.Failed(driver.Unknown, err.Error()))
			return
		}
		changes.nudge()
		a.maintain(changes, false)
	}()
}
