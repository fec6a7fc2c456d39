//go:build chaos

package etcd

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"smd/internal/config"
	"smd/internal/driver"
	"smd/internal/ha"
	"smd/internal/ha/etcdstore"
	"smd/internal/ha/storetest"
	"smd/internal/testenv"
	"smd/test/rig"
)

var anyone config.EtcdAuth

// Each store knows one member, so that it is cut off when its member is.
func TestConformance(t *testing.T) {
	t.Parallel()
	storetest.Run(t, func(t *testing.T) storetest.Cluster {
		c := newCluster(t, 3).startAll(t)
		for i := range 3 {
			c.stores = append(c.stores, c.open(t, t.TempDir(), anyone, i))
		}
		return c
	})
}

func TestCallsAndWatchesLeaveAFrozenMember(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3).startAll(t)
	leader := c.Leader(t)
	s := c.open(t, t.TempDir(), anyone, 0, 1, 2)
	lease := storetest.Grant(t, s, time.Minute, "held")
	m := storetest.Watch(t, s, "")
	for _, frozen := range []int{(leader + 1) % 3, (leader + 2) % 3, leader} {
		rig.Must(t, c.processes[frozen].Process.Signal(syscall.SIGSTOP))
		_, err := s.Renew(storetest.Context(t), lease.ID)
		rig.Must(t, err)
		m.Reach(storetest.Put(t, s, "key", "value"))
		rig.Must(t, c.processes[frozen].Process.Signal(syscall.SIGCONT))
		c.Leader(t)
	}
}

func TestAStoreSharesEtcdAndOutlivesItsAbsence(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1).startAll(t)
	dir := t.TempDir()
	ctx := storetest.Context(t)
	other := c.client(t, 0)
	s := c.open(t, dir, anyone, 0)
	m := storetest.Watch(t, s, "")
	storetest.Put(t, s, "locked", "yes")
	foreign, err := other.Put(ctx, "/registry/pod", "")
	rig.Must(t, err)
	_, rev, err := s.List(ctx, "")
	rig.Must(t, err)
	m.Reach(rev)
	if rev != ha.Revision(foreign.Header.Revision) || len(m.Entries) != 1 {
		t.Fatalf("at revision %d the watch has %v", rev, m.Entries)
	}

	rig.Must(t, s.Close())
	id := s.Status().NodeID
	_, err = other.Delete(ctx, prefix+"locked")
	rig.Must(t, err)
	foreign, err = other.Put(ctx, "/registry/pod", "")
	rig.Must(t, err)
	_, err = other.Compact(ctx, foreign.Header.Revision)
	rig.Must(t, err)
	c.kill(0)
	s = c.open(t, dir, anyone, 0)
	m = storetest.Watch(t, s, "")
	if !m.Has("locked") || s.Status().Quorum || s.Status().NodeID != id {
		t.Fatalf("without etcd the store has %v, and %+v", m.Entries, s.Status())
	}
	storetest.Eventually(t, "the reason is given", func() bool { return strings.Contains(s.Status().Reason, "connection refused") })
	for range 2 {
		c.start(t, 0)
		m.Reach(storetest.Put(t, s, "key", "value"))
		if m.Has("locked") {
			t.Fatal("the watch missed a deletion that was compacted")
		}
		c.kill(0)
	}
}

// selfSigned is one certificate that serves as CA, server and client.
func selfSigned(t *testing.T, ip string) (certFile, keyFile string) {
	public, key, err := ed25519.GenerateKey(rand.Reader)
	rig.Must(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{Organization: []string{"test"}}, IPAddresses: []net.IP{net.ParseIP(ip)}, IsCA: true, BasicConstraintsValid: true,
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, key)
	rig.Must(t, err)
	der, err := x509.MarshalPKCS8PrivateKey(key)
	rig.Must(t, err)
	dir := t.TempDir()
	return write(t, filepath.Join(dir, "crt"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})),
		write(t, filepath.Join(dir, "key"), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
}

func etcdctl(t *testing.T, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(storetest.Context(t), testenv.Program(t, "etcdctl"), append([]string{"--command-timeout", "20s", "--dial-timeout", "20s"}, args...)...)
	cmd.Env = append(os.Environ(), "ETCDCTL_API=3")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("etcdctl %v: %v\n%s", args, err, out)
	}
}

func TestTLSAndAUserWhoMayTouchOnlyThePrefix(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	cert, key := selfSigned(t, c.subnet+"1")
	c.scheme = "https"
	c.flags = []string{"--cert-file", cert, "--key-file", key, "--trusted-ca-file", cert, "--client-cert-auth", "--enable-grpc-gateway=false"}
	c.startAll(t)
	auth := config.EtcdAuth{CAFile: cert, CertFile: cert, KeyFile: key}
	storetest.Get(t, c.open(t, t.TempDir(), auth, 0), "key")
	for _, command := range []string{
		"user add root:root", "user grant-role root root", "user add smd:secret", "role add smd",
		"role grant-permission smd --prefix readwrite " + prefix, "user grant-role smd smd", "auth enable",
	} {
		etcdctl(t, append([]string{"--endpoints", c.endpoint(0), "--cacert", cert, "--cert", cert, "--key", key}, strings.Fields(command)...)...)
	}
	auth.User = "smd"
	auth.PasswordFile = write(t, filepath.Join(c.dir, "password"), []byte("wrong"))
	s := c.open(t, t.TempDir(), auth, 0)
	storetest.Eventually(t, "the wrong password is named", func() bool { return strings.Contains(s.Status().Reason, "authentication failed") })
	write(t, auth.PasswordFile, []byte("\uFEFFsecret\r\n"))
	m := storetest.Watch(t, s, "")
	lease := storetest.Grant(t, s, time.Minute, "held")

	c.kill(0) // which forgets the token
	c.start(t, 0)
	_, err := s.Renew(storetest.Context(t), lease.ID)
	rig.Must(t, err)
	m.Reach(storetest.Put(t, s, "key", "value"))
	if result := etcdstore.Check(storetest.Context(t), config.EtcdCheck{Endpoint: c.endpoint(0), EtcdAuth: auth}); result.Health != driver.Healthy {
		t.Fatalf("the check: %+v", result)
	}
	auth.CAFile, _ = selfSigned(t, c.subnet+"1")
	if result := etcdstore.Check(storetest.Context(t), config.EtcdCheck{Endpoint: c.endpoint(0), EtcdAuth: auth}); result.Health != driver.Failed {
		t.Fatalf("the check with another CA: %+v", result)
	}
}

func TestTheCheckTellsAMemberWithoutQuorumFromADeadOne(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2).startAll(t)
	becomes := func(want driver.Health) {
		storetest.Eventually(t, "the check says "+string(want), func() bool {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			return etcdstore.Check(ctx, config.EtcdCheck{Endpoint: c.endpoint(0)}).Health == want
		})
	}
	becomes(driver.Healthy)
	c.kill(1)
	becomes(driver.Degraded)
	rig.Must(t, c.processes[0].Process.Signal(syscall.SIGSTOP))
	becomes(driver.Unsure)
	c.kill(0)
	becomes(driver.Failed)
}

func TestASnapshotRestoresAndAFailedOneKeepsTheLast(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1).startAll(t)
	s := c.open(t, t.TempDir(), anyone, 0)
	storetest.Put(t, s, "key", "saved")
	path := filepath.Join(c.dir, "etcd.snap")
	_, err := etcdstore.Snapshot(storetest.Context(t), c.endpoint(0), anyone, path)
	rig.Must(t, err)
	updates := s.Watch(t.Context(), "")
	for range 5 {
		storetest.Put(t, s, "key", "later")
	}
	awaitUpdate := func(what string, wanted func(ha.Update) bool) {
		storetest.Eventually(t, what, func() bool {
			select {
			case u := <-updates:
				return len(u.Put) == 1 && wanted(u)
			default:
				return false
			}
		})
	}
	// etcd feeds a new watch only every 100 ms, so the kill could come first.
	awaitUpdate("the watch is past the snapshot", func(u ha.Update) bool { return string(u.Put[0].Value) == "later" })
	c.kill(0)
	if _, err := etcdstore.Snapshot(storetest.Context(t), c.endpoint(0), anyone, path); err == nil {
		t.Fatal("a dead etcd gave a snapshot")
	}
	rig.Must(t, os.RemoveAll(filepath.Join(c.dir, "m0")))
	etcdctl(t, "snapshot", "restore", path, "--data-dir", filepath.Join(c.dir, "m0"), "--name", "m0",
		"--initial-cluster", "m0="+c.peerURL(0), "--initial-advertise-peer-urls", c.peerURL(0))
	c.start(t, 0)
	if e := storetest.Get(t, s, "key"); string(e.Value) != "saved" {
		t.Fatalf("the restored etcd has %q", e.Value)
	}
	awaitUpdate("the watch follows etcd back", func(u ha.Update) bool { return u.Reset && string(u.Put[0].Value) == "saved" })
}
