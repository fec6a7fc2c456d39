package engine

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"smd/internal/config"
	"smd/internal/state"
	"smd/internal/sys/clock"
	"smd/internal/text/say"
)

// LinkState is how far a connection to a peer gets.
type LinkState int

// The states, from the worst to the best.
const (
	// LinkSilent means that nothing answers: the machine is off, or the packets are dropped.
	LinkSilent LinkState = iota
	// LinkRefused means that the machine answers, and nothing listens.
	LinkRefused
	// LinkRejected means that something listens, and the two do not accept each other.
	LinkRejected
	LinkUp
)

// Link is this node's connection to one address of a peer.
type Link struct {
	Node, Address string
	State         LinkState
	RoundTrip     time.Duration
}

// Links is all of a node's links. It is empty with etcd as the store.
type Links []Link

// best returns the link to a node that gets furthest.
func (all Links) best(node string) (best Link, found bool) {
	for _, l := range all {
		if l.Node == node && (!found || l.State > best.State) {
			best = l
			found = true
		}
	}
	return best, found
}

func (all Links) up(node string) bool {
	l, _ := all.best(node)
	return l.State == LinkUp
}

// explain adds what the links show of a node that is missing, and the command that follows from that.
func (all Links) explain(node string, a state.Alarm) state.Alarm {
	l, known := all.best(node)
	switch {
	case !known:
	case l.State == LinkSilent:
		host, port := splitAddress(l.Address)
		a.Reason += fmt.Sprintf("; nothing answers at %s, so %s is off or cut off", l.Address, node)
		a.Next = fmt.Sprintf("ping -c 3 %s   # if that answers, a firewall blocks port %s; if not, check the power and the cables of %s", host, port, node)
	case l.State == LinkRefused:
		a.Reason += fmt.Sprintf("; its machine answers at %s, but smd does not run there", l.Address)
		a.Next = "systemctl start smd   # on " + node
	case l.State == LinkRejected:
		a.Reason += fmt.Sprintf("; %s answers at %s, but the handshake fails", node, l.Address)
		fallthrough
	default:
		a.Next = "journalctl -u smd -n 50   # on " + node
	}
	return a
}

func splitAddress(address string) (host, port string) {
	i := max(0, strings.LastIndexByte(address, ':'))
	return strings.Trim(address[:i], "[]"), strings.TrimPrefix(address[i:], ":")
}

// linkWatch is what the node has made of its links.
type linkWatch struct {
	last      Links
	downSince map[string]clock.Instant
	alarms    []state.Alarm
	unreached []string
}

// SetLinks brings a look at the links. The shell takes one every few seconds.
// A link counts as down once its node has stayed online for a lease's length, and so has not died.
func (e *Engine) SetLinks(links Links) {
	e.queue(func() {
		old := e.links
		next := linkWatch{last: links, downSince: map[string]clock.Instant{}}
		for _, l := range links {
			n, _ := e.configs.whole.Node(l.Node)
			number := slices.Index(n.Addresses, l.Address) + 1
			// Without quorum, nothing tells a dead link from a dead node.
			if l.State == LinkUp || number == 0 || !e.view.Online(l.Node) || !e.store.Quorum {
				continue
			}
			// Both ends name the link alike, so that it is one alarm.
			subject := fmt.Sprintf("%s,%s,%d", min(e.Node, l.Node), max(e.Node, l.Node), number)
			next.downSince[subject] = e.trueSince(true, old.downSince[subject])
			if e.now.Sub(next.downSince[subject]) < e.configs.whole.Timing.Lease {
				continue
			}
			host, port := splitAddress(l.Address)
			though := "that node is online"
			if links.up(l.Node) {
				though = "another link to it works"
			}
			next.alarms = append(next.alarms, state.AlarmLinkDown.Raise(subject,
				fmt.Sprintf("%s cannot reach %s at %s, though %s", e.Node, l.Node, l.Address, though), host, e.Node, port))
			if !links.up(l.Node) && !slices.Contains(next.unreached, l.Node) {
				next.unreached = append(next.unreached, l.Node)
			}
		}
		next.alarms = append(next.alarms, e.distanceAlarms(links)...)
		e.links = next
		e.stale = e.stale || !reflect.DeepEqual(old, next)
	})
}

// distanceAlarms tells of each peer that is too far away for the timing. Both ends name the pair alike, so that it is one alarm.
func (e *Engine) distanceAlarms(links Links) (alarms []state.Alarm) {
	timing := e.configs.whole.Timing
	for _, node := range e.configs.whole.NodeNames() {
		l, _ := links.best(node)
		if l.State != LinkUp || l.RoundTrip <= timing.LongestRoundTrip() || e.onEtcd() {
			continue
		}
		alarms = append(alarms, state.AlarmLinkSlow.Raise(min(e.Node, node)+","+max(e.Node, node),
			fmt.Sprintf("a round trip between %s and %s takes over %s, which is all that this timing allows, so the loss of any node could stop the services; %s would do",
				min(e.Node, node), max(e.Node, node), say.Duration(timing.LongestRoundTrip()), config.TimingFor(l.RoundTrip))))
	}
	return alarms
}
