package ip

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"time"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"
)

var errNoInterface = errors.New("there is no interface")

// sight is what an interface has of one address, with whatever prefix.
type sight struct {
	link  netlink.Link
	addrs []netlink.Addr
}

func findLink(name string) (netlink.Link, error) {
	link, err := netlink.LinkByName(name)
	if _, missing := errors.AsType[netlink.LinkNotFoundError](err); missing {
		return nil, fmt.Errorf("%w %q; see 'ip link'", errNoInterface, name)
	} else if err != nil {
		return nil, fmt.Errorf("cannot look up the interface %q: %w", name, err)
	}
	return link, nil
}

func observe(name string, addr netip.Addr) (sight, error) {
	link, err := findLink(name)
	if err != nil {
		return sight{}, err
	}
	family := netlink.FAMILY_V6
	if addr.Is4() {
		family = netlink.FAMILY_V4
	}
	all, err := netlink.AddrList(link, family)
	// A listing that a change interrupted may lack the address.
	for try := 0; errors.Is(err, netlink.ErrDumpInterrupted) && try < 100; try++ {
		all, err = netlink.AddrList(link, family)
	}
	if err != nil {
		return sight{}, fmt.Errorf("cannot list the addresses of %s: %w", name, err)
	}
	seen := sight{link: link}
	for _, a := range all {
		if a.IP.Equal(addr.AsSlice()) {
			seen.addrs = append(seen.addrs, a)
		}
	}
	return seen, nil
}

func (s sight) running() bool {
	const up = unix.IFF_UP | unix.IFF_LOWER_UP
	return s.link.Attrs().RawFlags&up == up
}

// has reports whether the address is there as it should be, or on its way to that.
func (s sight) has(prefix netip.Prefix) bool {
	if len(s.addrs) != 1 {
		return false
	}
	a := s.addrs[0]
	bits, _ := a.Mask.Size()
	detecting := a.Flags&unix.IFA_F_TENTATIVE != 0 && a.Flags&unix.IFA_F_NODAD == 0
	return bits == prefix.Bits() && a.Flags&unix.IFA_F_DADFAILED == 0 && !detecting
}

// trouble says why the address cannot be used, if so.
func (s sight) trouble() error {
	name := s.link.Attrs().Name
	switch {
	case len(s.addrs) == 0:
		return fmt.Errorf("the address is missing from %s", name)
	case s.addrs[0].Flags&unix.IFA_F_DADFAILED != 0:
		return fmt.Errorf("duplicate address detection failed on %s", name)
	case s.addrs[0].Flags&unix.IFA_F_TENTATIVE != 0:
		return fmt.Errorf("the address is still tentative on %s", name)
	}
	return nil
}

// add adds the address or renews it. A lifetime of zero has no end.
func (s sight) add(prefix netip.Prefix, lifetime time.Duration) error {
	addr := &netlink.Addr{
		IPNet:    &net.IPNet{IP: prefix.Addr().AsSlice(), Mask: net.CIDRMask(prefix.Bits(), prefix.Addr().BitLen())},
		ValidLft: int(lifetime / time.Second), PreferedLft: int(lifetime / time.Second),
	}
	if prefix.Addr().Is6() {
		// The lease rules out a duplicate, and detection would take a second.
		addr.Flags = unix.IFA_F_NODAD
	} else if len(s.addrs) == 0 {
		s.promoteSecondaries()
	}
	if err := netlink.AddrReplace(s.link, addr); err != nil {
		return fmt.Errorf("cannot add %s to %s: %w", prefix, s.link.Attrs().Name, err)
	}
	return nil
}

func (s sight) remove() error {
	for _, a := range s.addrs {
		if a.IP.To4() != nil && a.Flags&unix.IFA_F_SECONDARY == 0 {
			s.promoteSecondaries()
		}
		err := netlink.AddrDel(s.link, &netlink.Addr{IPNet: a.IPNet, Peer: a.Peer})
		if err != nil && !errors.Is(err, unix.EADDRNOTAVAIL) && !errors.Is(err, unix.ENODEV) {
			return fmt.Errorf("cannot remove %s from %s: %w", a.IPNet, s.link.Attrs().Name, err)
		}
	}
	return nil
}

// promoteSecondaries keeps the kernel from removing a subnet's other addresses
// with its first. It goes by netlink, since /proc/sys is often read-only.
func (s sight) promoteSecondaries() {
	const devconfPromoteSecondaries = 20
	request := nl.NewNetlinkRequest(unix.RTM_SETLINK, unix.NLM_F_ACK)
	link := nl.NewIfInfomsg(unix.AF_UNSPEC)
	link.Index = int32(s.link.Attrs().Index)
	request.AddData(link)
	spec := nl.NewRtAttr(unix.IFLA_AF_SPEC, nil)
	spec.AddRtAttr(unix.AF_INET, nil).AddRtAttr(unix.IFLA_INET_CONF, nil).AddRtAttr(devconfPromoteSecondaries, nl.Uint32Attr(1))
	request.AddData(spec)
	_, _ = request.Execute(unix.NETLINK_ROUTE, 0) // without the right to this, the change of address fails too
}
