package peer_test

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"smd/internal/ha"
	"smd/internal/ha/peer"
	"smd/internal/ha/peer/peertest"
	"smd/internal/ha/pki"
	"smd/internal/ha/storetest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type echo struct{}

func (echo) Quick(byte) bool { return false }

func (echo) Serve(_ context.Context, from string, method byte, body []byte) ([]byte, error) {
	if method != 0 {
		return nil, errors.New("no such method")
	}
	return append([]byte(from+": "), body...), nil
}

type pair struct {
	*peertest.Site
	members []ha.Member
	a, b    *peer.Network
	mesh    *peer.Mesh // a's
}

func newPair(t *testing.T, links int) pair {
	p := pair{Site: peertest.New(t, "a", "b")}
	p.members = []ha.Member{p.Member("a", links), p.Member("b", links)}
	p.a = p.Listen(t, "a", p.members)
	p.b = p.Listen(t, "b", p.members)
	p.b.Mesh("echo", echo{})
	p.mesh = p.a.Mesh("echo", echo{})
	storetest.Eventually(t, "every link is up", func() bool { return !slices.ContainsFunc(p.a.Links(), func(l peer.Link) bool { return !l.Up }) })
	return p
}

func (p pair) call(t *testing.T) error {
	answer, err := p.mesh.Call(storetest.Context(t), "b", 0, []byte("hi"), 10*time.Millisecond)
	if err == nil && string(answer.Body) != "a: hi" {
		t.Fatalf("the answer is %q", answer.Body)
	}
	return err
}

// admitted says whether b lets a caller with these certificates in.
func (p pair) admitted(t *testing.T, maxVersion uint16, certs ...tls.Certificate) bool {
	dialer := tls.Dialer{Config: &tls.Config{InsecureSkipVerify: true, Certificates: certs, MaxVersion: maxVersion, NextProtos: []string{"smd1/echo"}}}
	conn, err := dialer.DialContext(storetest.Context(t), "tcp", p.members[1].Addresses[0])
	if err != nil {
		return false
	}
	defer conn.Close()
	_, err = conn.Read(make([]byte, 1))
	return err == nil
}

func certificate(t *testing.T, dir, node string) tls.Certificate {
	cert, err := tls.LoadX509KeyPair(filepath.Join(dir, node, pki.CertFile), filepath.Join(dir, node, pki.KeyFile))
	must(t, err)
	return cert
}

func TestOnlyACurrentCertificateOfTheClusterGetsIn(t *testing.T) {
	t.Parallel()
	p := newPair(t, 1)
	must(t, pki.Renew("other", []string{"same-ca"}, p.Certs, 0))
	must(t, pki.Renew(peertest.Cluster, []string{"expired"}, p.Certs, time.Nanosecond))
	good := certificate(t, p.Certs, "a")
	for name, certs := range map[string][]tls.Certificate{
		"no certificate":  nil,
		"another CA":      {certificate(t, peertest.New(t, "a").Certs, "a")},
		"another cluster": {certificate(t, p.Certs, "same-ca")},
		"expired":         {certificate(t, p.Certs, "expired")},
	} {
		if p.admitted(t, 0, certs...) {
			t.Errorf("a caller got in with: %s", name)
		}
	}
	if p.admitted(t, tls.VersionTLS12, good) || !p.admitted(t, 0, good) {
		t.Error("a good certificate must get in with TLS 1.3, and only so")
	}
}

func TestACallerChecksWhoAnswers(t *testing.T) {
	t.Parallel()
	p := newPair(t, 1)
	p.a.SetMembers(append(p.members, ha.Member{Name: "c", Addresses: p.members[1].Addresses}))
	if _, err := p.a.Dial(storetest.Context(t), "c", "echo"); err == nil || !strings.Contains(err.Error(), `node "b" answers`) {
		t.Fatalf("dialling c at b's address: %v", err)
	}
	stranger := peertest.New(t, "c")
	c := p.Member("c", 1)
	stranger.Listen(t, "c", []ha.Member{c}).Mesh("echo", echo{})
	p.a.SetMembers(append(p.members, c))
	if _, err := p.a.Dial(storetest.Context(t), "c", "echo"); err == nil || !strings.Contains(err.Error(), "not trusted") {
		t.Fatalf("dialling a node of another CA: %v", err)
	}
}

func TestStreamsWorkOverIPv6AndHostNames(t *testing.T) {
	t.Parallel()
	for _, host := range []string{"::1", "localhost"} {
		probe, err := net.Listen("tcp", net.JoinHostPort(host, "0"))
		if err != nil {
			t.Logf("this machine has no %s", host)
			continue
		}
		_, port, _ := net.SplitHostPort(probe.Addr().String())
		site := peertest.New(t, "a", "b")
		members := []ha.Member{site.Member("a", 1), {Name: "b", Addresses: []string{net.JoinHostPort(host, port)}}}
		open := func(self string) *peer.Network {
			n, err := peer.Listen(peer.Options{Cluster: peertest.Cluster, Self: self, Members: members, TLSDir: filepath.Join(site.Certs, self)})
			must(t, err)
			t.Cleanup(func() { _ = n.Close() })
			return n
		}
		must(t, probe.Close())
		listener := open("b").Listener(peer.API)
		go func() {
			if conn, err := listener.Accept(); err == nil {
				_, _ = io.WriteString(conn, conn.(*peer.Conn).Node)
			}
		}()
		conn, err := open("a").Dial(storetest.Context(t), "b", peer.API)
		must(t, err)
		if got, err := io.ReadAll(io.LimitReader(conn, 1)); string(got) != "a" {
			t.Fatalf("over %s, b saw the caller %q: %v", host, got, err)
		}
	}
}

func TestACallTakesWhicheverLinkWorks(t *testing.T) {
	t.Parallel()
	p := newPair(t, 2)
	for _, dead := range p.members[1].Addresses {
		p.Hold(func(_, _, address string) bool { return address == dead })
		must(t, p.call(t))
	}
	p.Hold(nil)
	if _, err := p.mesh.Call(storetest.Context(t), "b", 1, nil, time.Second); !errors.Is(err, peer.RefusedError("no such method")) {
		t.Fatalf("a refused call gave %v", err)
	}
	p.b.Close()
	storetest.Eventually(t, "calls fail at once, and the link says why", func() bool {
		return errors.Is(p.call(t), peer.ErrNotSent) && strings.Contains(p.a.Links()[1].Reason, "connection refused")
	})
	p.Listen(t, "b", p.members).Mesh("echo", echo{})
	storetest.Eventually(t, "calls work again", func() bool { return p.call(t) == nil })
}

func TestIdleCallersAreBoundedAndCostPeersNothing(t *testing.T) {
	t.Parallel()
	p := newPair(t, 1)
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 2)}}
	var idle []net.Conn
	for range 300 {
		conn, err := dialer.Dial("tcp", p.members[1].Addresses[0])
		must(t, err)
		defer conn.Close()
		idle = append(idle, conn)
	}
	must(t, p.call(t))
	if !p.admitted(t, 0, certificate(t, p.Certs, "a")) {
		t.Fatal("a peer was locked out")
	}
	open := 0
	for _, conn := range idle {
		must(t, conn.SetReadDeadline(time.Now().Add(5*time.Millisecond)))
		if _, err := conn.Read(make([]byte, 1)); errors.Is(err, os.ErrDeadlineExceeded) {
			open++
		}
	}
	if open > 100 {
		t.Fatalf("%d idle callers are still connected", open)
	}
}

func TestNewCertificatesAreTakenUpLiveAndBadOnesAreNot(t *testing.T) {
	t.Parallel()
	p := newPair(t, 1)
	old := certificate(t, p.Certs, "a")
	first := p.a.Expiry()
	must(t, pki.Renew(peertest.Cluster, []string{"a"}, p.Certs, time.Nanosecond))
	if p.a.Reload() == nil || p.a.CertificateError() == nil || !p.a.Expiry().Equal(first) {
		t.Fatal("an expired certificate replaced a good one")
	}
	must(t, pki.Renew(peertest.Cluster, []string{"a"}, p.Certs, time.Hour))
	storetest.Eventually(t, "the new certificate is in use", func() bool { return p.a.Expiry().Before(first) && p.a.CertificateError() == nil })

	listener := p.b.Listener(peer.API)
	go func() { _, _ = listener.Accept() }()
	stream, err := p.a.Dial(storetest.Context(t), "b", peer.API)
	must(t, err)
	for _, step := range []pki.Step{pki.Trust, pki.Issue, pki.Retire} {
		must(t, pki.Rotate(peertest.Cluster, []string{"a", "b"}, p.Certs, step))
		must(t, errors.Join(p.a.Reload(), p.b.Reload()))
		storetest.Eventually(t, "calls work", func() bool { return p.call(t) == nil })
	}
	_ = stream.SetReadDeadline(time.Now().Add(storetest.Patience))
	if _, err := stream.Read(make([]byte, 1)); errors.Is(err, os.ErrDeadlineExceeded) || p.admitted(t, 0, old) {
		t.Fatal("a certificate of the retired CA still works")
	}
}

func TestANodeWithAnExpiredCertificateSaysSoAndGetsBackIn(t *testing.T) {
	t.Parallel()
	p := newPair(t, 1)
	must(t, p.a.Close())
	must(t, pki.Renew(peertest.Cluster, []string{"a"}, p.Certs, time.Nanosecond))
	p.a = p.Listen(t, "a", p.members)
	p.mesh = p.a.Mesh("echo", echo{})
	storetest.Eventually(t, "the link names the cause", func() bool { return strings.Contains(p.a.Links()[0].Reason, "smd certs renew") })
	must(t, pki.Renew(peertest.Cluster, []string{"a"}, p.Certs, 0))
	storetest.Eventually(t, "calls work", func() bool { return p.call(t) == nil })
}

func TestListenRefusesAnotherMachinesAddress(t *testing.T) {
	t.Parallel()
	site := peertest.New(t, "a")
	_, err := peer.Listen(peer.Options{
		Cluster: peertest.Cluster, Self: "a", TLSDir: filepath.Join(site.Certs, "a"),
		Members: []ha.Member{{Name: "a", Addresses: []string{"203.0.113.77:7946"}}}, // nothing is sent to it
	})
	if err == nil || !strings.Contains(err.Error(), "check --node") {
		t.Fatalf("Listen: %v", err)
	}
}

func TestANewConnectionShowsTheDistanceBeforeAnyCall(t *testing.T) {
	t.Parallel()
	p := newPair(t, 1)
	storetest.Eventually(t, "the node that was dialled knows the round trip", func() bool { return p.b.RoundTrip("a") > 0 })
}
