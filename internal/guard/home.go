package guard

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

// home is the private directory of one guard: its socket, lock, journal and log.
type home string

func (h home) path(name string) string { return filepath.Join(string(h), name) }

func (h home) lacks(name string) bool {
	_, err := os.Stat(h.path(name))
	return errors.Is(err, os.ErrNotExist)
}

// prepare makes the directory, and refuses one that another user could have prepared.
func (h home) prepare() error {
	if err := os.MkdirAll(filepath.Dir(string(h)), 0o755); err != nil {
		return fmt.Errorf("cannot make the guard's directory: %w", err)
	}
	if err := os.Mkdir(string(h), 0o700); err != nil && !errors.Is(err, os.ErrExist) {
		return fmt.Errorf("cannot make the guard's directory: %w", err)
	}
	var stat unix.Stat_t
	if err := unix.Lstat(string(h), &stat); err != nil {
		return fmt.Errorf("cannot use %s: %w", h, err)
	}
	if stat.Mode&unix.S_IFMT != unix.S_IFDIR || int(stat.Uid) != os.Geteuid() {
		return fmt.Errorf("%s is not a directory of this user; run as its owner, or choose another socket", h)
	}
	return os.Chmod(string(h), 0o700)
}

// key differs between any two guards that share a kernel, even from different mount namespaces.
func (h home) key() string {
	var stat unix.Stat_t
	_ = unix.Stat(string(h), &stat)
	return fmt.Sprint(h, stat.Dev, stat.Ino)
}

// withSocket calls f with an address that is short however long the directory's path is.
func withSocket[T any](h home, f func(*net.UnixAddr) (T, error)) (T, error) {
	fd, err := unix.Open(string(h), unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		var none T
		return none, fmt.Errorf("cannot open %s: %w", h, err)
	}
	defer unix.Close(fd)
	return f(&net.UnixAddr{Net: "unix", Name: fmt.Sprintf("/proc/self/fd/%d/socket", fd)})
}

func (h home) listen() (*net.UnixListener, error) {
	_ = os.Remove(h.path("socket"))
	listener, err := withSocket(h, func(a *net.UnixAddr) (*net.UnixListener, error) { return net.ListenUnix("unix", a) })
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %s: %w", h.path("socket"), err)
	}
	listener.SetUnlinkOnClose(false)
	return listener, nil
}

func (h home) dial() (*net.UnixConn, error) {
	return withSocket(h, func(a *net.UnixAddr) (*net.UnixConn, error) { return net.DialUnix("unix", nil, a) })
}

// lock makes this process the only guard of the directory, for as long as it keeps the descriptor.
func (h home) lock() (int, error) {
	fd, err := unix.Open(h.path("lock"), unix.O_RDWR|unix.O_CREAT|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return -1, fmt.Errorf("cannot open %s: %w", h.path("lock"), err)
	}
	if err := unix.FcntlFlock(uintptr(fd), unix.F_SETLK, &unix.Flock_t{Type: unix.F_WRLCK}); err != nil {
		_ = unix.Close(fd)
		return -1, fmt.Errorf("a guard is running already for %s", h)
	}
	return fd, nil
}

// passedFrom reports whether another guard has had the directory since it was removed under the holder of a lock.
func (h home) passedFrom(lock int) bool {
	var held, present unix.Stat_t
	return unix.Fstat(lock, &held) == nil && unix.Stat(h.path("lock"), &present) == nil && (held.Dev != present.Dev || held.Ino != present.Ino)
}

// holder returns the PID of the living guard, or 0. The kernel names it, so it is never stale.
func (h home) holder() int {
	fd, err := unix.Open(h.path("lock"), unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0
	}
	defer unix.Close(fd)
	lock := unix.Flock_t{Type: unix.F_WRLCK}
	if unix.FcntlFlock(uintptr(fd), unix.F_GETLK, &lock) != nil || lock.Type == unix.F_UNLCK {
		return 0
	}
	return int(lock.Pid)
}

// lockSweep waits for any other sweep of what the directory's last guard left, and keeps the next one waiting.
func (h home) lockSweep() (unlock func()) {
	dir, err := os.Open(string(h))
	if err != nil {
		return func() {} // no guard can be starting there
	}
	for errors.Is(unix.Flock(int(dir.Fd()), unix.LOCK_EX), unix.EINTR) {
	}
	return func() {
		_ = unix.Flock(int(dir.Fd()), unix.LOCK_UN)
		_ = dir.Close()
	}
}

// peerPID returns the process at the other end, which must be of this user or root.
func peerPID(conn *net.UnixConn) (int, error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return 0, err
	}
	var cred *syscall.Ucred
	if failed := raw.Control(func(fd uintptr) {
		cred, err = syscall.GetsockoptUcred(int(fd), syscall.SOL_SOCKET, syscall.SO_PEERCRED)
	}); failed != nil || err != nil {
		return 0, errors.Join(failed, err)
	}
	if cred.Uid != 0 && int(cred.Uid) != os.Geteuid() {
		return 0, fmt.Errorf("the guard's socket is held by user %d", cred.Uid)
	}
	return int(cred.Pid), nil
}
