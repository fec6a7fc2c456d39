package watchdog

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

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
	const flags = unix.O_WRONLY | unix.O_CLOEXEC | unix.O_NOCTTY | unix.O_NONBLOCK
	fd, err := unix.Open(path, flags, 0)
	if errors.Is(err, unix.EBUSY) {
		dismissKeeper(path)
		fd, err = unix.Open(path, flags, 0)
	}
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

// Is implements Calls.
func (Kernel) Is(fd int, path string) bool { return sameDevice(fmt.Sprint("/proc/self/fd/", fd), path) }

func sameDevice(a, b string) bool {
	var first, second unix.Stat_t
	if unix.Stat(a, &first) != nil || unix.Stat(b, &second) != nil || second.Mode&unix.S_IFMT != unix.S_IFCHR {
		return false
	}
	return thisMachine.number(first.Rdev) == thisMachine.number(second.Rdev)
}

// SetTimeout implements Calls.
func (Kernel) SetTimeout(fd int, timeout time.Duration) error {
	// A pretimeout would cut the timeout short. That of hpwdt is 9 s, and ends in a panic.
	_ = unix.IoctlSetPointerInt(fd, unix.WDIOC_SETPRETIMEOUT, 0)
	err := unix.IoctlSetPointerInt(fd, unix.WDIOC_SETTIMEOUT, int(timeout/time.Second))
	if errors.Is(err, unix.EINVAL) || errors.Is(err, unix.EOPNOTSUPP) || errors.Is(err, unix.ENOTTY) {
		return nil // the timeout is fixed, or out of the device's range
	}
	return err
}

// Describe implements Calls.
func (Kernel) Describe(fd int) (Facts, error) {
	info, err := unix.IoctlGetWatchdogInfo(fd)
	if err != nil {
		return Facts{}, err
	}
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return Facts{}, err
	}
	facts := thisMachine.describe(unix.ByteSliceToString(info.Identity[:]), info.Options, stat.Rdev)
	facts.Timeout = seconds(fd, unix.WDIOC_GETTIMEOUT)
	facts.Pretimeout = seconds(fd, unix.WDIOC_GETPRETIMEOUT)
	return facts, nil
}

// seconds is zero if the device does not tell.
func seconds(fd int, request uint) time.Duration {
	n, err := unix.IoctlGetUint32(fd, request)
	if err != nil {
		return 0
	}
	return time.Duration(n) * time.Second
}

// Feed implements Calls. Every driver takes a write, but only the ioctl reports a failure.
func (Kernel) Feed(fd int) error {
	err := unix.IoctlWatchdogKeepalive(fd)
	switch {
	case errors.Is(err, unix.EOPNOTSUPP), errors.Is(err, unix.ENOTTY):
		_, err = unix.Write(fd, []byte{0})
	case errors.Is(err, unix.ENODEV):
		_ = unix.Close(fd)
		return ErrRemoved
	}
	return err
}

// Disarm implements Calls. It asks first, since a close does not tell whether the device has stopped.
func (Kernel) Disarm(fd int) error {
	if err := unix.IoctlSetPointerInt(fd, unix.WDIOC_SETOPTIONS, unix.WDIOS_DISABLECARD); errors.Is(err, unix.EBUSY) {
		return ErrNoWayOut
	}
	_, err := unix.Write(fd, []byte("V"))
	return errors.Join(err, unix.Close(fd))
}

var thisMachine = machine{files: os.DirFS("/"), kernelLog: kernelLog}

// kernelLog is empty for a user who may not read it.
func kernelLog() string {
	size, err := unix.Klogctl(unix.SYSLOG_ACTION_SIZE_BUFFER, nil)
	if err != nil {
		return ""
	}
	log := make([]byte, size)
	n, _ := unix.Klogctl(unix.SYSLOG_ACTION_READ_ALL, log)
	return strings.ToValidUTF8(string(log[:max(n, 0)]), "")
}
