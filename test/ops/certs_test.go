//go:build chaos

package ops

import (
	"os"
	"strings"
	"testing"
	"time"

	"smd/internal/testenv"
	"smd/test/rig"
)

func (s *site) certs(args ...string) {
	s.t.Helper()
	s.Client.MustRun(rig.Binary(s.t), append(append([]string{"certs"}, args...), "--config", s.ConfigFile, "--out", s.Path("tls"))...)
}

// reload runs a command that gives every member new files, and waits until each has loaded them.
func (s *site) reload(change func()) {
	s.t.Helper()
	loads := func(n *rig.Node) int { return strings.Count(n.Log(), "loaded new certificates") }
	before := map[*rig.Node]int{}
	for _, n := range s.members {
		before[n] = loads(n)
	}
	change()
	for _, n := range s.members {
		s.Eventually(n.Name+" has loaded its certificates", func() bool { return loads(n) > before[n] })
	}
}

func (s *site) rotateCA() {
	s.t.Helper()
	for _, step := range []string{"trust", "issue", "retire"} {
		s.reload(func() { s.certs("rotate", step) })
	}
}

func TestCertificatesWarnExpireAndComeBack(t *testing.T) {
	t.Parallel()
	s := startSite(t, rig.Options{})
	active, standby := s.Nodes[0], s.Nodes[1]
	s.certs("renew", "--node", standby.Name, "--validity", "240h")
	if a := alarm(active, "certificate-expiring", standby.Name); a.Severity != "minor" {
		t.Errorf("the early warning is %s", a.Severity)
	}
	if left := time.Until(active.Status().Member(standby).CertificateExpiry); left < 239*time.Hour || left > 240*time.Hour {
		t.Errorf("status gives the certificate %s", left)
	}

	// A restart makes it connect anew, which an expired certificate cannot.
	s.certs("renew", "--node", standby.Name, "--validity", "1s")
	time.Sleep(time.Second)
	standby.Reboot()
	alarm(standby, "certificate-expired", standby.Name)
	if standby.Status().Quorum {
		t.Fatal("an expired certificate was let in")
	}
	daemon := standby.Daemon()
	s.certs("renew", "--node", standby.Name)
	s.settle()
	active.Await("all is well", rig.AllIsWell)
	if daemon.Ended() {
		t.Fatal("the daemon did not outlive its certificate")
	}

	s.WriteFile("tls/controller-1/node.crt", "half a file")
	alarm(active, "certificate-unusable", standby.Name)
	s.settle()
	s.ranOnce("web")
}

func TestARotatedCAShutsOutItsOldCertificates(t *testing.T) {
	t.Parallel()
	s := startSite(t, rig.Options{})
	witness := s.Nodes[2]
	s.Client.MustRun("cp", "-r", witness.TLSDir, s.Path("old-tls"))
	s.rotateCA()
	for _, n := range s.Nodes {
		n.RestartDaemon()
		s.settle()
	}
	witness.Kill()
	// It trusts the new CA, so only the others' refusal keeps it out.
	s.Client.MustRun("sh", "-c", `cat "$0" >>"$1"`, s.Path("tls/ca.crt"), s.Path("old-tls/ca.crt"))
	witness.TLSDir = s.Path("old-tls")
	witness.Boot()
	s.Throughout(3*time.Second, "the old certificate is refused", func() bool { return !witness.Status().Quorum })
	s.ranOnce("web")
}

func TestYourOwnCA(t *testing.T) {
	t.Parallel()
	s := newSite(t, rig.Options{})
	rig.Must(t, os.RemoveAll(s.Path("tls")))
	s.Client.MustRun(s.WriteFile("issue", `#!/bin/sh -e
mkdir $DIR/tls && cd $DIR/tls
`+testenv.Program(t, "openssl")+` req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=site -days 400 -keyout ca.key -out ca.crt
mkdir witness && cp ca.crt witness
openssl req -x509 -CA ca.crt -CAkey ca.key -newkey rsa:2048 -nodes -days 365 -subj /O=test/CN=witness \
  -addext basicConstraints=CA:FALSE -addext extendedKeyUsage=serverAuth,clientAuth -keyout witness/node.key -out witness/node.crt
`))
	s.certs("renew", "--node", "controller-0", "--node", "controller-1")
	s.Boot()
	s.settle()
}
