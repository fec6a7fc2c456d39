package peer

import (
	"context"
	"maps"
	"net"
	"net/netip"
	"sync"
	"time"

	"smd/internal/sys/wakeup"
)

const (
	// lookupPatience is how long a name server has to answer, if an earlier answer could do instead.
	lookupPatience = 200 * time.Millisecond
	lookupLimit    = 10 * time.Second
)

// names remembers where each peer that goes by a name last proved to be. The name server may be
// down, or be one of the services that wait for the cluster.
type names struct {
	mu sync.Mutex
	// worked and answers are by host name. An answer is dropped when a later lookup fails.
	worked  map[string]netip.Addr
	answers map[string][]netip.Addr
	// changed has a signal while worked has news.
	changed wakeup.Signal
}

func newNames(known map[string]netip.Addr) *names {
	n := &names{worked: map[string]netip.Addr{}, answers: map[string][]netip.Addr{}, changed: wakeup.New()}
	maps.Copy(n.worked, known)
	return n
}

// targets returns what to dial for an address: where the name server says that it is, or else where it last worked.
func (n *names) targets(ctx context.Context, address string) (targets []string) {
	host, port, _ := net.SplitHostPort(address)
	if len(n.candidates(host)) == 0 {
		return []string{address}
	}
	answered := make(chan struct{})
	go func() {
		defer close(answered)
		// An answer that comes too late for this attempt counts for the next.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lookupLimit)
		defer cancel()
		found, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
		n.mu.Lock()
		defer n.mu.Unlock()
		n.answers[host] = found
	}()
	select {
	case <-answered:
	case <-time.After(lookupPatience):
	case <-ctx.Done():
	}
	for _, ip := range n.candidates(host) {
		targets = append(targets, net.JoinHostPort(ip.Unmap().String(), port))
	}
	return targets
}

// candidates is empty for a host that has never worked.
func (n *names) candidates(host string) []netip.Addr {
	n.mu.Lock()
	defer n.mu.Unlock()
	last, known := n.worked[host]
	switch {
	case !known:
		return nil
	case len(n.answers[host]) > 0:
		return n.answers[host]
	}
	return []netip.Addr{last}
}

// note records that the peer at an address has proved who it is.
func (n *names) note(address string, conn net.Conn) {
	host, _, _ := net.SplitHostPort(address)
	remote, err := netip.ParseAddrPort(conn.RemoteAddr().String())
	if _, notLiteral := netip.ParseAddr(host); notLiteral == nil || err != nil {
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.worked[host] == remote.Addr() {
		return
	}
	n.worked[host] = remote.Addr()
	n.changed.Raise()
}

// NextHosts waits until a peer that goes by a name has been found in a new place. It returns
// where each was last found, for Options.Hosts, or nil if the context ends first.
func (n *Network) NextHosts(ctx context.Context) map[string]netip.Addr {
	select {
	case <-n.names.changed:
	case <-ctx.Done():
		return nil
	}
	n.names.mu.Lock()
	defer n.names.mu.Unlock()
	return maps.Clone(n.names.worked)
}
