package guard_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"smd/internal/driver"
	. "smd/internal/guard/guardtest"
	"smd/internal/guard/wire"
	"smd/internal/ha"
	"smd/internal/sys/clock"
	"smd/internal/sys/proc"
)

func TestDeadlineKillsWhatRunsUnderTheLeaseWithNoDaemon(t *testing.T) {
	eachContainment(t, func(t *testing.T, d *Daemon) {
		everywhere := d.Shell("everywhere", "exec sleep 120")
		everywhere.Domain = ""
		survivor := d.Do(driver.Start, everywhere, driver.Running).PID
		stopping := d.Shell("b", escape+stubborn)
		stopping.StopTimeout = time.Hour
		d.Do(driver.Start, stopping, driver.Running)
		// The end of any action would wake the guard, and so hide a timer that does not.
		starting := notified(d, idle)
		starting.StartTimeout = time.Hour
		d.Ask(d.Request(driver.Start, starting))
		mustDie := []int{d.PID("stubborn"), d.PID("orphan"), d.PID("pid")}
		d.Ask(d.Request(driver.Stop, stopping))

		deadline := d.Extend(200 * time.Millisecond)
		_ = d.Close()
		for _, pid := range mustDie {
			Eventually(t, "the deadline kills", func() bool { return !Alive(pid) })
			if clock.Now() < deadline {
				t.Error("killed before the deadline")
			}
		}
		d.Connect()
		if !Alive(survivor) || !d.Hello.Authority.Lapsed {
			t.Errorf("all-active service alive: %v; authority: %+v", Alive(survivor), d.Hello.Authority)
		}
	})
}

func TestLapseIsFinalAndNoFailure(t *testing.T) {
	d := armed(t)
	s := d.Shell("a", "exec sleep 120")
	d.Do(driver.Start, s, driver.Running)
	d.Extend(0)
	d.Event(wire.Lapsed)
	late := ha.Grant{Session: d.Session(), Deadline: clock.Now().Add(time.Hour)}
	if d.Call(wire.Request{Op: wire.Extend, Grant: late}).Refused == "" || d.Call(d.Request(driver.Start, s)).Refused == "" {
		t.Error("a late renewal brought the session back")
	}
	d.Do(driver.Stop, s, driver.Absent)
	if d.Got(wire.Ended) {
		t.Error("the guard's kill was reported as a crash")
	}
	old := d.Request(driver.Start, s)
	d.Arm()
	if d.Call(old).Refused == "" {
		t.Error("a start under the closed epoch was let through")
	}
	d.Do(driver.Start, s, driver.Running)
}

func TestNoStartThatRacesTheDeadlineSurvivesIt(t *testing.T) {
	d := armed(t)
	var starts []uint64
	d.Extend(30 * time.Millisecond)
	for i := range 100 {
		starts = append(starts, d.Ask(d.Request(driver.Start, d.Shell(fmt.Sprint("s", i), "exec sleep 120"))))
	}
	var pids []int
	for _, id := range starts {
		e := d.Reply(id)
		if e.Refused == "" && !e.Result.OK() {
			t.Errorf("the lapse was blamed on the service: %+v", e)
		}
		pids = append(pids, e.Result.PID)
	}
	for _, pid := range pids {
		Eventually(t, "the deadline kills", func() bool { return !Alive(pid) })
	}
	// The reply to a start that was cut short need not name its process.
	Eventually(t, "the guard has no child but its sentinel", func() bool {
		spared := sentinels(d)
		return !slices.ContainsFunc(proc.Descendants(d.Hello.PID), func(p proc.Process) bool { return Alive(p.PID) && !slices.Contains(spared, p.PID) })
	})
}

func TestDeadlineIgnoresADaemonThatDoesNotReadAndAHungJournalAndLog(t *testing.T) {
	t.Parallel()
	d := New(t)
	write(t, d.Dir+"/"+BlockLog, "")
	d.Connect()
	d.Arm()
	// Opening a FIFO hangs as a dead disk does.
	journal := d.Options.Socket + ".guard/journal"
	Eventually(t, "the journal is blocked", func() bool { return os.Remove(journal) == nil && syscall.Mkfifo(journal, 0o600) == nil })
	d.Do(driver.Start, newAgent(t, d, "agent", "").Service, driver.Running)
	pid := d.Do(driver.Start, d.Shell("a", "exec sleep 120"), driver.Running).PID
	for range 2000 {
		d.Ask(wire.Request{Op: wire.Op(strings.Repeat("x", 500))})
	}
	d.Ask(wire.Request{Op: wire.Extend, Grant: ha.Grant{Session: d.Session(), Deadline: clock.Now().Add(100 * time.Millisecond)}})
	Eventually(t, "the deadline kills", func() bool { return !Alive(pid) })
}

func TestDisarmKillsOnlyItsDomain(t *testing.T) {
	d := armed(t)
	d.Call(wire.Request{Op: wire.Arm, Session: d.Session(), Domain: "other", Epoch: d.Epoch})
	other := d.Shell("other", "exec sleep 120")
	other.Domain = "other"
	survivor := d.Do(driver.Start, other, driver.Running).PID
	d.Do(driver.Start, d.Shell("a", stubborn), driver.Running)
	pid := d.PID("stubborn")
	if r := d.Call(wire.Request{Op: wire.Disarm, Domain: Domain, Epoch: d.Epoch}).Result; r.Presence != driver.Absent {
		t.Errorf("got %+v", r)
	}
	wantDead(t, pid)
	if !Alive(survivor) {
		t.Error("the other domain was killed")
	}
}
