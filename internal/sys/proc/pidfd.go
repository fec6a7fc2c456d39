package proc

import (
	"context"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// OpenPID returns a handle that means one process for good, whoever gets its PID later.
func OpenPID(pid int) (*os.File, error) {
	fd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return nil, err
	}
	_ = unix.SetNonblock(fd, true)
	return os.NewFile(uintptr(fd), "pidfd"), nil
}

// SignalPID signals the process, if it still lives.
func SignalPID(handle *os.File, sig syscall.Signal) {
	if raw, err := handle.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = unix.PidfdSendSignal(int(fd), sig, nil, 0) })
	}
}

// AwaitPID returns nil once the process has exited. It holds no thread meanwhile.
func AwaitPID(ctx context.Context, handle *os.File) error {
	raw, err := handle.SyscallConn()
	if err != nil {
		return err
	}
	_ = handle.SetReadDeadline(time.Time{})
	defer context.AfterFunc(ctx, func() { _ = handle.SetReadDeadline(time.Unix(1, 0)) })()
	err = raw.Read(func(fd uintptr) bool {
		for {
			n, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
			if err != unix.EINTR {
				return n > 0
			}
		}
	})
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}
