package api

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// maxSocketPath is what fits in a sockaddr_un.
const maxSocketPath = 107

// Listen opens the API's socket, in place of any that a dead daemon left.
// Members of group, if one is named, may connect and read.
func Listen(socket, group string) (net.Listener, error) {
	gid, err := groupID(group)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Dir(socket), 0o755); err != nil {
		return nil, fmt.Errorf("cannot make the socket's directory: %w; choose another with --socket", err)
	}
	lock, err := lockSocket(socket)
	if err != nil {
		return nil, err
	}
	ln, err := bind(socket, gid)
	if err != nil {
		_ = lock.Close()
		return nil, fmt.Errorf("cannot listen on %s: %w", socket, err)
	}
	return &listener{Listener: ln, path: socket, lock: lock}, nil
}

func groupID(group string) (int, error) {
	if group == "" {
		return -1, nil
	}
	if gid, err := strconv.Atoi(group); err == nil && gid >= 0 {
		return gid, nil
	}
	g, err := user.LookupGroup(group)
	if err != nil {
		return 0, fmt.Errorf("cannot open the socket to group %q: %w", group, err)
	}
	return strconv.Atoi(g.Gid)
}

// lockSocket tells a live socket from a stale one. A trial connection could
// not: two daemons that start together would both find it stale.
func lockSocket(socket string) (*os.File, error) {
	lock, err := os.OpenFile(socket+".lock", os.O_CREATE|os.O_RDWR|unix.O_NOFOLLOW, 0o600)
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %s: %w; choose another path with --socket", socket, err)
	}
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		_ = lock.Close()
		if errors.Is(err, unix.EWOULDBLOCK) {
			return nil, fmt.Errorf("another smd is listening on %s; stop it, or choose another path with --socket", socket)
		}
		return nil, fmt.Errorf("cannot lock %s: %w", lock.Name(), err)
	}
	return lock, nil
}

func bind(socket string, gid int) (net.Listener, error) {
	if info, err := os.Lstat(socket); err == nil {
		if info.Mode().Type() != fs.ModeSocket {
			return nil, errors.New("it exists and is not a socket")
		}
		if err := os.Remove(socket); err != nil {
			return nil, err
		}
	}
	// The file takes the socket's mode, so it is never open to others.
	private := net.ListenConfig{Control: func(_, _ string, c syscall.RawConn) error {
		var err error
		return errors.Join(c.Control(func(fd uintptr) { err = unix.Fchmod(int(fd), 0o600) }), err)
	}}
	ln, err := withShortPath(socket, func(path string) (net.Listener, error) {
		return private.Listen(context.Background(), "unix", path)
	})
	if err != nil {
		return nil, err
	}
	ln.(*net.UnixListener).SetUnlinkOnClose(false) // the short path is gone by then
	if gid >= 0 {
		if err := errors.Join(os.Chown(socket, -1, gid), os.Chmod(socket, 0o660)); err != nil {
			_ = ln.Close()
			return nil, err
		}
	}
	return ln, nil
}

type listener struct {
	net.Listener
	path string
	lock *os.File
}

func (l *listener) Close() error {
	if err := l.Listener.Close(); err != nil {
		return err // closed before: the path may be another daemon's by now
	}
	_ = os.Remove(l.path)
	return l.lock.Close()
}

func dialSocket(ctx context.Context, socket string) (net.Conn, error) {
	return withShortPath(socket, func(path string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", path)
	})
}

// withShortPath reaches a socket whose path is too long through its directory's descriptor.
func withShortPath[T any](socket string, use func(path string) (T, error)) (T, error) {
	if len(socket) <= maxSocketPath {
		return use(socket)
	}
	dir, err := os.OpenFile(filepath.Dir(socket), unix.O_PATH|unix.O_DIRECTORY, 0)
	if err != nil {
		var none T
		return none, err
	}
	defer dir.Close()
	return use(fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), filepath.Base(socket)))
}

// peerUID asks the kernel who is at the other end.
func peerUID(conn net.Conn) (int, error) {
	unixConn, ok := conn.(*net.UnixConn)
	if !ok {
		return 0, errors.New("not a unix socket")
	}
	raw, err := unixConn.SyscallConn()
	if err != nil {
		return 0, err
	}
	var cred *unix.Ucred
	var credErr error
	err = raw.Control(func(fd uintptr) { cred, credErr = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED) })
	if err := errors.Join(err, credErr); err != nil {
		return 0, err
	}
	return int(cred.Uid), nil
}
