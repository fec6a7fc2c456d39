//go:build chaos

package vm

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"smd/internal/testenv"
	"smd/test/rig"
)

// patience is how long a test waits for anything. A boot takes half a minute.
const patience = 150 * time.Second

var (
	enabled  = flag.Bool("vm", false, "run the tests with virtual machines")
	journals = flag.Bool("journals", false, "print the guests' journals of tests that pass, too")
)

// webServices is what the first how-to sets up.
const webServices = `
groups:
  - name: web-services
    services:
      - name: web-ip
        ip: {address: 192.0.2.100/24, interface: eth0}
      - name: lighttpd
        systemd: {unit: lighttpd.service}
        after: [web-ip]
        health:
          - tcp: 127.0.0.1:80
`

// site is two guests, a witness that runs on this machine, and a client.
type site struct {
	*rig.Cluster
	t      *testing.T
	image  string
	guests []*guest
	// hardware holds further arguments of QEMU.
	hardware []string
	witness  *rig.Node
}

// boot starts two guests that have never had smd.
func boot(t *testing.T, hardware ...string) *site {
	if !*enabled {
		t.Skip("make vm runs this")
	}
	testenv.Root(t)
	s := &site{t: t, image: image(t), hardware: hardware}
	currentPackage(t) // no compiler may run beside the guests
	s.Cluster = rig.New(t, rig.Options{Nodes: []string{"witness"}, TwoLinks: true})
	s.witness = s.Nodes[0]
	s.witness.Binary = rig.RepoFile(t, "bin/smd")
	s.witness.Args = []string{"--tls-dir", s.witness.TLSDir}
	for i := range 2 {
		s.guests = append(s.guests, s.newGuest(i))
	}
	t.Cleanup(s.tellStory)
	s.powerOnAll()
	s.each(func(g *guest) { g.sh("echo " + g.name + " >/var/www/html/index.html") })
	return s
}

func (s *site) powerOnAll() {
	s.t.Helper()
	for _, g := range s.guests {
		g.powerOn()
	}
	s.each((*guest).awaitBoot)
}

// each does something on both guests at once.
func (s *site) each(do func(*guest)) {
	s.t.Helper()
	var running sync.WaitGroup
	for _, g := range s.guests {
		running.Go(func() { do(g) })
	}
	running.Wait()
	if s.t.Failed() {
		s.t.FailNow()
	}
}

// patientTiming is for a test that no lapse may disturb. A start or a shutdown can keep an emulated processor from smd for 2 s.
const patientTiming = "wan"

// setup describes a cluster.
type setup struct {
	// timing is by default "default", services webServices, and deb the working tree's package.
	timing, services, deb string
	// keys gives further keys of a controller's entry.
	keys func(*guest) string
	// pair leaves the witness out.
	pair bool
}

func (s *site) config(c setup) string {
	text := fmt.Sprintf("cluster: edge\ntiming: %s\nnodes:\n", cmp.Or(c.timing, "default"))
	for _, g := range s.guests {
		keys := ""
		if c.keys != nil {
			keys = ", " + c.keys(g)
		}
		text += fmt.Sprintf("  - {name: %s, address: \"%s:7420\"%s}\n", g.name, g.ip, keys)
	}
	if !c.pair {
		text += fmt.Sprintf("  - {name: witness, address: %q, witness: true}\n", s.witness.Address)
	}
	return text + cmp.Or(c.services, webServices)
}

// install puts the package, the config and the certificates on both guests, and starts nothing.
func (s *site) install(c setup) {
	s.t.Helper()
	s.WriteFile("smd.yaml", s.config(c))
	s.Client.MustRun(s.witness.Binary, "certs", "init", "--config", s.ConfigFile, "--out", s.Path("tls"))
	s.each(func(g *guest) {
		g.upload(cmp.Or(c.deb, currentPackage(s.t)), "smd.deb")
		g.sh("dpkg -i smd.deb\nsystemctl disable --now --no-reload lighttpd")
		g.upload(s.ConfigFile, "/etc/smd/smd.yaml")
		files, err := os.ReadDir(s.Path("tls/" + g.name))
		rig.Must(s.t, err)
		for _, f := range files {
			g.upload(s.Path("tls/"+g.name+"/"+f.Name()), "/etc/smd/tls/"+f.Name())
		}
	})
}

// form installs and starts a cluster, and waits until it has settled.
func (s *site) form(c setup) {
	s.t.Helper()
	s.install(c)
	s.start(c)
}

func (s *site) start(c setup) {
	s.t.Helper()
	if !c.pair {
		s.witness.Boot()
	}
	s.each(func(g *guest) { g.sh("systemctl enable smd\nsync\nsystemctl start smd") })
	s.settle()
}

// reconfigure applies another config, and puts the file on each node.
func (s *site) reconfigure(c setup) {
	s.t.Helper()
	s.WriteFile("smd.yaml", s.config(c))
	s.each(func(g *guest) { g.upload(s.ConfigFile, "/etc/smd/smd.yaml") })
	s.guests[0].sh("smd config apply --yes /etc/smd/smd.yaml\nsync")
}

// settle waits until one guest is active and the other stands by.
func (s *site) settle() (active, standby *guest) {
	s.t.Helper()
	var status rig.Status
	for _, g := range s.guests {
		status = g.await("the cluster has settled", rig.Status.Settled)
	}
	if status.Active() == s.guests[0].name {
		return s.guests[0], s.guests[1]
	}
	return s.guests[1], s.guests[0]
}

// poll asks seldom, since each question costs a guest some of its one slow processor.
func poll(condition func() bool) bool {
	for end := time.Now().Add(patience); !condition(); time.Sleep(400 * time.Millisecond) {
		if time.Now().After(end) {
			return false
		}
	}
	return true
}

func (s *site) eventually(what string, condition func() bool) {
	s.t.Helper()
	if !poll(condition) {
		s.t.Fatalf("waited in vain until %s", what)
	}
}

// figure prints a measurement in a form that make vm collects.
func (s *site) figure(what string, d time.Duration) {
	s.t.Helper()
	s.t.Logf("figure: %s: %s", what, d.Round(10*time.Millisecond))
}

func (s *site) tellStory() {
	for _, g := range s.guests {
		if s.t.Failed() || *journals {
			journal, _ := g.try("journalctl --no-pager --no-hostname -o short-precise -n 60 -t smd -t smd-drbd; dmesg | grep -i 'drbd\\|watchdog' | tail -n 25", nil)
			console := strings.Split(rig.ReadFile(s.t, g.file("console")), "\n")
			s.t.Logf("the journal of %s:\n%s\nits console:\n%s", g, journal, strings.Join(console[max(0, len(console)-15):], "\n"))
		}
		g.hangUp()
	}
}

func (s *site) other(g *guest) *guest {
	if g == s.guests[0] {
		return s.guests[1]
	}
	return s.guests[0]
}
