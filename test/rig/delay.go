package rig

import (
	"net"
	"os"
	"os/exec"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

const relayPackage = "./test/rig/relay"

// Delay holds back each packet that n sends to another node on eth0.
//
// Not every kernel has netem, so the packets are routed into a tun device and
// sent on by test/rig/relay.
func (n *Node) Delay(d time.Duration) {
	n.c.tb.Helper()
	for _, peer := range n.Peers() {
		n.DelayTo(peer, d)
	}
}

// DelayTo is Delay for the packets to one peer.
func (n *Node) DelayTo(peer *Node, d time.Duration) {
	n.c.tb.Helper()
	n.c.Note("packets from %s to %s take %s longer", n, peer, d)
	n.delayedTo.Store(peer.IP, true)
	file := n.lagFile(peer.IP)
	Must(n.c.tb, os.WriteFile(file+".new", []byte(d.String()), 0o644))
	Must(n.c.tb, os.Rename(file+".new", file))
	n.detour.Do(n.buildDetour)
	Must(n.c.tb, n.Netlink.RouteReplace(n.detourTo(peer)))
}

func (n *Node) detourTo(peer *Node) *netlink.Route {
	return &netlink.Route{LinkIndex: n.Link("lag").Attrs().Index, Dst: netlink.NewIPNet(net.ParseIP(peer.IP)), Src: net.ParseIP(n.IP)}
}

// endDelays ends the detour too: through it, packets are late whenever the relay is.
func (n *Node) endDelays() {
	n.c.tb.Helper()
	for _, peer := range n.Peers() {
		if _, delayed := n.delayedTo.LoadAndDelete(peer.IP); delayed {
			Must(n.c.tb, n.Netlink.RouteDel(n.detourTo(peer)))
		}
	}
}

func (n *Node) buildDetour() {
	tb := n.c.tb
	tb.Helper()
	n.Link("eth0") // never reroute the machine's own network
	tun := &netlink.Tuntap{LinkAttrs: netlink.LinkAttrs{Name: "lag"}, Mode: netlink.TUNTAP_MODE_TUN,
		Flags: netlink.TUNTAP_NO_PI, Queues: 1, NonPersist: true}
	var raw int
	Must(tb, n.Do(func() (err error) {
		raw, err = unix.Socket(unix.AF_INET, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.IPPROTO_RAW)
		if err != nil {
			return err
		}
		if err := unix.BindToDevice(raw, "eth0"); err != nil {
			return err
		}
		return netlink.LinkAdd(tun)
	}))
	socket := os.NewFile(uintptr(raw), "raw")
	defer socket.Close()
	defer tun.Fds[0].Close()
	Must(tb, n.Netlink.LinkSetUp(tun))
	cmd := exec.Command(Build(tb, relayPackage), n.lagFile(""))
	cmd.ExtraFiles = []*os.File{tun.Fds[0], socket}
	// On the client's host it outlives the node's death, as the network does.
	relay := n.c.Client.Launch(cmd)
	setSessionPriority(relay.PID, favoured)
	tb.Cleanup(func() {
		if said := relay.Output(); said != "" {
			n.c.Note("the relay of %s said:\n%s", n, said)
		}
	})
}

func (n *Node) lagFile(peerIP string) string { return n.c.Path("lag-" + n.IP + "-" + peerIP) }
