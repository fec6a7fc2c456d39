//go:build chaos

package vm

import (
	"context"
	"errors"
	"net"
	"regexp"
	"strings"
	"testing"
	"time"

	"smd/internal/sys/clock"
	"smd/test/rig"
	"smd/test/rig/dbrig"
)

// database is the site of the DRBD how-to, under a writer.
type database struct {
	*site
	page   *howTo
	writer *dbrig.Writer
}

var handlerLines = regexp.MustCompile(`(?m)^.*(fencing|fence-peer).*\n`)

func startDatabase(t *testing.T, handlers bool) *database {
	d := &database{site: boot(t, "-device", "i6300esb"), page: readHowTo(t, "howto/drbd.md")}
	packages, resource, up := d.page.next("apt install"), d.page.next("resource r0"), d.page.next("create-md")
	create := d.page.next("initdb")
	if !handlers {
		resource = handlerLines.ReplaceAllString(resource, "")
	}
	_, services, _ := strings.Cut(d.page.next("cluster: edge"), "witness: true}\n")
	// An agent's shell scripts keep an emulated processor busy for seconds.
	cluster := setup{timing: "wan", services: services, keys: func(*guest) string { return "watchdog: {timeout: 30s}" }}
	d.install(cluster)
	d.each(func(g *guest) {
		g.sh(packages)
		g.write("/etc/drbd.d/r0.res", resource)
		g.sh(up)
	})
	d.guests[0].sh(create)
	d.start(cluster)
	active, _ := d.whole()
	// A password's check takes the guest longer than the writer waits.
	active.sh("sed -i s/scram-sha-256/trust/ /srv/pg/main/pg_hba.conf; kill -HUP $(head -n 1 /srv/pg/main/postmaster.pid)")
	d.writer = dbrig.StartWriter(t, dbrig.PostgreSQL{}, seldom(d.Client.Dial), d.VIP)
	d.writes()
	return d
}

// seldom makes one connection a second. Each costs PostgreSQL a process, and the writer's ten would choke a guest.
func seldom(dial dbrig.Dial) dbrig.Dial {
	turns := time.Tick(time.Second)
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		select {
		case <-turns:
			return dial(ctx, network, address)
		default:
			return nil, errors.New("it is too soon for another connection")
		}
	}
}

// whole waits until the standby is ready, and DRBD itself says that both disks are good.
func (d *database) whole() (active, standby *guest) {
	d.t.Helper()
	d.guests[0].awaitDRBD("ds:UpToDate/UpToDate")
	return d.settle()
}

func (g *guest) awaitDRBD(state string) {
	g.t.Helper()
	g.eventually("DRBD on "+g.name+" is "+state, func() bool {
		out, _ := g.try(`echo "$(</proc/drbd)"`, nil)
		return strings.Contains(out, state)
	})
}

func (d *database) writes() {
	d.t.Helper()
	d.writer.AwaitWritesWithin(patience, 50)
}

// losesNothing throws a fault, waits until writes go on, and prints the gap.
func (d *database) losesNothing(what string, fault func()) {
	d.t.Helper()
	began := clock.Now()
	fault()
	d.writes()
	d.figure(what, d.writer.GapSince(began))
	d.writer.CheckNoneLost()
}

// refusesSwact waits until the standby is no longer ready, and sees a swact refused.
func (d *database) refusesSwact(active *guest) {
	d.t.Helper()
	active.await("the standby is not ready", func(s rig.Status) bool { return len(s.Domains[0].Standbys) == 0 })
	if out, err := active.try("smd swact", nil); err == nil || !strings.Contains(out, "its copy of disk") {
		d.t.Fatalf("the swact is not refused for the copy's sake: %v\n%s", err, out)
	}
}

// staysDown sees that the only guest which is on promotes nothing, and says why.
func (d *database) staysDown(g *guest) {
	d.t.Helper()
	d.t.Log(g.await("no copy can be promoted", rig.Raised("no-current-copy")).AlarmsOf("no-current-copy")[0].Reason)
	since := clock.Now()
	d.Throughout(10*time.Second, "nothing is written", func() bool { return d.writer.AcksSince(since) == 0 })
	g.awaitDRBD("ro:Secondary/")
}

func (g *guest) powerOnAndBoot() {
	g.t.Helper()
	g.powerOn()
	g.awaitBoot()
}

func TestDRBDLosesNoRow(t *testing.T) {
	d := startDatabase(t, true)
	active, _ := d.whole()
	active.await("all is well", rig.AllIsWell)
	d.losesNothing("DRBD: a swact", func() { active.sh("smd swact") })

	active, _ = d.whole()
	d.losesNothing("DRBD: the active reboots", active.reboot)

	active, standby := d.whole()
	d.losesNothing("DRBD: its link is cut", func() {
		standby.cables[drbdLink].Cut()
		active.awaitDRBD("/Outdated")
	})
	d.refusesSwact(active)
	active.sh("drbdadm disk-options --c-plan-ahead=0 --resync-rate=250k r0; dd if=/dev/urandom of=/srv/pg/filler bs=1M count=20 conv=fsync")
	standby.sh("drbdadm disk-options --c-plan-ahead=0 --resync-rate=250k r0")
	standby.cables[drbdLink].Mend()
	standby.awaitDRBD("cs:SyncTarget")
	d.refusesSwact(active)
	d.each(func(g *guest) { g.sh("drbdadm adjust r0") })

	active, _ = d.whole()
	d.losesNothing("DRBD: the active loses power", active.cutPower)

	// The node that is off has missed rows, and is the first to boot.
	behind, ahead := active, d.other(active)
	ahead.cutPower()
	behind.powerOnAndBoot()
	d.staysDown(behind)
	d.losesNothing("DRBD: from the boot of the current copy", ahead.powerOnAndBoot)
	d.whole()
}

func TestDRBDWithoutTheHandlersLosesNoRow(t *testing.T) {
	d := startDatabase(t, false)
	active, _ := d.whole()
	t.Log(active.await("the missing handlers are an alarm", rig.Raised("copy-unguarded")).AlarmsOf("copy-unguarded")[0].Reason)
	d.losesNothing("DRBD without handlers: the active reboots", active.reboot)

	// The swact is ordered as soon as the primary writes alone, which is before smd can know.
	active, standby := d.whole()
	d.losesNothing("DRBD without handlers: its link is cut, and a swact is ordered", func() {
		standby.cables[drbdLink].Cut()
		active.awaitDRBD("/DUnknown")
		out, err := active.try("smd swact", nil)
		t.Log(out)
		if err == nil {
			t.Error("the swact has succeeded")
		}
	})
	standby.cables[drbdLink].Mend()

	active, standby = d.whole()
	standby.cables[drbdLink].Cut()
	active.awaitDRBD("/DUnknown")
	d.writes()
	active.cutPower()
	d.staysDown(standby)

	// The operator gives those rows up, and so makes a split brain.
	standby.sh("smd swact --yes --to " + standby.name + " --accept-data-loss")
	d.writes()
	if len(d.writer.Lost()) == 0 {
		t.Error("the standby had every row, so this has shown nothing")
	}
	standby.cables[drbdLink].Mend()
	active.powerOnAndBoot()
	t.Log(standby.await("the split brain is an alarm", rig.Raised("split-brain")).AlarmsOf("split-brain")[0].Reason)
	active.sh(d.page.next("--discard-my-data"))
	standby.sh(d.page.next("drbdadm adjust"))
	d.whole()
	standby.await("the alarm has gone", cleared("split-brain"))
}
