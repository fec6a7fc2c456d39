//go:build chaos

package agents

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"smd/test/agents/site"
	"smd/test/rig"
)

func startDRBD(t *testing.T) site.DRBD { return startDRBDWith(t, rig.Options{}) }

func startDRBDWith(t *testing.T, opts rig.Options) site.DRBD {
	t.Parallel()
	d := site.NewDRBD(t, opts)
	showOutputOnFailure(t, d.Cluster, "disk")
	d.Start()
	return d
}

// awaitNotReady waits until the standby no longer counts, and sees a swact refused.
func awaitNotReady(t *testing.T, d site.DRBD, why string) {
	t.Helper()
	active := d.Active()
	active.Await("the standby is not ready with "+why, func(s rig.Status) bool { return len(s.Domains[0].Standbys) == 0 })
	if r := active.Smd("swact"); r.Code == 0 || !strings.Contains(r.String(), "its copy of disk") {
		t.Fatalf("a swact with %s: %s", why, r)
	}
}

func TestDRBDStandbyIsReadyOnlyWhileItIsUpToDateAndConnected(t *testing.T) {
	d := startDRBD(t)
	standby := d.Standby()
	for _, state := range []string{"Inconsistent", "Outdated"} {
		d.SetDisk(standby, state)
		awaitNotReady(t, d, "a disk that is "+state)
		d.SetDisk(standby, "UpToDate")
		d.AwaitHealthy()
	}
	old := d.Active()
	old.MustSmd("swact")
	if d.Role(old) != "Secondary" || d.Role(standby) != "Primary" {
		t.Fatalf("after the swact, %s is %s and %s is %s", old, d.Role(old), standby, d.Role(standby))
	}
	d.AwaitHealthy()
	d.CutLink()
	awaitNotReady(t, d, "a link that is cut")
}

func TestDRBDFailsOverOnlyToADiskThatHasAScore(t *testing.T) {
	d := startDRBD(t)
	active, standby := d.Active(), d.Standby()
	active.Kill()
	d.SetDisk(standby, "Consistent")
	standby.Await("no copy can be promoted", rig.Raised("no-current-copy"))
	d.Throughout(time.Second, "no promotion is tried", func() bool { return standby.Status().Service("disk", standby).State == "enabled-standby" })
	d.SetDisk(standby, "UpToDate")
	d.Eventually("the standby is promoted", func() bool { return d.Role(standby) == "Primary" })
	active.Boot()
	d.AwaitHealthy()
}

func startUnguardedDRBD(t *testing.T, opts rig.Options) site.DRBD {
	d := startDRBDWith(t, opts)
	d.DropFencing()
	d.Active().Await("the lack of a policy is an alarm", rig.Raised("copy-unguarded"))
	return d
}

func TestDRBDWithoutFencingSwactsButDoesNotFailOver(t *testing.T) {
	d := startUnguardedDRBD(t, rig.Options{})
	d.Active().MustSmd("swact")
	d.AwaitHealthy()
	active, standby := d.Active(), d.Standby()
	active.Kill()
	standby.Await("no copy can be promoted", rig.Raised("no-current-copy"))
	d.Throughout(time.Second, "the standby is not promoted", func() bool { return d.Role(standby) == "Secondary" })
	standby.MustSmd("swact", "--to", standby.Name, "--accept-data-loss")
}

func TestDRBDWithoutFencingIsNotHandedOverALinkThatHasJustBroken(t *testing.T) {
	d := startUnguardedDRBD(t, rig.Options{})
	active, standby := d.Active(), d.Standby()
	// The standby has yet to notice, as with a link that goes silent.
	d.CutLinkFor(active)
	active.StopDaemon(syscall.SIGINT)
	d.Throughout(4*time.Second, "the standby is not promoted", func() bool { return d.Role(standby) == "Secondary" })
	standby.Await("no copy can be promoted", rig.Raised("no-current-copy"))
}

func TestDRBDWithoutFencingIsHandedOverByANodeThatShutsDown(t *testing.T) {
	d := startUnguardedDRBD(t, rig.Options{})
	active, standby := d.Active(), d.Standby()
	active.StopDaemon(syscall.SIGINT)
	d.Eventually("the standby is promoted", func() bool { return d.Role(standby) == "Primary" })
	// What was found at that demotion says nothing of the next primary's writes.
	active.Boot()
	d.AwaitHealthy()
	standby.Kill()
	active.Await("no copy can be promoted", rig.Raised("no-current-copy"))
}

// goesBack waits for the outcome of a swact whose target has missed writes.
func goesBack(t *testing.T, d site.DRBD, active, standby *rig.Node) {
	t.Helper()
	d.Eventually("a copy is promoted", func() bool { return d.Role(active) == "Primary" || d.Role(standby) == "Primary" })
	if d.Role(standby) == "Primary" {
		t.Fatal("the stale copy was promoted")
	}
}

// The agent's score after the demotion would show that the link is down, but the store never gets it.
func TestDRBDWithoutFencingIsNotHandedOverOnAScoreThatWasLost(t *testing.T) {
	d := startUnguardedDRBD(t, rig.Options{Etcd: true})
	active, standby := d.Active(), d.Standby()
	d.CutLinkFor(active)
	release := d.HoldDemotion(active, "swact", "--no-wait")
	d.FillEtcd()
	release()
	d.Eventually("a monitor has followed the demotion", func() bool { return d.ProbedAs(active) == "Secondary" })
	d.Etcdctl("alarm", "disarm")
	goesBack(t, d, active, standby)
}

func TestDRBDWithoutFencingIsNotHandedOverByANodeThatCrashedInTheSwact(t *testing.T) {
	d := startUnguardedDRBD(t, rig.Options{})
	active, standby := d.Active(), d.Standby()
	d.CutLinkFor(active)
	release := d.HoldDemotion(active, "swact", "--no-wait")
	active.Kill()
	release()
	d.Eventually("it is fenced", func() bool { return len(d.Fences()) > 0 })
	standby.Await("no copy can be promoted", rig.Raised("no-current-copy"))
	active.Boot()
	goesBack(t, d, active, standby)
}

func TestADRBDThatStandsAloneIsACriticalAlarm(t *testing.T) {
	d := startDRBD(t)
	d.WriteFile("drbd/connection", "StandAlone\n")
	if alarm := d.Active().Await("it is an alarm", rig.Raised("split-brain")).AlarmsOf("split-brain")[0]; alarm.Severity != "critical" {
		t.Errorf("got %+v", alarm)
	}
}

func TestDRBDsHandlersAreClean(t *testing.T) {
	rig.Shellcheck(t, "configs/drbd/fence-peer", "configs/drbd/unfence-peer")
}
