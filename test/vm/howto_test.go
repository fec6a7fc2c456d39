//go:build chaos

package vm

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"smd/internal/sys/clock"
	"smd/test/rig"
)

var codeBlock = regexp.MustCompile("(?ms)^```\\w*\n(.*?)^```")

// howTo hands out the code blocks of a page.
type howTo struct {
	t      *testing.T
	blocks []string
}

// readHowTo fills in the test's addresses, as a reader fills in their own.
func readHowTo(t *testing.T, name string) *howTo {
	own := strings.NewReplacer("10.0.0.10", "192.0.2.11", "10.0.0.11", "192.0.2.12", "10.0.0.12", "192.0.2.10", "10.0.0.2", "192.0.2.100",
		"10.0.1.10", "198.51.100.21", "10.0.1.11", "198.51.100.22", "10.0.2.10", "203.0.113.11", "10.0.2.11", "203.0.113.12")
	h := &howTo{t: t}
	for _, match := range codeBlock.FindAllStringSubmatch(own.Replace(rig.RepoText(t, "docs/"+name)), -1) {
		h.blocks = append(h.blocks, match[1])
	}
	return h
}

// next returns the next block, which must hold some words. So no block is skipped unnoticed.
func (h *howTo) next(words string) string {
	h.t.Helper()
	if len(h.blocks) == 0 || !strings.Contains(h.blocks[0], words) {
		h.t.Fatalf("the how-to should go on with %q, and goes on with %q", words, h.blocks)
	}
	block := h.blocks[0]
	h.blocks = h.blocks[1:]
	return block
}

// onOwnMachine runs a script in the client's network, where smd is the clone's and scp knows the guests.
func (s *site) onOwnMachine(script string) {
	s.t.Helper()
	s.WriteFile("ssh_config", fmt.Sprintf("IdentityFile %s/key\nStrictHostKeyChecking no\nUserKnownHostsFile /dev/null\n"+
		"Host controller-0\nHostName 198.51.100.11\nHost controller-1\nHostName 198.51.100.12\n", s.image))
	// The witness runs on this machine, from the very files that would be copied to it.
	const prelude = `set -e; scp() { case "$*" in *@witness:*) ;; *) command scp -F ssh_config "$@" ;; esac; }; PATH=$1:$PATH` + "\n"
	cmd := exec.Command("bash", "-c", prelude+script, "-", filepath.Dir(s.witness.Binary))
	cmd.Dir = s.Dir
	s.Client.Launch(cmd).MustSucceed()
}

func TestTheFirstClusterSurvivesWhatMachinesDo(t *testing.T) {
	s := boot(t)
	page := readHowTo(t, "tutorial.md")
	_, install, _ := strings.Cut(page.next("make package"), "\n")
	service := page.next("apt install lighttpd")
	s.each(func(g *guest) {
		g.upload(currentPackage(t), filepath.Base(currentPackage(t)))
		g.sh(install)
		g.sh(service)
	})
	s.WriteFile("smd.yaml", page.next("cluster: edge"))
	s.onOwnMachine(page.next("smd validate"))
	s.onOwnMachine(page.next("smd certs init"))
	start := page.next("systemctl enable --now smd")
	s.witness.Boot()
	s.each(func(g *guest) { g.sh(start) })
	active, standby := s.settle()
	if out := standby.sh(page.next("smd status")); !strings.Contains(out, "all is well") || !strings.Contains(out, "200 OK") {
		t.Fatalf("the how-to ends with:\n%s", out)
	}
	s.each(func(g *guest) { g.sh("sync") })

	c := s.watch()
	c.moves("a swact", standby, func() { active.sh("sudo smd swact") })
	active, _ = s.settle()
	c.moves("lighttpd is killed", active, func() { active.sh("sudo systemctl kill -s KILL lighttpd") })
	active, standby = s.settle()
	c.undisturbed("a restart of smd", active, func() {
		active.sh("sudo systemctl restart smd")
		s.settle()
	})

	began := c.moves("the active reboots", standby, func() { active.lastWords("systemctl reboot") })
	if took, _ := c.served(standby, began); took > active.awaitEvent("RESET", began) {
		t.Error("the active did not hand over before its reboot")
	}
	active, standby = s.staysStandby(active)

	c.moves("the active loses power", standby, active.cutPower)
	active.powerOn()
	active, standby = s.staysStandby(active)

	began = c.moves("the active's kernel panics", standby, func() { active.lastWords("echo c >/proc/sysrq-trigger") })
	active.awaitEvent("RESET", began)
	active, standby = s.staysStandby(active)

	c.moves("the active's network is cut", standby, active.cables[clusterLink].Cut)
	active.cables[clusterLink].Mend()
	s.staysStandby(active)

	s.each((*guest).cutPower)
	s.witness.Kill()
	began = clock.Now()
	s.witness.Boot()
	s.powerOnAll()
	c.awaitAnswerFrom(s.guests...)
	s.figure("a cold start of all nodes, with their boots", clock.Now().Sub(began))
	s.settle()
}

// staysStandby waits for a guest that has lost the domain to come back, and fails the test if it takes it again.
func (s *site) staysStandby(g *guest) (active, standby *guest) {
	s.t.Helper()
	g.awaitBoot()
	active, standby = s.settle()
	if standby != g {
		s.t.Fatalf("%s came back as the active", g)
	}
	return active, standby
}
