package watchdog

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"smd/internal/config"
	"smd/internal/guard/wire"
)

// The time between two feeds is a quarter of the timeout, within these bounds.
const (
	minPause = 100 * time.Millisecond
	maxPause = time.Second
)

var errStarving = errors.New("something of a closed epoch may still be running")

// Feeder owns a node's devices. It takes one call at a time.
type Feeder struct {
	Calls Calls
	// Armed is the device that protects the node, if its Device is set.
	Armed Open
	// Unstoppable are devices that are no longer wanted, and must be fed for good.
	Unstoppable []Open
}

// Open is an open device. It passes between versions in the guard's handover, so never rename a field.
type Open struct {
	// Watchdog is the setting that the device has been given.
	config.Watchdog
	FD int
	// Granted is how long it can go without a feed.
	Granted time.Duration

	// facts is nil until the device has been asked, with its present timeout.
	facts *Facts
	// failure is that of the last feed.
	failure error
}

// Update brings the devices in line with a setting, and feeds them. It returns what that has confirmed.
//
// With starve, the armed device is left alone and no other is opened, since either would feed one.
func (f *Feeder) Update(want *config.Watchdog, starve bool) wire.Protection {
	f.Unstoppable = slices.DeleteFunc(f.Unstoppable, func(o Open) bool { return errors.Is(f.Calls.Feed(o.FD), ErrRemoved) })
	if want == nil {
		if !starve {
			_ = f.Disarm() // one that will not stop is fed from now on
		}
		return wire.Protection{}
	}
	var err error
	switch {
	case !starve:
		err = f.arm(want)
		err = errors.Join(err, f.feed())
	case f.Armed.Watchdog != *want:
		err = errStarving
	default:
		err = f.Armed.failure
	}
	if err != nil {
		return wire.Protection{For: want, Fault: fmt.Sprintf("cannot arm the watchdog %s: %v", want.Device, err)}
	}
	within, err := f.ResetWithin()
	if err != nil {
		return wire.Protection{For: want, Fault: fmt.Sprintf("cannot count on the watchdog %s: %v", want.Device, err)}
	}
	return wire.Protection{For: want, ResetWithin: within}
}

// arm lets go of the last device only once the wanted one is armed.
func (f *Feeder) arm(want *config.Watchdog) error {
	if f.Armed.Device != "" && f.Armed.Device != want.Device && f.Calls.Is(f.Armed.FD, want.Device) {
		f.Armed.Device = want.Device
	}
	if f.Armed.Device != want.Device {
		fd, err := f.open(want.Device)
		if err != nil {
			return err
		}
		_ = f.Disarm() // one that will not stop is fed from now on
		f.Armed = Open{Watchdog: config.Watchdog{Device: want.Device}, FD: fd}
	}
	if f.Armed.Timeout == want.Timeout {
		return nil
	}
	// After a failure, the device may have either timeout.
	f.Armed = Open{Watchdog: config.Watchdog{Device: want.Device}, FD: f.Armed.FD}
	if err := f.Calls.SetTimeout(f.Armed.FD, want.Timeout); err != nil {
		return err
	}
	f.Armed.Timeout = want.Timeout
	return nil
}

// open takes back a device that is still open, since none can be opened twice.
func (f *Feeder) open(path string) (fd int, err error) {
	for i, o := range f.Unstoppable {
		if f.Calls.Is(o.FD, path) {
			f.Unstoppable = slices.Delete(f.Unstoppable, i, i+1)
			return o.FD, nil
		}
	}
	return f.Calls.Open(path)
}

func (f *Feeder) feed() error {
	if f.Armed.Device == "" {
		return nil
	}
	err := f.Calls.Feed(f.Armed.FD)
	f.Armed.failure = err
	if errors.Is(err, ErrRemoved) {
		f.Armed = Open{}
	}
	return err
}

// ResetWithin is that of the armed device.
func (f *Feeder) ResetWithin() (time.Duration, error) {
	if f.Armed.facts == nil {
		facts, err := f.Calls.Describe(f.Armed.FD)
		if err != nil {
			return 0, err
		}
		f.Armed.facts = &facts
		f.Armed.Granted = facts.Timeout - facts.Pretimeout
	}
	return f.Armed.facts.ResetWithin()
}

// Disarm stops the armed device, if there is one.
func (f *Feeder) Disarm() error {
	last := f.Armed
	f.Armed = Open{}
	if last.Device == "" {
		return nil
	}
	err := f.Calls.Disarm(last.FD)
	if errors.Is(err, ErrNoWayOut) {
		f.Unstoppable = append(f.Unstoppable, last)
	}
	return err
}

// Devices lists all that are open.
func (f *Feeder) Devices() []Open {
	if f.Armed.Device == "" {
		return f.Unstoppable
	}
	return append([]Open{f.Armed}, f.Unstoppable...)
}

// Pause says how soon to call Update again with the same arguments. Zero means that there is no need.
func (f *Feeder) Pause(want *config.Watchdog, starve bool) time.Duration {
	devices := f.Devices()
	switch {
	case want == nil && len(devices) == 0:
		return 0
	case starve, len(devices) == 0:
		return minPause
	}
	pause := maxPause
	for _, o := range devices {
		pause = min(pause, o.Granted/4)
	}
	return max(pause, minPause)
}
