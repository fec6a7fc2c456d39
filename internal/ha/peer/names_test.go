package peer_test

import (
	"context"
	"net"
	"net/netip"
	"path/filepath"
	"sync/atomic"
	"testing"

	"golang.org/x/net/dns/dnsmessage"

	"smd/internal/ha"
	"smd/internal/ha/peer"
	"smd/internal/ha/peer/peertest"
	"smd/internal/ha/storetest"
)

// nameServer becomes the process's own for the test. It gives every name one address, and is silent while it has none.
func nameServer(t *testing.T) *atomic.Pointer[netip.Addr] {
	socket, err := net.ListenPacket("udp", "127.0.0.1:0")
	must(t, err)
	resolver := net.DefaultResolver
	t.Cleanup(func() { _ = socket.Close() })
	resolver.PreferGo = true
	resolver.Dial = func(context.Context, string, string) (net.Conn, error) {
		return net.Dial("udp", socket.LocalAddr().String())
	}
	var answer atomic.Pointer[netip.Addr]
	go func() {
		for buffer := make([]byte, 512); ; {
			n, from, err := socket.ReadFrom(buffer)
			if err != nil {
				return
			}
			var m dnsmessage.Message
			if ip := answer.Load(); ip != nil && m.Unpack(buffer[:n]) == nil {
				m.Response = true
				m.Authoritative = true
				if q := m.Questions[0]; q.Type == dnsmessage.TypeA {
					m.Answers = []dnsmessage.Resource{{Header: dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class}, Body: &dnsmessage.AResource{A: ip.As4()}}}
				}
				reply, _ := m.Pack()
				_, _ = socket.WriteTo(reply, from)
			}
		}
	}()
	return &answer
}

func TestPeersAreFoundWhileTheNameServerIsDown(t *testing.T) {
	answer := nameServer(t)
	site := peertest.New(t, "a", "b")
	members := []ha.Member{site.Member("a", 1), {Name: "b", Addresses: []string{"b.smd.test.:17391"}}}
	open := func(self string, bind []string, hosts map[string]netip.Addr) *peer.Network {
		n, err := peer.Listen(peer.Options{Cluster: peertest.Cluster, Self: self, Members: members, TLSDir: filepath.Join(site.Certs, self), Bind: bind, Hosts: hosts})
		must(t, err)
		t.Cleanup(func() { _ = n.Close() })
		n.Mesh("echo", echo{})
		return n
	}
	moveB := func() (*peer.Network, netip.Addr) {
		at := site.Member("b", 1).Addresses
		return open("b", at, nil), netip.MustParseAddrPort(at[0]).Addr()
	}
	reach := func(a *peer.Network) {
		t.Helper()
		conn, err := a.Dial(storetest.Context(t), "b", "echo")
		must(t, err)
		_ = conn.Close()
	}
	b, first := moveB()
	answer.Store(&first)
	a := open("a", nil, nil)
	reach(a)
	a.NextHosts(storetest.Context(t))

	// The name server's word counts for as long as there is one.
	must(t, b.Close())
	_, second := moveB()
	answer.Store(&second)
	reach(a)
	saved := a.NextHosts(storetest.Context(t))
	if saved["b.smd.test."] != second {
		t.Fatalf("b is remembered at %v, not %s", saved, second)
	}

	answer.Store(nil)
	reach(a)
	must(t, a.Close())
	reach(open("a", nil, saved))
}
