// Package peer connects the nodes of a cluster: mutual TLS 1.3 on one port,
// with named channels, over one link or several.
package peer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"smd/internal/ha"
	"smd/internal/ha/pki"
)

// API is the channel for HTTP between daemons.
const API = "api"

// Options says who this node is and where its peers are.
type Options struct {
	Cluster string
	Self    string
	Members []ha.Member
	TLSDir  string
	Logger  *slog.Logger
	// Bind, if set, is where to listen in place of the node's own addresses, as behind NAT.
	Bind []string
	// Hosts says where the peers that go by names were last found.
	Hosts map[string]netip.Addr
	// DialTCP, if set, opens the connections beneath TLS.
	DialTCP func(ctx context.Context, address string) (net.Conn, error)
}

// Network is this node's end of the cluster's connections.
type Network struct {
	opts       Options
	log        *slog.Logger
	ctx        context.Context
	cancel     context.CancelFunc
	identity   atomic.Pointer[pki.Identity]
	handshakes handshakeLimiter
	names      *names
	roundTrips roundTrips

	mu        sync.Mutex
	members   []ha.Member
	kept      []ha.Member
	addresses map[string][]string // members and kept together
	ports     map[string]net.Listener
	channels  map[string]*listener
	meshes    []*Mesh
	conns     map[*Conn]struct{}
	reloadErr error
	relinked  chan struct{}
}

// Listen loads the node's certificates and opens its port.
func Listen(opts Options) (*Network, error) {
	stamp := pki.Stamp(opts.TLSDir)
	identity, err := pki.Load(opts.TLSDir, opts.Cluster, opts.Self)
	if err != nil {
		return nil, fmt.Errorf("cannot load this node's certificates (`smd certs init` makes them): %w", err)
	}
	n := &Network{
		opts: opts, log: cmp.Or(opts.Logger, slog.New(slog.DiscardHandler)), members: opts.Members,
		ports: map[string]net.Listener{}, channels: map[string]*listener{}, conns: map[*Conn]struct{}{},
		relinked: make(chan struct{}), names: newNames(opts.Hosts),
		roundTrips: roundTrips{byNode: map[string][3]time.Duration{}},
	}
	n.identity.Store(identity)
	n.addresses = merge(opts.Members)
	if err := checkLocal(opts.Self, n.ownAddresses()); err != nil {
		return nil, err
	}
	n.ctx, n.cancel = context.WithCancel(context.Background())
	n.mu.Lock()
	err = n.bind()
	n.mu.Unlock()
	if err != nil {
		return nil, errors.Join(err, n.Close())
	}
	go n.maintain(stamp)
	return n, nil
}

// SetMembers changes who the peers are and where, this node included.
func (n *Network) SetMembers(members []ha.Member) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.members = members
	n.readdress()
}

// Keep holds addresses in use beside those of SetMembers. The store names
// the ones that its quorum still rests on, so a wrong new address cuts nobody off.
func (n *Network) Keep(members []ha.Member) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.kept = members
	n.readdress()
}

func (n *Network) readdress() {
	addresses := merge(slices.Concat(n.members, n.kept))
	if n.ctx.Err() != nil || maps.EqualFunc(addresses, n.addresses, slices.Equal) {
		return
	}
	n.addresses = addresses
	if err := n.bind(); err != nil {
		n.log.Error("cannot listen for peers on a new address", "error", err)
	}
	for _, m := range n.meshes {
		m.relink(addresses)
	}
}

func merge(members []ha.Member) map[string][]string {
	addresses := map[string][]string{}
	for _, m := range members {
		for _, a := range m.Addresses {
			if !slices.Contains(addresses[m.Name], a) {
				addresses[m.Name] = append(addresses[m.Name], a)
			}
		}
	}
	return addresses
}

func (n *Network) ownAddresses() []string {
	if len(n.opts.Bind) > 0 {
		return n.opts.Bind
	}
	return n.addresses[n.opts.Self]
}

// Link is the state of the way to one address of a peer.
type Link struct {
	Node    string
	Address string
	Up      bool
	// Reason says why the link is down.
	Reason string
	// Refused says that the machine answered and nothing listened. Rejected says that the handshake failed.
	Refused, Rejected bool
}

// Links reports every link that a mesh keeps open, sorted by node.
func (n *Network) Links() []Link {
	n.mu.Lock()
	defer n.mu.Unlock()
	var links []Link
	for _, m := range n.meshes {
		for _, l := range m.states() {
			i := slices.IndexFunc(links, func(o Link) bool { return o.Node == l.Node && o.Address == l.Address })
			if i < 0 {
				links = append(links, l)
			} else if !l.Up {
				links[i] = l
			}
		}
	}
	slices.SortStableFunc(links, func(a, b Link) int { return cmp.Compare(a.Node, b.Node) })
	return links
}

// Relinked returns a channel that closes when a link to any peer next comes up.
func (n *Network) Relinked() <-chan struct{} {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.relinked
}

func (n *Network) linkCameUp() {
	n.mu.Lock()
	defer n.mu.Unlock()
	close(n.relinked)
	n.relinked = make(chan struct{})
}

// Close closes the port and every connection.
func (n *Network) Close() error {
	n.cancel()
	n.mu.Lock()
	var err error
	for _, port := range n.ports {
		err = errors.Join(err, port.Close())
	}
	clear(n.ports)
	conns := slices.Collect(maps.Keys(n.conns))
	n.mu.Unlock()
	for _, c := range conns {
		_ = c.Close()
	}
	return err
}
