package rig

import (
	"net"
	"sync"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// Delay holds back each packet that n sends to another node on eth0.
//
// Not every kernel has netem, so the packets are routed into a tun device and
// sent on from here.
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
	n.lags.Store(peer.IP, d)
	n.detour.Do(n.buildDetour)
	Must(n.c.tb, n.Netlink.RouteReplace(n.detourTo(peer)))
}

func (n *Node) detourTo(peer *Node) *netlink.Route {
	return &netlink.Route{LinkIndex: n.Link("lag").Attrs().Index, Dst: netlink.NewIPNet(net.ParseIP(peer.IP)), Src: net.ParseIP(n.IP)}
}

// endDelays ends the detour too: through it, packets are late whenever this process is.
func (n *Node) endDelays() {
	n.c.tb.Helper()
	for _, peer := range n.Peers() {
		if _, delayed := n.lags.LoadAndDelete(peer.IP); delayed {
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
	tb.Cleanup(func() { tun.Fds[0].Close() })
	Must(tb, n.Netlink.LinkSetUp(tun))
	queues := map[string]chan delayed{}
	for _, peer := range n.Peers() {
		queues[peer.IP] = make(chan delayed, 4096)
	}
	go n.holdBack(tun, raw, queues)
}

type delayed struct {
	packet []byte
	due    time.Time
}

func (n *Node) holdBack(tun *netlink.Tuntap, raw int, queues map[string]chan delayed) {
	var senders sync.WaitGroup
	defer unix.Close(raw)
	defer senders.Wait()
	for _, queue := range queues {
		senders.Go(func() { n.sendOn(raw, queue) })
		defer close(queue)
	}
	for {
		packet := make([]byte, 1500)
		size, err := tun.Fds[0].Read(packet)
		if err != nil {
			return
		}
		if to := net.IP(packet[16:20]).String(); packet[0]>>4 == 4 && queues[to] != nil {
			stored, _ := n.lags.Load(to)
			lag, _ := stored.(time.Duration)
			queues[to] <- delayed{packet[:size], time.Now().Add(lag)}
		}
	}
}

func (n *Node) sendOn(raw int, queue <-chan delayed) {
	worst := 100 * time.Millisecond
	for d := range queue {
		time.Sleep(time.Until(d.due))
		// A stall of this process cuts the network, and a failure's report must tell that from a fault of smd.
		if late := time.Since(d.due); late > worst {
			worst = late
			n.c.Note("the rig sends a packet of %s %s late", n, late.Round(time.Millisecond))
		}
		// A packet that cannot be sent is lost, as on any network.
		_ = unix.Sendto(raw, d.packet, unix.MSG_DONTWAIT, &unix.SockaddrInet4{Addr: [4]byte(d.packet[16:20])})
	}
}
