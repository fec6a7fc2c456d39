package exec

import (
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"smd/internal/sys/proc"
)

// notifySocket hears sd_notify from one service. It is abstract, so it needs
// no disk, and it stays open for the messages that follow READY=1.
type notifySocket struct {
	conn  *net.UnixConn
	ready chan struct{}
}

func listenForNotices(user *syscall.Credential) (*notifySocket, error) {
	conn, err := net.ListenUnixgram("unixgram", &net.UnixAddr{Name: "@smd/notify/" + rand.Text()})
	if err != nil {
		return nil, fmt.Errorf("cannot listen for sd_notify: %w", err)
	}
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_PASSCRED, 1) })
	}
	n := &notifySocket{conn: conn, ready: make(chan struct{})}
	go n.listen(user)
	return n, nil
}

func resumeNotices(fd int) *notifySocket {
	file := os.NewFile(uintptr(fd), "notify")
	defer file.Close()
	conn, _ := net.FileConn(file)
	socket, ok := conn.(*net.UnixConn)
	if !ok {
		return nil
	}
	n := &notifySocket{conn: socket, ready: make(chan struct{})}
	go n.listen(nil)
	return n
}

func (n *notifySocket) descriptor() (fd int) {
	if raw, err := n.conn.SyscallConn(); err == nil {
		_ = raw.Control(func(own uintptr) { fd = int(own) })
	}
	return fd
}

func (n *notifySocket) address() string { return n.conn.LocalAddr().String() }

func (n *notifySocket) listen(user *syscall.Credential) {
	ready := sync.OnceFunc(func() { close(n.ready) })
	// With no room for descriptors the kernel closes them, which is all that BARRIER=1 asks.
	text, control := make([]byte, 1024), make([]byte, unix.CmsgSpace(unix.SizeofUcred))
	for {
		size, controlSize, _, _, err := n.conn.ReadMsgUnix(text, control)
		if err != nil {
			return
		}
		if slices.Contains(strings.Split(string(text[:size]), "\n"), "READY=1") && trusted(control[:controlSize], user) {
			ready()
		}
	}
}

// trusted reports whether the sender is the service's user. A service that
// starts as root may have become anyone, so there its session must be ours.
func trusted(control []byte, user *syscall.Credential) bool {
	messages, err := unix.ParseSocketControlMessage(control)
	if err != nil || len(messages) == 0 {
		return false
	}
	sender, err := unix.ParseUnixCredentials(&messages[0])
	if err != nil {
		return false
	}
	if int(sender.Uid) == os.Geteuid() || user != nil && sender.Uid == user.Uid {
		return true
	}
	leader, err := unix.Getsid(int(sender.Pid))
	return err == nil && proc.Parent(leader) == os.Getpid()
}
