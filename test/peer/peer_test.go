//go:build chaos

// Package peer tests the peer network against the kernel's own TCP, in a namespace that drops packets.
package peer

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"smd/internal/ha"
	"smd/internal/ha/peer"
	"smd/internal/ha/pki"
	"smd/internal/ha/storetest"
	"smd/internal/testenv"
)

const inside = "SMD_TEST_IN_NAMESPACE"

type echo struct{}

func (echo) Quick(byte) bool { return true }

func (echo) Serve(_ context.Context, _ string, _ byte, body []byte) ([]byte, error) { return body, nil }

func run(t *testing.T, program string, args ...string) {
	t.Helper()
	if out, err := exec.Command(testenv.Program(t, program), args...).CombinedOutput(); err != nil {
		t.Fatalf("%s %v: %v\n%s", program, args, err, out)
	}
}

// enterNamespace runs the test again in a network namespace of its own, and says whether this is that run.
func enterNamespace(t *testing.T) bool {
	if os.Getenv(inside) != "" {
		run(t, "ip", "link", "set", "lo", "up")
		return true
	}
	testenv.Root(t)
	testenv.Program(t, "nft")
	cmd := exec.Command(os.Args[0], "-test.v", "-test.run", "^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), inside+"=1")
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	out, err := cmd.CombinedOutput()
	t.Logf("%s", out)
	if err != nil {
		t.Fatal(err)
	}
	return false
}

func TestALinkThatDropsPacketsIsReportedAndComesBack(t *testing.T) {
	if !enterNamespace(t) {
		return
	}
	certs := t.TempDir()
	if err := pki.Init("test", []string{"a", "b"}, certs); err != nil {
		t.Fatal(err)
	}
	members := []ha.Member{{Name: "a", Addresses: []string{"127.0.1.1:7000"}}, {Name: "b", Addresses: []string{"127.0.2.1:7000", "127.0.2.2:7000"}}}
	var a *peer.Network
	var mesh *peer.Mesh
	for _, name := range []string{"b", "a"} {
		n, err := peer.Listen(peer.Options{Cluster: "test", Self: name, Members: members, TLSDir: certs + "/" + name})
		if err != nil {
			t.Fatal(err)
		}
		defer n.Close()
		a = n
		mesh = n.Mesh("echo", echo{})
	}
	links := func(first, second bool) {
		began := time.Now()
		storetest.Eventually(t, "the links are reported rightly", func() bool { l := a.Links(); return l[0].Up == first && l[1].Up == second })
		t.Logf("up: %t and %t, after %s", first, second, time.Since(began))
	}
	call := func() {
		if _, err := mesh.Call(storetest.Context(t), "b", 0, nil, 10*time.Millisecond); err != nil {
			t.Fatal(err)
		}
	}
	drop := func(address string) {
		rule := "add table ip cut; add chain ip cut in { type filter hook input priority 0; }; " +
			"add rule ip cut in ip daddr X drop; add rule ip cut in ip saddr X drop"
		run(t, "nft", strings.ReplaceAll(rule, "X", address))
	}
	links(true, true)
	call()
	drop("127.0.2.1")
	call()
	links(false, true)
	drop("127.0.2.2") // an idle link
	links(false, false)
	run(t, "nft", "delete table ip cut")
	links(true, true)
	call()
}
