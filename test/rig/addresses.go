package rig

import (
	"encoding/binary"
	"errors"
	"net/netip"
	"os"
	"slices"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"smd/internal/sys/clock"
	"smd/test/judge"
)

// addressWatch records who held each floating address when. One socket hears
// all the nodes' namespaces, so the order of events is the kernel's own and a
// late reader can neither hide an overlap nor invent one.
type addressWatch struct {
	socket syscall.RawConn
	nodes  map[int]string // by namespace ID

	mu    sync.Mutex
	spans []judge.Span // To is zero while the address is held
	err   error
}

func (c *Cluster) watchAddresses() *addressWatch {
	c.tb.Helper()
	var fd int
	Must(c.tb, c.hub.Do(func() (err error) {
		fd, err = unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, unix.NETLINK_ROUTE)
		if err != nil {
			return err
		}
		return errors.Join(
			unix.SetsockoptInt(fd, unix.SOL_NETLINK, unix.NETLINK_LISTEN_ALL_NSID, 1),
			unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, 8<<20),
			unix.Bind(fd, &unix.SockaddrNetlink{Family: unix.AF_NETLINK, Groups: unix.RTMGRP_IPV4_IFADDR | unix.RTMGRP_IPV6_IFADDR}))
	}))
	file := os.NewFile(uintptr(fd), "netlink")
	c.tb.Cleanup(func() { file.Close() })
	socket, err := file.SyscallConn()
	Must(c.tb, err)
	w := &addressWatch{socket: socket, nodes: map[int]string{}}
	for _, n := range c.Nodes {
		w.nodes[n.number] = n.Name
	}
	go func() { _ = socket.Read(func(fd uintptr) bool { w.drain(fd); return false }) }() // until closed
	return w
}

func (w *addressWatch) drain(fd uintptr) {
	w.mu.Lock()
	defer w.mu.Unlock()
	data := make([]byte, 4096)
	control := make([]byte, 64)
	for w.err == nil {
		size, controlSize, _, _, err := unix.Recvmsg(int(fd), data, control, 0)
		if errors.Is(err, unix.EAGAIN) {
			return
		}
		w.err = err
		if err == nil && controlSize >= unix.CmsgLen(4) {
			w.err = w.note(w.nodes[int(binary.NativeEndian.Uint32(control[unix.CmsgLen(0):]))], data[:size])
		}
	}
}

func (w *addressWatch) note(node string, data []byte) error {
	messages, err := syscall.ParseNetlinkMessage(data)
	for _, m := range messages {
		attrs, err := syscall.ParseNetlinkRouteAttr(&m)
		if err != nil {
			return err
		}
		for _, attr := range attrs {
			if addr, _ := netip.AddrFromSlice(attr.Value); node != "" && attr.Attr.Type == unix.IFA_ADDRESS && floating(addr) {
				w.set(addr.String(), node, m.Header.Type == unix.RTM_NEWADDR)
			}
		}
	}
	return err
}

func (w *addressWatch) set(address, node string, held bool) {
	open := slices.IndexFunc(w.spans, func(s judge.Span) bool { return s.To == 0 && s.What == address && s.Node == node })
	if held && open < 0 {
		w.spans = append(w.spans, judge.Span{What: address, Node: node, From: clock.Now()})
	} else if !held && open >= 0 {
		w.spans[open].To = clock.Now()
	}
}

// AddressSpans lists each time that a node held a floating address, oldest first.
// A span that has not ended reaches to the present.
func (c *Cluster) AddressSpans() []judge.Span {
	c.tb.Helper()
	w := c.addresses
	if w == nil {
		return nil
	}
	err := w.socket.Control(w.drain)
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := errors.Join(err, w.err); err != nil {
		c.tb.Errorf("the watch on addresses failed: %v", err)
	}
	spans := slices.Clone(w.spans)
	for i := range spans {
		if spans[i].To == 0 {
			spans[i].To = clock.Now()
		}
	}
	return spans
}
