package guard_test

import (
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"smd/internal/config"
	"smd/internal/driver"
	. "smd/internal/guard/guardtest"
	"smd/internal/guard/wire"
)

// notified is a service that leaves sd_notify to the test.
func notified(d *Daemon, script string) config.Service {
	s := d.Shell("a", "echo $NOTIFY_SOCKET >socket; "+script)
	s.Exec.Notify = true
	return s
}

func notify(t *testing.T, d *Daemon, message string) {
	t.Helper()
	conn, err := net.Dial("unixgram", d.File("socket"))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if _, err := conn.Write([]byte(message)); err != nil {
		t.Fatal(err)
	}
}

const anHour = "EXTEND_TIMEOUT_USEC=3600000000"

func TestNotifyStartLastsUntilReady(t *testing.T) {
	d := armed(t)
	s := notified(d, idle)
	d.Ask(d.Request(driver.Start, s))
	notify(t, d, "STATUS=not READY=1")

	_ = d.Close()
	d.Connect()
	if busy := d.Hello.Units["a"].Busy; busy != driver.Start {
		t.Fatalf("before READY=1 the guard is busy with %q", busy)
	}
	joined := d.Ask(d.Request(driver.Start, s))
	notify(t, d, "STATUS=up\nREADY=1\n")
	if r := d.Reply(joined).Result; !r.OK() || r.PID != d.PID("pid") {
		t.Errorf("got %+v", r)
	}
}

func TestNotifyStartTimesOut(t *testing.T) {
	d := armed(t)
	s := notified(d, idle)
	s.StartTimeout = 500 * time.Millisecond
	r := d.Try(driver.Start, s)
	if r.OK() || r.PID == 0 || !strings.Contains(r.Reason, "timed out after 500ms") {
		t.Errorf("got %+v", r)
	}
	wantDead(t, r.PID)
}

func TestStopInterruptsStart(t *testing.T) {
	d := armed(t)
	s := notified(d, idle)
	start := d.Ask(d.Request(driver.Start, s))
	pid := d.PID("pid")
	d.Do(driver.Stop, s, driver.Absent)
	if e := d.Reply(start); e.Refused == "" {
		t.Errorf("the start counts against the service: %+v", e)
	}
	wantDead(t, pid)
}

func TestAServiceGetsTheTimeThatItAsksFor(t *testing.T) {
	d := armed(t)
	s := notified(d, `trap 'echo >stopping; until [ -e go ]; do sleep 0.05; done; exit' TERM; while :; do sleep 0.05; done`)
	s.StartTimeout = 2 * time.Second
	s.StopTimeout = 2 * time.Second
	start := d.Ask(d.Request(driver.Start, s))
	notify(t, d, anHour+"\nSTATUS=replaying the log")
	if r := d.Event(wire.Told).Result; r.Notice != "replaying the log" {
		t.Errorf("got %+v", r)
	}
	time.Sleep(s.StartTimeout + 200*time.Millisecond) // the timeout has to pass
	notify(t, d, "READY=1\nSTATUS=open\x1b[2J")
	if r := d.Reply(start).Result; !r.OK() || !strings.HasPrefix(r.Notice, "open") || strings.Contains(r.Notice, "\x1b") || r.StartTimeout <= s.StartTimeout {
		t.Fatalf("got %+v", r)
	}
	stop := d.Ask(d.Request(driver.Stop, s))
	d.File("stopping")
	notify(t, d, anHour)
	time.Sleep(s.StopTimeout + 200*time.Millisecond)
	write(t, filepath.Join(d.Dir, "go"), "")
	if r := d.Reply(stop).Result; !r.OK() || r.Reason != "" {
		t.Errorf("got %+v", r)
	}
}

func TestMoreTimeDoesNotOutlastTheDeadline(t *testing.T) {
	d := armed(t)
	start := d.Ask(d.Request(driver.Start, notified(d, idle)))
	notify(t, d, anHour)
	pid := d.PID("pid")
	d.Extend(0)
	if d.Reply(start).Refused == "" {
		t.Error("the start went on")
	}
	Eventually(t, "it is killed", func() bool { return !Alive(pid) })
}

// succession starts a service whose first process exits once it has named its successor, and returns that.
func succession(t *testing.T, d *Daemon) (s config.Service, successor int) {
	t.Helper()
	s = notified(d, `setsid sh -c 'trap "echo \$\$ >reloaded" HUP; echo $$ >successor; while :; do sleep 0.05; done' & until [ -e go ]; do sleep 0.05; done`)
	s.Exec.ReloadSignal = syscall.SIGHUP
	start := d.Ask(d.Request(driver.Start, s))
	notify(t, d, "READY=1")
	first := d.Reply(start).Result.PID
	successor = d.PID("successor")
	notify(t, d, fmt.Sprint("MAINPID=", successor))
	write(t, filepath.Join(d.Dir, "go"), "")
	Eventually(t, "the first process has exited", func() bool { return !Alive(first) })
	if told, probed := d.Event(wire.Told).Result.PID, d.Do(driver.Probe, s, driver.Running).PID; told != successor || probed != successor {
		t.Fatalf("the main process is %d and %d, not %d", told, probed, successor)
	}
	return s, successor
}

func TestASuccessorIsTheMainProcess(t *testing.T) {
	eachContainment(t, func(t *testing.T, d *Daemon) {
		s, successor := succession(t, d)
		d.Do(driver.Reload, s, driver.Running)
		if got := d.PID("reloaded"); got != successor {
			t.Errorf("process %d was reloaded", got)
		}
		_ = syscall.Kill(successor, syscall.SIGKILL)
		if r := d.Event(wire.Ended).Result; r.Reason != "was killed by SIGKILL" || r.Presence != driver.Absent {
			t.Errorf("got %+v", r)
		}
	})
}

func TestASuccessorOutlastsAnUpgradeAndNotTheDeadline(t *testing.T) {
	d, upgrade := armedOld(t)
	s, successor := succession(t, d)
	upgrade()
	if got := d.Do(driver.Probe, s, driver.Running).PID; got != successor {
		t.Errorf("the main process is %d", got)
	}
	d.Extend(0)
	d.Do(driver.Stop, s, driver.Absent)
	wantDead(t, successor)
}

func TestAReloadThatWasAnnouncedLastsUntilItIsReady(t *testing.T) {
	d := armed(t)
	s := notified(d, "trap '' HUP; echo >trapped; exec sleep 120")
	s.Exec.ReloadSignal = syscall.SIGHUP
	start := d.Ask(d.Request(driver.Start, s))
	d.File("trapped")
	notify(t, d, "READY=1")
	d.Reply(start)
	// reload has the service repeat a message until the reload is over.
	reload := func(message string) driver.Result {
		conn, err := net.Dial("unixgram", d.File("socket"))
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		go func() {
			for err := error(nil); err == nil; time.Sleep(10 * time.Millisecond) {
				_, err = conn.Write([]byte(message))
			}
		}()
		return d.Try(driver.Reload, s)
	}
	s.StartTimeout = 1500 * time.Millisecond
	if r := reload("RELOADING=1"); r.OK() || !strings.Contains(r.Reason, "no READY=1 after RELOADING=1") {
		t.Errorf("got %+v", r)
	}
	s.StartTimeout = time.Minute
	if r := reload("RELOADING=1\nREADY=1"); !r.OK() {
		t.Errorf("got %+v", r)
	}
}

func TestAProcessOfAnotherServiceIsNoSuccessor(t *testing.T) {
	d := armed(t)
	bystander := d.Do(driver.Start, d.Shell("bystander", "exec sleep 120"), driver.Running).PID
	s := notified(d, "exec sleep 120")
	start := d.Ask(d.Request(driver.Start, s))
	notify(t, d, fmt.Sprint("READY=1\nMAINPID=", bystander))
	if r := d.Reply(start).Result; r.PID == bystander || !strings.Contains(d.Output("a"), "ignoring MAINPID") {
		t.Errorf("got %+v", r)
	}
	d.Do(driver.Stop, s, driver.Absent)
	if !Alive(bystander) {
		t.Error("the stop hit another service")
	}
}
