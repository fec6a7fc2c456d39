package ip

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"sync"
	"time"

	"al.essio.dev/pkg/shellescape"
	"github.com/vishvananda/netlink"

	"smd/internal/config"
	"smd/internal/driver"
	"smd/internal/driver/host"
	"smd/internal/sys/clock"
	"smd/internal/sys/wakeup"
)

// Address is one life of a floating address.
type Address struct {
	host    host.Host
	service config.Service
	prefix  netip.Prefix
	// announced is called after each announcement but the first.
	announced func()
	rival     rival

	over chan struct{} // closed when the address is no longer to be maintained
	end  func()

	// contested is signalled when a predecessor announces the address, and answered when any host begins to answer for it.
	contested, answered wakeup.Signal

	// mu orders every addition before the removal.
	mu         sync.Mutex
	removed    bool
	maintained bool
	// own says that smd has added the address. A life that is made only to be killed, from the guard's journal, is never asked and takes that for granted.
	own, asked bool
	// ranked says that the link decides who holds it.
	ranked bool
	expiry clock.Instant
	// link is the interface that it was last put on. That may have another name by now.
	link netlink.Link
}

func newAddress(h host.Host, s config.Service, prefix netip.Prefix) *Address {
	a := &Address{host: h, service: s, prefix: prefix, over: make(chan struct{}), contested: wakeup.New(), answered: wakeup.New(), announced: func() {}}
	a.end = sync.OnceFunc(func() { close(a.over) })
	return a
}

func (a *Address) observe() (observation, error) {
	return observe(a.service.IP.Interface, a.prefix.Addr())
}

func (a *Address) probe() driver.Result {
	seen, err := a.observe()
	switch {
	case errors.Is(err, errNoInterface):
		return host.Healthy(driver.Absent)
	case err != nil:
		return host.Unsure(err.Error())
	case a.maintained && !seen.running():
		return degraded(a.service.IP.Interface + " has no carrier")
	case len(seen.addrs) == 0:
		return host.Healthy(driver.Absent)
	}
	if trouble := seen.trouble(); trouble != nil {
		return host.Failed(driver.Running, trouble.Error())
	}
	if _, mac := a.rival.state(); mac != "" {
		r := degraded(fmt.Sprintf("another host, with the MAC address %s, answers for %s", mac, a.prefix.Addr()))
		r.Rival = mac
		return r
	}
	return host.Healthy(driver.Running)
}

func degraded(reason string) driver.Result {
	return driver.Result{Presence: driver.Running, Health: driver.Degraded, Reason: reason}
}

// noteAsked says that this life has begun with an action, and so may have found the address and not added it.
func (a *Address) noteAsked() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.asked = true
}

// foreign returns an error if the interface has the address from someone else. It may be the machine's own, whose loss would cut it off.
func (a *Address) foreign(seen observation) error {
	if a.own || !a.asked || !slices.ContainsFunc(seen.addrs, isForeign) {
		return nil
	}
	return &ForeignError{Interface: seen.link.Attrs().Name, Address: seen.addrs[0].IPNet.String()}
}

// untouchable is foreign, but for a domain's address beside the machine's own. That one is a stray copy, as another
// manager or an operator leaves, which would make two holders and which the machine can do without.
func (a *Address) untouchable(seen observation) error {
	if a.service.Domain != "" && seen.additional {
		return nil
	}
	return a.foreign(seen)
}

// ForeignError says that an interface has an address of the service, and that smd has not added it.
type ForeignError struct{ Interface, Address string }

// Cure is the command that removes the address.
func (e *ForeignError) Cure() string {
	return shellescape.QuoteCommand([]string{"ip", "addr", "del", e.Address, "dev", e.Interface})
}

func (e *ForeignError) Error() string {
	return fmt.Sprintf("%s has %s, which smd did not add and so leaves alone; if it is a leftover, run '%s', and otherwise give the service another address", e.Interface, e.Address, e.Cure())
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
		r.Hopeless = errors.Is(err, os.ErrPermission)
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

// establish adds the address, and waits until it can be used. At boot the interface may have yet to appear.
func (a *Address) establish(ctx context.Context, allowed func() error, changes *subscription) (observation, error) {
	for pause := time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		seen, _, err := a.ensure(allowed)
		if err == nil {
			err = seen.trouble()
		} else if !errors.Is(err, errNoInterface) {
			return seen, err
		}
		if err == nil {
			return seen, nil
		}
		if !clock.SleepOrWake(ctx, pause, changes.wake) {
			return seen, fmt.Errorf("%w: %w", err, context.Cause(ctx))
		}
	}
}

var errOver = errors.New("the lease no longer covers the address")

// ensure makes the address present, with a lifetime that matches the lease.
func (a *Address) ensure(allowed func() error) (seen observation, added bool, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	seen, err = a.observe()
	if err != nil {
		return seen, false, err
	}
	if err := cmp.Or(allowed(), a.untouchable(seen)); err != nil {
		return seen, false, err
	}
	if a.link != nil && a.link.Attrs().Index != seen.link.Attrs().Index {
		if err := removeFrom(a.link, a.prefix.Addr()); err != nil {
			return seen, false, err
		}
	}
	a.link = seen.link
	a.own = true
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
	seen, err = a.observe()
	return seen, true, err
}

// earlyExpiry is how much sooner than asked the kernel may expire an address.
const earlyExpiry = 50 * time.Millisecond

// unendingLifetime is for an epoch that has no end, and outlasts the lease of a restart.
const unendingLifetime = time.Minute

// renew sets the kernel's own expiry, for when guard and daemon die together,
// to the first whole second past the deadline.
func (a *Address) renew(seen observation) error {
	select {
	case <-a.over:
		return errOver
	default:
	}
	if a.service.Domain == "" {
		return seen.add(a.prefix, a.service.IP, allActiveLifetime)
	}
	deadline, _ := a.host.Lease()
	now := clock.Now()
	deadline = min(deadline, now.Add(unendingLifetime))
	if now >= deadline {
		return errOver
	}
	if slack := a.expiry.Sub(deadline); slack >= earlyExpiry && slack <= time.Second+earlyExpiry {
		return nil
	}
	lifetime := (deadline.Sub(now) + earlyExpiry).Truncate(time.Second) + time.Second
	if err := seen.add(a.prefix, a.service.IP, lifetime); err != nil {
		return err
	}
	a.expiry = now.Add(lifetime)
	return nil
}

// removeAsAdded takes the address off where it was put, without the look that remove takes first. So many go within the margin.
func (a *Address) removeAsAdded() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.link != nil && !a.removed {
		added := observation{link: a.link, addrs: []netlink.Addr{{IPNet: network(a.prefix)}}}
		_ = added.remove() // remove makes sure
	}
}

// remove takes the address away for good.
func (a *Address) remove() error {
	a.end()
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.removed {
		return nil
	}
	seen, err := a.observe()
	if err == nil {
		err = a.untouchable(seen)
	}
	if err == nil {
		err = seen.remove()
	} else if errors.Is(err, errNoInterface) {
		err = removeExpiring(a.prefix.Addr())
	}
	if err == nil && a.link != nil && (seen.link == nil || seen.link.Attrs().Index != a.link.Attrs().Index) {
		err = removeFrom(a.link, a.prefix.Addr())
	}
	a.removed = err == nil
	a.sayFarewell()
	return err
}

// resume carries on with an address that an earlier program of the guard has added.
func (a *Address) resume() {
	a.maintained = true
	a.own = true
	go func() {
		changes, err := subscribe(a.prefix.Addr())
		if err != nil {
			a.host.Ended(host.Failed(driver.Unknown, err.Error()))
			return
		}
		changes.wake.Raise()
		a.maintain(changes, false)
	}()
}
