//go:build chaos

package vm

import (
	"strings"
	"syscall"
	"testing"

	"smd/internal/sys/clock"
	"smd/test/rig"
)

func TestTheReleasesPackageUpgradesAndIsRemoved(t *testing.T) {
	if *enabled {
		releasedPackage(t)
		rig.ReleasedBinary(t)
	}
	s := boot(t, "-device", "i6300esb")
	current := s.witness.Binary
	s.witness.Binary = rig.ReleasedBinary(t)
	s.form(setup{deb: releasedPackage(t), keys: withWatchdog, timing: patientTiming})
	active, standby := s.settle()
	began := clock.Now()
	c := s.watch()
	c.undisturbed("an upgrade of every node", active, func() {
		for _, g := range []*guest{standby, active} {
			g.upload(currentPackage(t), "smd.deb")
			g.sh("apt-get install -y ./smd.deb\nsystemctl restart smd")
			s.settle()
		}
		s.witness.StopDaemon(syscall.SIGTERM)
		s.witness.Binary = current
		s.witness.Boot()
		s.settle()
		active.await("all is well", rig.AllIsWell)
	})
	s.each(func(g *guest) {
		g.sh("cmp /proc/$(systemctl show --value --property=MainPID smd-guard)/exe /usr/bin/smd")
	})
	s.neverReset(began)

	c.moves("the active's package is removed", standby, func() { active.sh("apt-get remove -y smd") })
	if left := active.sh("pgrep -ax smd || true; ip -o address show to " + s.VIP); left != "" {
		t.Errorf("this is left:\n%s", left)
	}
	s.neverReset(began)
	active.sh("test -e /etc/smd/smd.yaml -a -d /var/lib/smd")
	active.cables[clusterLink].Cut()
	if out := active.sh("systemctl start lighttpd\ncurl -s http://127.0.0.1/"); !strings.Contains(out, active.name) {
		t.Errorf("lighttpd does not start without smd: %s", out)
	}
}
