package ip

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"

	"github.com/mdlayher/arp"
	"github.com/mdlayher/ndp"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"smd/internal/driver/host"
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
	// A late announcement would draw the clients away from the next owner.
	a.mu.Lock()
	defer a.mu.Unlock()
	tenure := a.host.Tenure()
	deadline, _ := a.host.Lease()
	a.ranked = tenure.Rank != 0 || (a.ranked && tenure.Epoch == 0)
	if a.removed || (a.service.Domain != "" && clock.Now() >= deadline) {
		return nil
	}
	return announce(link, a.prefix.Addr(), why, tenure)
}

// sayFarewell has another holder, if the link allowed one, win back the neighbours that know this node.
func (a *Address) sayFarewell() {
	if a.ranked && a.link != nil {
		_ = announce(a.link, a.prefix.Addr(), toAsk, host.Tenure{Domain: a.service.Domain, Rank: lowestRank}) // that holder also announces by itself
	}
}

func announce(link netlink.Link, addr netip.Addr, why purpose, tenure host.Tenure) error {
	if !hasNeighbours(link) {
		return nil
	}
	build, to := gratuitousARP, broadcast
	if addr.Is6() {
		build = unsolicitedNA
		to = allNodes
	}
	packet, err := build(addr, link, why, seal(asSealed(tenure)))
	if err != nil {
		return fmt.Errorf("cannot announce the address: %w", err)
	}
	return send(link, addr, to, packet)
}

// askWhoHas makes any other host that has the address answer, in a way that changes no neighbour's cache.
func askWhoHas(link netlink.Link, addr netip.Addr) error {
	if !hasNeighbours(link) {
		return fmt.Errorf("%s reaches no neighbours", link.Attrs().Name)
	}
	packet, err := gratuitousARP(addr, link, toAsk, nil)
	to := broadcast
	if addr.Is6() {
		packet, err = solicitation(addr, link)
		to = [8]byte(slices.Concat([]byte{0x33, 0x33, 0xff}, addr.AsSlice()[13:], []byte{0, 0}))
	}
	if err != nil {
		return err
	}
	return send(link, addr, to, packet)
}

func hasNeighbours(link netlink.Link) bool {
	attrs := link.Attrs()
	return len(attrs.HardwareAddr) == 6 && attrs.RawFlags&(unix.IFF_NOARP|unix.IFF_LOOPBACK) == 0 && observation{link: link}.running()
}

func send(link netlink.Link, about netip.Addr, mac [8]byte, packet []byte) error {
	fd, err := packetSocket()
	if err != nil {
		return fmt.Errorf("cannot announce the address, which needs CAP_NET_RAW: %w", err)
	}
	to := &unix.SockaddrLinklayer{Ifindex: link.Attrs().Index, Halen: 6, Addr: mac, Protocol: networkOrder(unix.ETH_P_ARP)}
	if about.Is6() {
		to.Protocol = networkOrder(unix.ETH_P_IPV6)
	}
	_ = unix.Sendto(fd, packet, 0, to) // a full queue loses it like the network can, and it is repeated
	return nil
}

func networkOrder(v uint16) uint16 {
	return binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, v))
}

func gratuitousARP(addr netip.Addr, link netlink.Link, why purpose, sealed []byte) ([]byte, error) {
	mac := link.Attrs().HardwareAddr
	sender := addr
	if why == toAsk {
		sender = netip.IPv4Unspecified()
	}
	packet, err := arp.NewPacket(arp.OperationRequest, mac, sender, make(net.HardwareAddr, len(mac)), addr)
	if err != nil {
		return nil, err
	}
	body, err := packet.MarshalBinary()
	return append(body, sealed...), err
}

func unsolicitedNA(addr netip.Addr, link netlink.Link, why purpose, sealed []byte) ([]byte, error) {
	options := []ndp.Option{&ndp.LinkLayerAddress{Direction: ndp.Target, Addr: link.Attrs().HardwareAddr}}
	if sealed != nil {
		// A bridge that filters cuts off whatever follows an IPv6 packet. Hosts pass over an option that they do not know.
		const experimental, length = 253, 3 // in units of 8 bytes
		options = append(options, &ndp.RawOption{Type: experimental, Length: length, Value: slices.Concat(sealed, make([]byte, 8*length-2-sealSize))})
	}
	return neighbourPacket(&ndp.NeighborAdvertisement{
		// A client drops its routes through an address that says that it is no router.
		Router: forwards(link), Override: why == toClaim, TargetAddress: addr,
		Options: options,
	}, addr, netip.IPv6LinkLocalAllNodes())
}

// forwards asks what the kernel's own advertisements go by.
func forwards(link netlink.Link) bool {
	setting, _ := os.ReadFile("/proc/sys/net/ipv6/conf/" + link.Attrs().Name + "/forwarding")
	return len(setting) > 0 && setting[0] != '0'
}

// solicitation comes from the card's own link-local address. One from no address would be answered to all neighbours, and win them over.
func solicitation(addr netip.Addr, link netlink.Link) ([]byte, error) {
	own, _ := netlink.AddrList(link, netlink.FAMILY_V6)
	i := slices.IndexFunc(own, func(a netlink.Addr) bool { return a.IP.IsLinkLocalUnicast() && isForeign(a) })
	group, err := ndp.SolicitedNodeMulticast(addr)
	if i < 0 || err != nil {
		return nil, cmp.Or(err, errors.New("the interface has no link-local address"))
	}
	return neighbourPacket(&ndp.NeighborSolicitation{
		TargetAddress: addr,
		Options:       []ndp.Option{&ndp.LinkLayerAddress{Direction: ndp.Source, Addr: link.Attrs().HardwareAddr}},
	}, netip.AddrFrom16([16]byte(own[i].IP)), group)
}

func neighbourPacket(message ndp.Message, from, to netip.Addr) ([]byte, error) {
	body, err := ndp.MarshalMessageChecksum(message, from, to)
	if err != nil {
		return nil, err
	}
	header := []byte{6 << 4, 0, 0, 0, 0, byte(len(body)), unix.IPPROTO_ICMPV6, ndp.HopLimit}
	return slices.Concat(header, from.AsSlice(), to.AsSlice(), body), nil
}
