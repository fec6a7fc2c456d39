package rig

import (
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strings"

	"smd/internal/testenv"
)

// filter is what a node drops on input. The client always gets through.
type filter struct {
	deafTo      map[string]bool // by address
	lossPercent int
}

func (n *Node) changeFilter(change func(*filter)) {
	tb := n.c.tb
	tb.Helper()
	n.Link("eth0") // never filter the machine's own network
	n.filterMu.Lock()
	defer n.filterMu.Unlock()
	if n.filter.deafTo == nil {
		n.filter.deafTo = map[string]bool{}
	}
	change(&n.filter)
	var rules strings.Builder
	rules.WriteString("flush ruleset\ntable ip rig {\nchain input {\ntype filter hook input priority 0\n")
	fmt.Fprintf(&rules, "iif lo accept\nip saddr %s accept\n", n.c.Client.IP)
	for _, address := range slices.Sorted(maps.Keys(n.filter.deafTo)) {
		fmt.Fprintf(&rules, "ip saddr %s drop\n", address)
	}
	if n.filter.lossPercent > 0 {
		fmt.Fprintf(&rules, "numgen random mod 100 <= %d drop\n", n.filter.lossPercent-1)
	}
	// Outside the node's cgroup, which may be frozen.
	cmd := exec.Command(testenv.Program(tb, "nft"), "-f", "-")
	cmd.Stdin = strings.NewReader(rules.String() + "}\n}\n")
	Must(tb, n.Do(func() error {
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("nft: %w: %s", err, out)
		}
		return nil
	}))
}

// DropFrom drops what the senders send to n, on every link. The other direction still works.
func (n *Node) DropFrom(senders ...*Node) {
	n.c.tb.Helper()
	n.c.Note("%s no longer hears %v", n, senders)
	n.changeFilter(func(f *filter) {
		for _, s := range senders {
			f.deafTo[s.IP] = true
			if s.IP2 != "" {
				f.deafTo[s.IP2] = true
			}
		}
	})
}

// CutFrom drops all traffic between n and the others, in both directions.
func (n *Node) CutFrom(others ...*Node) {
	n.c.tb.Helper()
	n.DropFrom(others...)
	for _, other := range others {
		other.DropFrom(n)
	}
}

// Isolate cuts n from every other node, and from etcd. The client still reaches it.
func (n *Node) Isolate() {
	n.c.tb.Helper()
	n.CutFrom(n.Peers()...)
	n.CutFromEtcd()
}

// CutFromEtcd drops what etcd sends to n.
func (n *Node) CutFromEtcd() {
	n.c.tb.Helper()
	n.CutFromMembers(n.c.Etcd...)
}

// CutFromMembers drops what some members of etcd send to n.
func (n *Node) CutFromMembers(members ...*EtcdMember) {
	n.c.tb.Helper()
	for _, m := range members {
		n.changeFilter(func(f *filter) { f.deafTo[m.IP] = true })
	}
}

// Lose drops a share of the packets that other nodes send to n.
func (n *Node) Lose(percent int) {
	n.c.tb.Helper()
	n.c.Note("%s loses %d%% of its peers' packets", n, percent)
	n.changeFilter(func(f *filter) { f.lossPercent = percent })
}

// Heal ends every partition, loss and delay.
func (c *Cluster) Heal() {
	c.tb.Helper()
	c.Note("the network heals")
	for _, n := range c.Nodes {
		n.changeFilter(func(f *filter) { *f = filter{} })
		n.endDelays()
	}
}

// Unplug pulls the cable of eth0 (link 0) or eth1, so that the interface loses its carrier.
func (h *Host) Unplug(link int) {
	h.c.tb.Helper()
	h.c.Note("%s of %s is unplugged", interfaceName(link), h)
	port := h.port(link)
	Must(h.c.tb, h.c.hub.Netlink.LinkSetDown(port))
}

// Plug undoes Unplug.
func (h *Host) Plug(link int) {
	h.c.tb.Helper()
	h.c.Note("%s of %s is plugged in", interfaceName(link), h)
	port := h.port(link)
	Must(h.c.tb, h.c.hub.Netlink.LinkSetUp(port))
}

// Split leaves the host alone on its links, with no change of carrier, until Rejoin.
func (h *Host) Split() {
	h.c.tb.Helper()
	h.c.Note("%s is split off", h)
	h.setBridged(false)
}

// Rejoin undoes Split.
func (h *Host) Rejoin() {
	h.c.tb.Helper()
	h.c.Note("%s rejoins the network", h)
	h.setBridged(true)
}

// setBridged takes the host off the network, or puts it back, with no change of carrier.
func (h *Host) setBridged(on bool) {
	h.c.tb.Helper()
	if h.c.opts.Loopback {
		return
	}
	for link := range h.c.links() {
		master := 0
		if on {
			master = h.c.hub.Link(bridgeName(link)).Attrs().Index
		}
		Must(h.c.tb, h.c.hub.Netlink.LinkSetMasterByIndex(h.port(link), master))
	}
}
