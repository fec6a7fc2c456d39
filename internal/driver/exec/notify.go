package exec

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	maxMessage = 4096
	// maxBurst keeps a service that floods the socket from holding up those who wait for drain.
	maxBurst = 1024
)

// notifySocket hears sd_notify from one service. It is abstract, so it needs
// no disk, and it stays open for the messages that follow READY=1.
type notifySocket struct {
	conn *net.UnixConn
	raw  syscall.RawConn

	// mu keeps the messages in order.
	mu            sync.Mutex
	hear          func(sender *unix.Ucred, message string)
	text, control []byte
}

func openNotices() (*notifySocket, error) {
	conn, err := net.ListenUnixgram("unixgram", &net.UnixAddr{Name: "@smd/notify/" + rand.Text()})
	if err != nil {
		return nil, fmt.Errorf("cannot listen for sd_notify: %w", err)
	}
	n := newNotices(conn)
	_ = n.raw.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_PASSCRED, 1) })
	return n, nil
}

func resumeNotices(fd int) *notifySocket {
	file := os.NewFile(uintptr(fd), "notify")
	defer file.Close()
	conn, _ := net.FileConn(file)
	if socket, ok := conn.(*net.UnixConn); ok {
		return newNotices(socket)
	}
	return nil
}

func newNotices(conn *net.UnixConn) *notifySocket {
	raw, _ := conn.SyscallConn() // it fails only for a nil connection
	// With no room for descriptors the kernel closes them, which is all that BARRIER=1 asks.
	return &notifySocket{conn: conn, raw: raw, text: make([]byte, maxMessage), control: make([]byte, unix.CmsgSpace(unix.SizeofUcred))}
}

func (n *notifySocket) descriptor() (fd int) {
	_ = n.raw.Control(func(own uintptr) { fd = int(own) })
	return fd
}

func (n *notifySocket) address() string { return n.conn.LocalAddr().String() }

// listen passes each message on, until the socket is closed.
func (n *notifySocket) listen(hear func(sender *unix.Ucred, message string)) {
	n.hear = hear
	go func() {
		for {
			if n.raw.Read(n.receive) != nil {
				return
			}
		}
	}()
}

// drain returns once the messages that were sent before the call have been heard.
func (n *notifySocket) drain() {
	_ = n.raw.Control(func(fd uintptr) { n.receive(fd) })
}

// receive handles the messages that wait, and reports whether more may be left.
func (n *notifySocket) receive(fd uintptr) (more bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for range maxBurst {
		size, controlSize, flags, _, err := unix.Recvmsg(int(fd), n.text, n.control, unix.MSG_DONTWAIT)
		switch {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return false
		case flags&unix.MSG_TRUNC == 0:
			if sender := senderOf(n.control[:controlSize]); sender != nil {
				n.hear(sender, string(n.text[:size]))
			}
		}
	}
	return true
}

func senderOf(control []byte) *unix.Ucred {
	messages, err := unix.ParseSocketControlMessage(control)
	if err != nil || len(messages) == 0 {
		return nil
	}
	sender, _ := unix.ParseUnixCredentials(&messages[0])
	return sender
}
