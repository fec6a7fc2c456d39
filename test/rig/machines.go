package rig

import (
	"net"
	"os"

	"github.com/vishvananda/netlink"
)

// NewHost adds a host that runs no smd. Its addresses end in number, which no other host may have.
func (c *Cluster) NewHost(name string, number int) *Host {
	c.tb.Helper()
	return c.newHost(name, number)
}

// Cable joins a virtual machine to one link of the test network.
type Cable struct {
	c      *Cluster
	name   string
	bridge int
}

// NewCable makes a cable to a link, and the link too if no host is on it.
func (c *Cluster) NewCable(name string, link int) *Cable {
	c.tb.Helper()
	if _, err := c.hub.Netlink.LinkByName(bridgeName(link)); err != nil {
		c.addBridge(link)
	}
	return &Cable{c: c, name: name, bridge: c.hub.Link(bridgeName(link)).Attrs().Index}
}

// Plug returns the machine's end, which is a tap device. The cable is gone once every copy of the file is closed.
func (cable *Cable) Plug() *os.File {
	tb, hub := cable.c.tb, cable.c.hub
	tb.Helper()
	attrs := netlink.NewLinkAttrs()
	attrs.Name = cable.name
	tap := &netlink.Tuntap{LinkAttrs: attrs, Mode: netlink.TUNTAP_MODE_TAP, Flags: netlink.TUNTAP_NO_PI, Queues: 1, NonPersist: true}
	Must(tb, hub.Do(func() error { return hub.Netlink.LinkAdd(tap) }))
	cable.Mend()
	Must(tb, hub.Netlink.LinkSetUp(hub.Link(cable.name)))
	return tap.Fds[0]
}

// Cut drops every frame, while the machine still sees a carrier.
func (cable *Cable) Cut() {
	cable.c.tb.Helper()
	Must(cable.c.tb, cable.c.hub.Netlink.LinkSetNoMaster(cable.c.hub.Link(cable.name)))
}

// Mend undoes Cut.
func (cable *Cable) Mend() {
	cable.c.tb.Helper()
	Must(cable.c.tb, cable.c.hub.Netlink.LinkSetMasterByIndex(cable.c.hub.Link(cable.name), cable.bridge))
}

func (c *Cluster) addBridge(link int) {
	c.tb.Helper()
	attrs := netlink.NewLinkAttrs()
	attrs.Name = bridgeName(link)
	attrs.Flags = net.FlagUp
	Must(c.tb, c.hub.Netlink.LinkAdd(&netlink.Bridge{LinkAttrs: attrs, MulticastSnooping: new(false)}))
}
