package ip

import (
	"bytes"
	"encoding/binary"
	"errors"
	"net/netip"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// The lengths of the announcements, up to their seals.
const (
	arpSize = 28
	naSize  = 72
)

// One socket for each family hears the sealed announcements of other nodes, for every address of the process.
var (
	listenForARP = sync.OnceFunc(func() { hearAnnouncements(unix.ETH_P_ARP, arpSize) })
	listenForNA  = sync.OnceFunc(func() { hearAnnouncements(unix.ETH_P_IPV6, naSize) })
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

// hearAnnouncements does nothing without CAP_NET_RAW, whose lack the start has reported.
func hearAnnouncements(protocol uint16, size int) {
	socket, err := sealedPackets(protocol, size)
	if err != nil {
		return
	}
	go func() {
		packet := make([]byte, size+sealSize)
		for {
			if n, _ := socket.Read(packet); n < len(packet) {
				continue
			}
			for key := range listeners.Range {
				if a := key.(*Address); announces(packet[:size], a.prefix.Addr()) {
					a.heard(packet[size:])
				}
			}
		}
	}()
}

func announces(packet []byte, addr netip.Addr) bool {
	return addr.Is4() == (len(packet) == arpSize) && bytes.Contains(packet, addr.AsSlice())
}

// sealedPackets opens a socket on all interfaces. The kernel drops what has no seal, so other traffic wakes nobody.
func sealedPackets(protocol uint16, size int) (*os.File, error) {
	fd, err := unix.Socket(unix.AF_PACKET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	socket := os.NewFile(uintptr(fd), "announcements")
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: uint32(size)},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: binary.BigEndian.Uint32([]byte(sealMark)), Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: uint32(size + sealSize)},
		{Code: unix.BPF_RET | unix.BPF_K},
	}
	err = errors.Join(
		unix.SetsockoptSockFprog(fd, unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}),
		unix.Bind(fd, &unix.SockaddrLinklayer{Protocol: networkOrder(protocol)}),
	)
	if err != nil {
		return nil, errors.Join(err, socket.Close())
	}
	return socket, nil
}

// heard yields to a successor, and answers a predecessor, which does not know that it is one.
func (a *Address) heard(sealed []byte) {
	own := a.host.Tenure()
	switch epoch := sealedEpoch(own, sealed); {
	case epoch == 0 || own.Epoch == 0:
	case epoch > own.Epoch:
		a.host.Superseded(epoch)
	case epoch < own.Epoch:
		select {
		case a.contested <- struct{}{}:
		default:
		}
	}
}
