package ip

import (
	"bytes"
	"encoding/binary"
	"errors"
	"net/netip"
	"os"
	"slices"
	"sync"
	"syscall"

	"github.com/mdlayher/arp"
	"golang.org/x/net/bpf"
	"golang.org/x/net/ipv6"
	"golang.org/x/sys/unix"
)

// A family is how the hosts of one IP version say that they have an address.
type family struct {
	protocol uint16
	// size is the length of smd's announcements up to their seals, and claimed is where a packet has the address that its sender holds.
	size    int
	claimed [2]int
	// filter has the kernel drop all else, so that other traffic wakes nobody. Its jumps end at an acceptance, and one further at a refusal.
	filter []bpf.Instruction
}

var (
	// Replies, and requests with a seal.
	arpFamily = family{unix.ETH_P_ARP, 28, [2]int{14, 18}, []bpf.Instruction{
		bpf.LoadAbsolute{Off: 6, Size: 2},
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: uint32(arp.OperationReply), SkipTrue: 2},
		bpf.LoadAbsolute{Off: 28, Size: 4},
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: binary.BigEndian.Uint32([]byte(sealMark)), SkipFalse: 1},
	}}
	// Neighbour advertisements.
	ndpFamily = family{unix.ETH_P_IPV6, 74, [2]int{48, 64}, []bpf.Instruction{
		bpf.LoadAbsolute{Off: 6, Size: 1},
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: unix.IPPROTO_ICMPV6, SkipFalse: 3},
		bpf.LoadAbsolute{Off: 40, Size: 1},
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: uint32(ipv6.ICMPTypeNeighborAdvertisement), SkipFalse: 1},
	}}
)

// One socket for each family hears the other hosts, for every address of the process.
var (
	listenForARP = sync.OnceFunc(arpFamily.hear)
	listenForNA  = sync.OnceFunc(ndpFamily.hear)
	// listeners has each *Address that is held under a lease as a key.
	listeners sync.Map
)

// listen has the address hear of other holders, until the result is called.
func (a *Address) listen() (stop func()) {
	listeners.Store(a, true)
	if a.prefix.Addr().Is4() {
		listenForARP()
	} else {
		listenForNA()
	}
	return func() { listeners.Delete(a) }
}

// hear does nothing without CAP_NET_RAW, whose lack the start has reported.
func (f family) hear() {
	socket, err := f.open()
	if err != nil {
		return
	}
	buffer := make([]byte, f.size+sealSize)
	readAll := func(fd uintptr) (done bool) {
		for {
			n, from, err := unix.Recvfrom(int(fd), buffer, 0)
			if errors.Is(err, unix.EAGAIN) {
				return false
			}
			if sender, ok := from.(*unix.SockaddrLinklayer); ok && n >= f.claimed[1] {
				f.pass(buffer[:n], sender)
			}
		}
	}
	go func() { _ = socket.Read(readAll) }() // it is never closed
}

// pass hands a packet to the addresses that it is about.
func (f family) pass(packet []byte, sender *unix.SockaddrLinklayer) {
	claimed, _ := netip.AddrFromSlice(packet[f.claimed[0]:f.claimed[1]])
	for key := range listeners.Range {
		a := key.(*Address)
		addr := a.prefix.Addr()
		if len(packet) == f.size+sealSize && addr.Is4() == claimed.Is4() && bytes.Contains(packet[:f.size], addr.AsSlice()) {
			a.heard(packet[f.size:])
		}
		if addr == claimed && sender.Pkttype != unix.PACKET_OTHERHOST && a.rival.heard(sender.Ifindex, sender.Addr[:6]) {
			a.answered.Raise()
		}
	}
}

// open returns a socket on all interfaces.
func (f family) open() (syscall.RawConn, error) {
	program, err := bpf.Assemble(slices.Concat(f.filter, []bpf.Instruction{bpf.RetConstant{Val: uint32(f.size + sealSize)}, bpf.RetConstant{}}))
	if err != nil {
		return nil, err
	}
	var filter []unix.SockFilter
	for _, step := range program {
		filter = append(filter, unix.SockFilter{Code: step.Op, Jt: step.Jt, Jf: step.Jf, K: step.K})
	}
	fd, err := unix.Socket(unix.AF_PACKET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	socket := os.NewFile(uintptr(fd), "announcements")
	err = errors.Join(
		unix.SetsockoptSockFprog(fd, unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}),
		unix.Bind(fd, &unix.SockaddrLinklayer{Protocol: networkOrder(f.protocol)}),
	)
	if err != nil {
		return nil, errors.Join(err, socket.Close())
	}
	return socket.SyscallConn()
}

// heard yields to a successor, and answers a predecessor, which does not know that it is one.
func (a *Address) heard(sealed []byte) {
	own := asSealed(a.host.Tenure())
	switch epoch := sealedEpoch(own, sealed); {
	case epoch == 0 || own.Epoch == 0:
	case epoch > own.Epoch:
		a.host.Superseded(epoch)
	case epoch < own.Epoch:
		a.contested.Raise()
	}
}
