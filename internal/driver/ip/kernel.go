package ip

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"

	"smd/internal/config"
)

var errNoInterface = errors.New("there is no interface")

// An address's lifetime shows whether smd has added it, since old kernels keep no other mark.
const (
	// longestLifetime is above that of any address of a domain, which is at most the longest lease and a little more.
	longestLifetime = 11 * time.Minute
	// An all-active address has a lifetime that nothing else gives, and is renewed all the time.
	allActiveLifetime = 400 * 24 * time.Hour
	allActiveSlack    = 30 * 24 * time.Hour
)

// isForeign reports whether something other than smd has added an address.
func isForeign(a netlink.Addr) bool {
	left := time.Duration(a.ValidLft) * time.Second
	// One that has failed duplicate detection has never been of use to the machine.
	return a.Flags&unix.IFA_F_DADFAILED == 0 && left > longestLifetime && (left > allActiveLifetime || left < allActiveLifetime-allActiveSlack)
}

// observation is what an interface has of one address, with whatever prefix.
type observation struct {
	link  netlink.Link
	addrs []netlink.Addr
	// additional says that the machine had an address of its own in that network first.
	additional bool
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

func observe(name string, addr netip.Addr) (observation, error) {
	link, err := findLink(name)
	if err != nil {
		return observation{}, err
	}
	return observeLink(link, addr)
}

// removeFrom takes an address off a link, whatever that is called now.
func removeFrom(link netlink.Link, addr netip.Addr) error {
	seen, err := observeLink(link, addr)
	if err != nil {
		return err
	}
	return seen.remove()
}

// removeExpiring takes an address off every link on which it has a lifetime such as smd gives it. It is for an interface that was
// renamed, when the link is not known: the guard that added the address has died or been upgraded.
func removeExpiring(addr netip.Addr) error {
	links, err := netlink.LinkList()
	for _, link := range links {
		seen, failed := observeLink(link, addr)
		seen.addrs = slices.DeleteFunc(seen.addrs, isForeign)
		err = errors.Join(err, failed, seen.remove())
	}
	return err
}

func observeLink(link netlink.Link, addr netip.Addr) (observation, error) {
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
		return observation{}, fmt.Errorf("cannot list the addresses of %s: %w", link.Attrs().Name, err)
	}
	seen := observation{link: link}
	if addr.Is6() {
		slices.Reverse(all) // these are listed the newest first
	}
	for _, a := range all {
		if a.IP.Equal(addr.AsSlice()) {
			seen.addrs = append(seen.addrs, a)
		} else if len(seen.addrs) == 0 && isForeign(a) && a.Contains(addr.AsSlice()) {
			seen.additional = true
		}
	}
	return seen, nil
}

func (s observation) running() bool {
	const up = unix.IFF_UP | unix.IFF_LOWER_UP
	return s.link.Attrs().RawFlags&up == up
}

// has reports whether the address is there as it should be, or on its way to that.
func (s observation) has(prefix netip.Prefix) bool {
	if len(s.addrs) != 1 {
		return false
	}
	a := s.addrs[0]
	bits, _ := a.Mask.Size()
	detecting := a.Flags&unix.IFA_F_TENTATIVE != 0 && a.Flags&unix.IFA_F_NODAD == 0
	return bits == prefix.Bits() && a.Flags&unix.IFA_F_DADFAILED == 0 && !detecting
}

// trouble says why the address cannot be used, if so.
func (s observation) trouble() error {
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

// add adds the address or renews it.
func (s observation) add(prefix netip.Prefix, ip *config.IP, lifetime time.Duration) error {
	seconds := int(lifetime / time.Second)
	addr := &netlink.Addr{
		IPNet:    network(prefix),
		ValidLft: seconds, PreferedLft: seconds, Label: ip.Label,
	}
	if prefix.Addr().Is6() && !ip.Source {
		// The kernel takes the newest address as the source of the node's own connections, unless that is deprecated.
		addr.PreferedLft = 0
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

func network(prefix netip.Prefix) *net.IPNet {
	return &net.IPNet{IP: prefix.Addr().AsSlice(), Mask: net.CIDRMask(prefix.Bits(), prefix.Addr().BitLen())}
}

func (s observation) remove() error {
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
func (s observation) promoteSecondaries() {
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
