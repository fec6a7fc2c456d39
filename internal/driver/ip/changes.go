package ip

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"net/netip"
	"os"
	"sync"
	"syscall"

	"smd/internal/sys/wakeup"

	"golang.org/x/sys/unix"
)

// One socket tells every address of the process about changes to interfaces.
var monitor struct {
	sync.Mutex
	subscriptions map[*subscription]bool
}

type subscription struct {
	addr []byte
	wake wakeup.Signal
	down map[int]bool // links seen without carrier, under monitor's lock
}

func subscribe(addr netip.Addr) (*subscription, error) {
	monitor.Lock()
	defer monitor.Unlock()
	if monitor.subscriptions == nil {
		socket, err := watchInterfaces()
		if err != nil {
			return nil, fmt.Errorf("cannot watch the interfaces: %w", err)
		}
		monitor.subscriptions = map[*subscription]bool{}
		go relay(socket)
	}
	s := &subscription{addr: addr.AsSlice(), wake: wakeup.New(), down: map[int]bool{}}
	monitor.subscriptions[s] = true
	return s, nil
}

func (s *subscription) cancel() {
	monitor.Lock()
	defer monitor.Unlock()
	delete(monitor.subscriptions, s)
}

// linkWasDown reports whether a link was down at any time since the last call.
func (s *subscription) linkWasDown(index int) bool {
	monitor.Lock()
	defer monitor.Unlock()
	defer clear(s.down)
	return s.down[index]
}

func watchInterfaces() (*os.File, error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, unix.NETLINK_ROUTE)
	if err != nil {
		return nil, err
	}
	groups := uint32(unix.RTMGRP_LINK | unix.RTMGRP_IPV4_IFADDR | unix.RTMGRP_IPV6_IFADDR)
	if err := unix.Bind(fd, &unix.SockaddrNetlink{Family: unix.AF_NETLINK, Groups: groups}); err != nil {
		_ = unix.Close(fd)
		return nil, err
	}
	return os.NewFile(uintptr(fd), "netlink"), nil
}

func relay(socket *os.File) {
	buf := make([]byte, 32<<10)
	for {
		n, err := socket.Read(buf)
		messages, _ := syscall.ParseNetlinkMessage(buf[:n])
		monitor.Lock()
		for s := range monitor.subscriptions {
			concerned := err != nil // messages were lost
			for _, m := range messages {
				concerned = s.note(m) || concerned
			}
			if concerned {
				s.wake.Raise()
			}
		}
		monitor.Unlock()
	}
}

// note reports whether a message may concern the address. A wrong yes only costs a needless check.
func (s *subscription) note(m syscall.NetlinkMessage) bool {
	switch m.Header.Type {
	case unix.RTM_NEWLINK, unix.RTM_DELLINK:
		if len(m.Data) >= unix.SizeofIfInfomsg && binary.NativeEndian.Uint32(m.Data[8:])&unix.IFF_LOWER_UP == 0 {
			s.down[int(binary.NativeEndian.Uint32(m.Data[4:]))] = true
		}
		return true
	case unix.RTM_DELADDR:
		return bytes.Contains(m.Data, s.addr)
	case unix.RTM_NEWADDR:
		// Renewals show here too, and must not wake the loop that makes them.
		return bytes.Contains(m.Data, s.addr) && m.Data[2]&unix.IFA_F_DADFAILED != 0
	}
	return false
}
