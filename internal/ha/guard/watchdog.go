package guard

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"smd/internal/config"
	"smd/internal/ha/guard/watchdog"
)

// roundingUp is how much longer than asked a device's timeout may be. Takeovers allow for it.
const roundingUp = time.Second

var errStarving = errors.New("the watchdog is not fed while services of a closed epoch may be running")

// dog is the node's watchdog. Its lock is taken before the guard's, since a device can be slow.
type dog struct {
	calls watchdog.Calls
	wake  chan struct{}

	mu sync.Mutex
	armedDog
}

// armedDog is an open device, if Device is set.
type armedDog struct {
	config.Watchdog
	FD      int
	Granted time.Duration
}

// standing says whether all that needs an epoch has a live one, and whether there is nothing of the kind.
//
// A new lease is no excuse for what an old epoch has left: its successor counts on the reset.
func (g *guard) standing() (covered, clean bool) {
	now := g.expire()
	covered, clean = true, true
	for _, u := range g.units {
		if epoch := max(u.spec.Epoch, u.unconfirmed); epoch != 0 {
			covered, clean = covered && g.authority.Allows(u.spec.Service.Domain, epoch, now) == nil, false
		}
	}
	return covered, clean
}

func (g *guard) keepWatchdog() {
	var last string
	for {
		every, err := g.tendWatchdog()
		if err != nil && err.Error() != last {
			g.log.Error(err.Error())
		}
		last = fmt.Sprint(err)
		var tick <-chan time.Time
		if every > 0 {
			tick = time.After(every)
		}
		select {
		case <-tick:
		case <-g.watchdog.wake:
		}
	}
}

// tendWatchdog arms and feeds the device if it may, and says how soon to do so again.
func (g *guard) tendWatchdog() (time.Duration, error) {
	d := &g.watchdog
	d.mu.Lock()
	defer d.mu.Unlock()
	g.mu.Lock()
	want := g.settings.Watchdog
	if want == nil && d.Device == "" {
		g.mu.Unlock()
		return 0, nil
	}
	covered, clean := g.standing()
	g.mu.Unlock()
	if d.Device != "" && clean && (want == nil || want.Device != d.Device) {
		d.disarm()
	}
	switch {
	case want == nil && d.Device == "":
		return 0, nil
	case !covered:
		// Even opening a device feeds it.
		return 100 * time.Millisecond, errStarving
	}
	err := d.feed(want)
	return min(max(d.Granted/4, 100*time.Millisecond), time.Second), err
}

func (d *dog) feed(want *config.Watchdog) (err error) {
	if d.Device == "" {
		if d.FD, err = d.calls.Open(want.Device); err != nil {
			return fmt.Errorf("cannot arm the watchdog %s: %w", want.Device, err)
		}
		d.Device = want.Device
	}
	if want != nil && want.Timeout != d.Timeout {
		if d.Granted, err = d.calls.SetTimeout(d.FD, want.Timeout); err == nil {
			d.Timeout = want.Timeout
		}
	}
	if err = errors.Join(err, d.calls.Feed(d.FD)); err != nil {
		return fmt.Errorf("cannot use the watchdog %s: %w", d.Device, err)
	}
	if d.Granted > d.Timeout+roundingUp {
		return fmt.Errorf("the watchdog %s takes %s, not %s; raise its timeout in the config", d.Device, d.Granted, d.Timeout)
	}
	return nil
}

func (d *dog) disarm() {
	_ = d.calls.Disarm(d.FD) // a device that cannot stop resets a clean node, which harms no data
	d.armedDog = armedDog{}
}

// releaseWatchdog disarms the device for the guard's exit, unless something is left.
func (g *guard) releaseWatchdog() {
	d := &g.watchdog
	d.mu.Lock() // for good, so that nothing arms it again
	g.mu.Lock()
	_, clean := g.standing()
	g.mu.Unlock()
	switch {
	case d.Device == "":
	case clean:
		d.disarm()
	default:
		g.log.Error("a service has not stopped, so the watchdog will reset this node")
	}
}
