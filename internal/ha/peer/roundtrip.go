package peer

import (
	"slices"
	"sync"
	"time"
)

// roundTrips holds the last few times that each peer took over a call that costs it no work.
type roundTrips struct {
	mu     sync.Mutex
	byNode map[string][3]time.Duration
}

// NoteRoundTrip records how long such a call took.
func (n *Network) NoteRoundTrip(node string, took time.Duration) {
	r := &n.roundTrips
	r.mu.Lock()
	defer r.mu.Unlock()
	last := r.byNode[node]
	r.byNode[node] = [3]time.Duration{took, last[0], last[1]}
}

// noteDistance raises them all to what the kernel has measured on a new connection. The calls
// take seconds to show that a peer has come back far away, and it may stand for election sooner.
func (n *Network) noteDistance(node string, least time.Duration) {
	r := &n.roundTrips
	r.mu.Lock()
	defer r.mu.Unlock()
	last := r.byNode[node]
	r.byNode[node] = [3]time.Duration{max(last[0], least), max(last[1], least), max(last[2], least)}
}

// RoundTrip is the shortest of those, so that a stall does not count as distance.
func (n *Network) RoundTrip(node string) time.Duration {
	r := &n.roundTrips
	r.mu.Lock()
	defer r.mu.Unlock()
	last := r.byNode[node]
	return slices.Min(last[:])
}

// LongestRoundTrip is that of the farthest member.
func (n *Network) LongestRoundTrip() (longest time.Duration) {
	n.mu.Lock()
	members := n.members
	n.mu.Unlock()
	for _, m := range members {
		longest = max(longest, n.RoundTrip(m.Name))
	}
	return longest
}
