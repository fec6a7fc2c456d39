// Package watchdog drives a Linux watchdog device.
package watchdog

import (
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"
)

// Calls are the system calls on a device. Tests replace them, since a real one would reset the machine.
type Calls interface {
	// Open arms the device.
	Open(path string) (fd int, err error)
	// SetTimeout returns the timeout that the device has chosen.
	SetTimeout(fd int, timeout time.Duration) (time.Duration, error)
	Feed(fd int) error
	// Disarm stops the device and closes it.
	Disarm(fd int) error
}

// Kernel is the real thing.
type Kernel struct{}

// Open implements Calls.
func (Kernel) Open(path string) (int, error) {
	var stat unix.Stat_t
	if err := unix.Stat(path, &stat); err != nil {
		return -1, err
	}
	if stat.Mode&unix.S_IFMT != unix.S_IFCHR {
		return -1, errors.New("it is not a device")
	}
	fd, err := unix.Open(path, unix.O_WRONLY|unix.O_CLOEXEC|unix.O_NOCTTY|unix.O_NONBLOCK, 0)
	if errors.Is(err, unix.EBUSY) {
		return -1, fmt.Errorf("%w; another program has it, perhaps systemd by RuntimeWatchdogSec", err)
	} else if err != nil {
		return -1, err
	}
	if _, err := unix.IoctlGetWatchdogInfo(fd); err != nil {
		_ = unix.Close(fd)
		return -1, fmt.Errorf("it is not a watchdog: %w", err)
	}
	return fd, nil
}

// SetTimeout implements Calls.
func (Kernel) SetTimeout(fd int, timeout time.Duration) (time.Duration, error) {
	// Some devices have a fixed timeout, which may do.
	_ = unix.IoctlSetPointerInt(fd, unix.WDIOC_SETTIMEOUT, int(timeout/time.Second))
	seconds, err := unix.IoctlGetUint32(fd, unix.WDIOC_GETTIMEOUT)
	return time.Duration(seconds) * time.Second, err
}

// Feed implements Calls.
func (Kernel) Feed(fd int) error { return unix.IoctlWatchdogKeepalive(fd) }

// Disarm implements Calls.
func (Kernel) Disarm(fd int) error {
	_, err := unix.Write(fd, []byte("V"))
	return errors.Join(err, unix.Close(fd))
}
