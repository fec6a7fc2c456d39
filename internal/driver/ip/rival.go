package ip

import (
	"bytes"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/vishvananda/netlink"

	"smd/internal/sys/clock"
)

const (
	// A host that has answered is asked again every rivalInterval. It counts once it has answered for rivalPatience,
	// which outlasts the address of a predecessor that is frozen, and until it has been silent for that long.
	rivalInterval = 500 * time.Millisecond
	rivalPatience = 2 * time.Second
)

// rival is another host that answers for an address.
type rival struct {
	mu sync.Mutex
	// link is the index of the interface on which the last question went out.
	link        int
	mac         net.HardwareAddr
	first, last clock.Instant
}

func (r *rival) asking(link int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.link = link
}

// heard notes an answer, and reports whether it is the first of a while.
func (r *rival) heard(link int, mac net.HardwareAddr) (news bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if link != r.link || isOwn(mac) {
		return false
	}
	now := clock.Now()
	news = !r.suspected(now)
	if news {
		r.first = now
		r.mac = slices.Clone(mac)
	}
	r.last = now
	return news
}

func (r *rival) suspected(now clock.Instant) bool {
	return r.last != 0 && now.Sub(r.last) < rivalPatience
}

// state says whether a host has answered of late, and gives its MAC address if it has gone on for long enough to count.
func (r *rival) state() (suspected bool, mac string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	suspected = r.suspected(clock.Now())
	if suspected && r.last.Sub(r.first) >= rivalPatience {
		mac = r.mac.String()
	}
	return suspected, mac
}

// lastHeard is the MAC address of the last host that answered, if one did.
func (r *rival) lastHeard() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.mac.String()
}

// isOwn reports whether a card is this machine's. Linux answers for its addresses on every card that is in the same network.
func isOwn(mac net.HardwareAddr) bool {
	links, _ := netlink.LinkList()
	return slices.ContainsFunc(links, func(l netlink.Link) bool { return bytes.Equal(l.Attrs().HardwareAddr, mac) })
}
