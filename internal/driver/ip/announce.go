package ip

import (
	"encoding/binary"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"

	"github.com/mdlayher/arp"
	"github.com/mdlayher/ndp"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"smd/internal/sys/clock"
)

// packetSocket receives nothing. It is never closed, since closing one takes tens of milliseconds.
var packetSocket = sync.OnceValues(func() (int, error) {
	return unix.Socket(unix.AF_PACKET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
})

var (
	broadcast = [8]byte{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}
	allNodes  = [8]byte{0x33, 0x33, 0, 0, 0, 1}
)

// A purpose says what an announcement is for.
type purpose bool

const (
	// toClaim points the neighbours' caches at this node.
	toClaim purpose = true
	// toAsk changes no cache. It only makes a successor answer, if there is one.
	toAsk purpose = false
)

func (a *Address) announce(link netlink.Link, why purpose) error {
	attrs := link.Attrs()
	if len(attrs.HardwareAddr) != 6 || attrs.RawFlags&(unix.IFF_NOARP|unix.IFF_LOOPBACK) != 0 || !(observation{link: link}).running() {
		return nil
	}
	fd, err := packetSocket()
	if err != nil {
		return fmt.Errorf("cannot announce the address, which needs CAP_NET_RAW: %w", err)
	}
	build, to := gratuitousARP, &unix.SockaddrLinklayer{Ifindex: attrs.Index, Halen: 6, Addr: broadcast, Protocol: networkOrder(unix.ETH_P_ARP)}
	if a.prefix.Addr().Is6() {
		build = unsolicitedNA
		to.Addr = allNodes
		to.Protocol = networkOrder(unix.ETH_P_IPV6)
	}
	packet, err := build(a.prefix.Addr(), attrs.HardwareAddr, why)
	if err != nil {
		return fmt.Errorf("cannot announce the address: %w", err)
	}
	packet = append(packet, seal(a.host.Tenure())...)
	// A late announcement would draw the clients away from the next owner.
	a.mu.Lock()
	defer a.mu.Unlock()
	if deadline, _ := a.host.Lease(); !a.removed && (a.service.Domain == "" || clock.Now() < deadline) {
		_ = unix.Sendto(fd, packet, 0, to) // a full queue loses it like the network can, and it is repeated
	}
	return nil
}

func networkOrder(v uint16) uint16 {
	return binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, v))
}

func gratuitousARP(addr netip.Addr, mac net.HardwareAddr, why purpose) ([]byte, error) {
	sender := addr
	if why == toAsk {
		sender = netip.IPv4Unspecified()
	}
	packet, err := arp.NewPacket(arp.OperationRequest, mac, sender, make(net.HardwareAddr, len(mac)), addr)
	if err != nil {
		return nil, err
	}
	return packet.MarshalBinary()
}

func unsolicitedNA(addr netip.Addr, mac net.HardwareAddr, why purpose) ([]byte, error) {
	to := netip.IPv6LinkLocalAllNodes()
	body, err := ndp.MarshalMessageChecksum(&ndp.NeighborAdvertisement{
		Override: why == toClaim, TargetAddress: addr,
		Options: []ndp.Option{&ndp.LinkLayerAddress{Direction: ndp.Target, Addr: mac}},
	}, addr, to)
	if err != nil {
		return nil, err
	}
	header := []byte{6 << 4, 0, 0, 0, 0, byte(len(body)), unix.IPPROTO_ICMPV6, ndp.HopLimit}
	return slices.Concat(header, addr.AsSlice(), to.AsSlice(), body), nil
}
