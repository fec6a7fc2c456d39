// Package peertest gives tests real peer networks on loopback, with cables that can be pulled.
package peertest

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"smd/internal/ha"
	"smd/internal/ha/peer"
	"smd/internal/ha/pki"
)

// Cluster is the name in every site's certificates.
const Cluster = "test"

// Rule says whether bytes from one node to another are held up. address is
// the one that was dialled, by either of them.
type Rule func(from, to, address string) bool

// Site is a CA and the wires between its nodes.
type Site struct {
	// Certs is the CA's directory.
	Certs string

	mu      sync.Mutex
	owners  map[string]string // of addresses
	rule    Rule
	changed chan struct{}
}

// New makes certificates for the nodes.
func New(tb testing.TB, nodes ...string) *Site {
	tb.Helper()
	s := &Site{Certs: tb.TempDir(), owners: map[string]string{}, changed: make(chan struct{})}
	if err := pki.Init(Cluster, nodes, s.Certs); err != nil {
		tb.Fatal(err)
	}
	return s
}

// Member gives a node loopback addresses of its own, so that no port can be taken.
func (s *Site) Member(name string, links int) ha.Member {
	s.mu.Lock()
	defer s.mu.Unlock()
	m := ha.Member{Name: name}
	for range links {
		address := fmt.Sprintf("127.%d.%d.%d:17391", 1+rand.N(250), rand.N(256), 1+rand.N(250))
		s.owners[address] = name
		m.Addresses = append(m.Addresses, address)
	}
	return m
}

// Listen opens a node's network until the test ends.
func (s *Site) Listen(tb testing.TB, self string, members []ha.Member) *peer.Network {
	tb.Helper()
	network, err := peer.Listen(peer.Options{
		Cluster: Cluster, Self: self, Members: members, TLSDir: filepath.Join(s.Certs, self),
		DialTCP: func(ctx context.Context, address string) (net.Conn, error) { return s.dial(ctx, self, address) },
	})
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = network.Close() })
	return network
}

// Hold replaces the rule. What was held up arrives once no rule holds it, as over TCP. Nil heals all.
func (s *Site) Hold(rule Rule) {
	s.mu.Lock()
	defer s.mu.Unlock()
	close(s.changed)
	s.rule = rule
	s.changed = make(chan struct{})
}

// Isolate parts the nodes from all others, in silence.
func (s *Site) Isolate(nodes ...string) {
	s.Hold(func(from, to, _ string) bool { return slices.Contains(nodes, from) != slices.Contains(nodes, to) })
}

func (s *Site) held(from, to, address string) (bool, <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.rule != nil && s.rule(from, to, address), s.changed
}

func (s *Site) dial(ctx context.Context, from, address string) (net.Conn, error) {
	s.mu.Lock()
	to := s.owners[address]
	s.mu.Unlock()
	if held, _ := s.held(from, to, address); held || to == "" {
		return nil, errors.New("no route to host")
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	return &wire{Conn: conn, site: s, from: from, to: to, address: address, closed: make(chan struct{})}, nil
}

type wire struct {
	net.Conn
	site              *Site
	from, to, address string
	closed            chan struct{}
	once              sync.Once
}

func (w *wire) pass(from, to string) error {
	for held, changed := w.site.held(from, to, w.address); held; held, changed = w.site.held(from, to, w.address) {
		select {
		case <-changed:
		case <-w.closed:
			return net.ErrClosed
		}
	}
	return nil
}

func (w *wire) Read(p []byte) (int, error) {
	n, err := w.Conn.Read(p)
	if closed := w.pass(w.to, w.from); closed != nil {
		return 0, closed
	}
	return n, err
}

func (w *wire) Write(p []byte) (int, error) {
	if err := w.pass(w.from, w.to); err != nil {
		return 0, err
	}
	return w.Conn.Write(p)
}

func (w *wire) Close() error {
	w.once.Do(func() { close(w.closed) })
	return w.Conn.Close()
}
