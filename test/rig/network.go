package rig

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"
)

// The test network uses the ranges that are set aside for documentation.
const (
	subnet  = "192.0.2."
	subnet2 = "198.51.100."
	subnet6 = "2001:db8::"
	// Host numbers. All from firstFloating up are floating addresses, which the judge watches.
	clientNumber  = 2
	firstNode     = 10
	firstFloating = 100
)

// newNamespace gives h a network namespace that has no name, and so ends with its last user.
func (h *Host) newNamespace() {
	tb := h.c.tb
	tb.Helper()
	Must(tb, onThread(func() (err error) {
		h.ns, err = netns.New()
		if err != nil {
			return err
		}
		h.Netlink, err = netlink.NewHandle(unix.NETLINK_ROUTE)
		// A host's own IPv6 addresses must outlive a link that goes down.
		return errors.Join(err, os.WriteFile("/proc/sys/net/ipv6/conf/default/keep_addr_on_down", []byte("1"), 0))
	}))
	tb.Cleanup(func() {
		h.Netlink.Close()
		h.ns.Close()
	})
	Must(tb, h.Netlink.LinkSetUp(h.Link("lo")))
}

// Link returns one of the host's interfaces.
func (h *Host) Link(name string) netlink.Link {
	h.c.tb.Helper()
	if h.Netlink == nil {
		h.c.tb.Fatal("a cluster on loopback has no network of its own")
	}
	link, err := h.Netlink.LinkByName(name)
	Must(h.c.tb, err)
	return link
}

func (c *Cluster) links() int {
	if c.opts.TwoLinks {
		return 2
	}
	return 1
}

func (c *Cluster) buildNetwork() {
	c.tb.Helper()
	if c.opts.Loopback {
		c.subnet = fmt.Sprintf("127.%d.%d.", 1+rand.IntN(254), rand.IntN(256))
		return
	}
	c.subnet = subnet
	c.hub = &Host{Name: "hub", c: c}
	c.hub.newNamespace()
	for link := range c.links() {
		c.addBridge(link)
	}
}

func bridgeName(link int) string         { return fmt.Sprint("br", link) }
func interfaceName(link int) string      { return fmt.Sprint("eth", link) }
func (h *Host) portName(link int) string { return fmt.Sprintf("port%d-%d", link, h.number) }
func (h *Host) ip6() string              { return fmt.Sprint(subnet6, h.number) }

func (c *Cluster) newHost(name string, number int) *Host {
	c.tb.Helper()
	w, err := c.workspace.child(name)
	Must(c.tb, err)
	h := &Host{Name: name, IP: fmt.Sprint(c.subnet, number), Dir: w.dir, c: c, number: number, cgroup: w.cgroup}
	h.ownBoots()
	if c.opts.Loopback {
		return h
	}
	h.newNamespace()
	Must(c.tb, c.hub.Netlink.SetNetNsIdByFd(int(h.ns), number))
	h.plugIn(0, h.IP+"/24", h.ip6()+"/64")
	if c.opts.TwoLinks {
		h.IP2 = fmt.Sprint(subnet2, number)
		h.plugIn(1, h.IP2+"/24")
	}
	return h
}

func (h *Host) plugIn(link int, addresses ...string) {
	tb := h.c.tb
	hub := h.c.hub
	tb.Helper()
	attrs := netlink.NewLinkAttrs()
	attrs.Name = h.portName(link)
	attrs.Flags = net.FlagUp
	attrs.MasterIndex = hub.Link(bridgeName(link)).Attrs().Index
	veth := netlink.NewVeth(attrs)
	veth.PeerName = interfaceName(link)
	veth.PeerNamespace = netlink.NsFd(h.ns)
	Must(tb, hub.Netlink.LinkAdd(veth))
	eth := h.Link(interfaceName(link))
	for _, cidr := range addresses {
		addr, err := netlink.ParseAddr(cidr)
		Must(tb, err)
		addr.Flags = unix.IFA_F_NODAD
		Must(tb, h.Netlink.AddrAdd(eth, addr))
	}
	Must(tb, h.Netlink.LinkSetUp(eth))
}

// floating reports whether an address is one that moves: .100 or ::100 and above.
func floating(addr netip.Addr) bool {
	b := addr.As16()
	if addr.Is4() {
		return !addr.IsLoopback() && b[15] >= firstFloating
	}
	return netip.MustParsePrefix(subnet6+"/64").Contains(addr) && b[14] > 0
}

// Floating lists the floating addresses that the host has now.
func (h *Host) Floating() []netlink.Addr {
	h.c.tb.Helper()
	all, err := h.Netlink.AddrList(nil, netlink.FAMILY_ALL)
	for errors.Is(err, netlink.ErrDumpInterrupted) {
		all, err = h.Netlink.AddrList(nil, netlink.FAMILY_ALL)
	}
	Must(h.c.tb, err)
	var found []netlink.Addr
	for _, a := range all {
		if addr, _ := netip.AddrFromSlice(a.IP); floating(addr.Unmap()) {
			found = append(found, a)
		}
	}
	return found
}

// port is the hub's end of one of the host's cables.
func (h *Host) port(link int) netlink.Link {
	h.c.tb.Helper()
	h.Link(interfaceName(link)) // fails clearly where there is no such cable
	return h.c.hub.Link(h.portName(link))
}
