// Package watchdog drives Linux watchdog devices, and works out what one can be counted on for.
package watchdog

import (
	"errors"
	"time"
)

// Calls are the system calls on a device. Tests and the simulation replace them, since a real one would reset the machine.
type Calls interface {
	// Open arms the device, and may feed it.
	Open(path string) (fd int, err error)
	// Is reports whether a path leads to the open device.
	Is(fd int, path string) bool
	// SetTimeout asks for a timeout, and feeds the device. It is no error if the device keeps another.
	SetTimeout(fd int, timeout time.Duration) error
	// Describe does not feed the device.
	Describe(fd int) (Facts, error)
	// Feed closes a device that has been removed, and returns ErrRemoved.
	Feed(fd int) error
	// Disarm stops the device and closes it. After ErrNoWayOut it is still open and armed.
	Disarm(fd int) error
}

var (
	// ErrNoWayOut means that the device cannot be stopped.
	ErrNoWayOut = errors.New("it cannot be stopped, since its driver has nowayout")
	// ErrRemoved means that the device has gone since it was opened.
	ErrRemoved = errors.New("it has been removed")
)

// Facts are what the kernel says of an open device.
type Facts struct {
	// Identity is the driver's own name for it.
	Identity string
	Timeout  time.Duration
	// Pretimeout is how long before the timeout the device may make the kernel panic.
	Pretimeout time.Duration
	// MagicClose says that a plain close leaves it armed, and NoWayOut that nothing stops it.
	MagicClose, NoWayOut bool
	// NoReset, if set, names what keeps it from resetting the node.
	NoReset string
	// Delay is how long the reset can take once the device has fired.
	Delay time.Duration
}

// timeoutsToReset lists the devices that can take a multiple of the timeout that they
// report. Other devices with two stages have drivers that allow for both.
var timeoutsToReset = map[string]int{
	// The chip resets at its second expiry, and the driver allows for that in version 1 alone.
	"iTCO_wdt": 2,
	// With action=1, which cannot be read back, the first expiry is only an interrupt.
	"SBSA Generic Watchdog": 2,
	// The driver reports the least that the chip may take.
	"max63xx Watchdog": 3,
}

// resetSlack covers a feed that is under way at the deadline, and the reset itself.
const resetSlack = time.Second

// ResetWithin returns the longest time from the lease's deadline to the reset, or why there is none.
//
// The last feed comes before the deadline. But the kernel feeds a device as it is closed, so a guard that
// dies just before the reset buys the whole time once more. That cannot happen twice, since the next guard
// opens no device while anything is left. A device's clock may be 5% slow.
func (f Facts) ResetWithin() (time.Duration, error) {
	switch {
	case f.NoReset != "":
		return 0, errors.New("it would not reset the node, because of " + f.NoReset)
	case !f.MagicClose && !f.NoWayOut:
		return 0, errors.New("it would stop if the guard died; load its driver with nowayout=1")
	case f.Timeout <= 0:
		return 0, errors.New("it does not tell its timeout")
	}
	twice := 2 * f.Timeout * time.Duration(max(timeoutsToReset[f.Identity], 1))
	return twice + twice/20 + f.Delay + resetSlack, nil
}
