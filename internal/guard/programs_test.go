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
	writeScript(t, filepath.Join(d.Dir, "go"), "")
	if r := d.Reply(stop).Result; !r.OK() || r.Reason != "" {
		t.Errorf("got %+v", r)
	}
}

func TestMoreTimeDoesNotOutlastTheDeadline(t *testing.T) {
	d := armed(t)
	start := d.Ask(d.Request(driver.Start, notified(d, "echo $$ >pid; exec sleep 120")))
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
	writeScript(t, filepath.Join(d.Dir, "go"), "")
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
	t.Parallel()
	d := New(t)
	upgrade := d.StartOldGuard()
	d.Arm()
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

func TestAForkIntoTheBackgroundIsToldFromACleanExit(t *testing.T) {
	eachContainment(t, func(t *testing.T, d *Daemon) {
		d.Do(driver.Start, d.Shell("forks", escape+"until [ -s orphan ]; do sleep 0.01; done"), driver.Running)
		if r := d.Event(wire.Ended).Result; r.CleanExit || !strings.Contains(r.Reason, "forked into the background") {
			t.Errorf("got %+v", r)
		}
		wantDead(t, d.PID("orphan"))
		d.Do(driver.Start, d.Shell("exits", "sleep 0.1"), driver.Running)
		if r := d.Event(wire.Ended).Result; !r.CleanExit || r.Reason != "exited with status 0" {
			t.Errorf("got %+v", r)
		}
	})
}

func TestUmaskAndOpenFilesAreTheServicesAlone(t *testing.T) {
	d := armed(t)
	const script = `echo $$ $(umask) $(ulimit -Sn) $(ulimit -Hn) >$SMD_SERVICE; exec sleep 120`
	start := func(name string, edit func(*config.Exec)) string {
		s := d.Shell(name, script)
		edit(s.Exec)
		pid := d.Do(driver.Start, s, driver.Running).PID
		return strings.TrimPrefix(d.File(name), fmt.Sprint(pid, " "))
	}
	before := start("before", func(*config.Exec) {})
	if got := start("own", func(e *config.Exec) { e.Umask, e.Limits.OpenFiles = "0137", 200 }); got != "0137 200 200" {
		t.Errorf("got %s", got)
	}
	hard := strings.Fields(before)[2]
	got := start("greedy", func(e *config.Exec) { e.Limits.OpenFiles = 1 << 30 })
	if strings.HasSuffix(got, " "+hard+" "+hard) != strings.Contains(d.Output("greedy"), "open_files is "+hard) {
		t.Errorf("got %s, and the output %q", got, d.Output("greedy"))
	}
	if after := start("after", func(*config.Exec) {}); after != before {
		t.Errorf("another service has %s, where it had %s", after, before)
	}
}

func TestAServiceThatOverrunsALimitIsKilledAlone(t *testing.T) {
	eachContainment(t, func(t *testing.T, d *Daemon) {
		// Each of its workers shares the 20 MB of the first, which must count once.
		const fill = `x=$(head -c 20000000 /dev/zero | tr '\0' x); `
		modest := d.Shell("modest", fill+`for i in 1 2 3 4 5 6 7 8; do (sleep 120; :) & done; echo >forked; wait`)
		modest.Exec.Limits = config.Limits{Memory: 128 << 20, Processes: 20}
		d.Do(driver.Start, modest, driver.Running)
		d.File("forked")
		for script, want := range map[string]string{
			fill + "sleep 120; :": "of memory, over its limit of 16MiB",
			"for i in 1 2 3 4 5 6 7 8; do sleep 120 & done; wait": "processes and threads, over its limit of 6",
		} {
			s := d.Shell("greedy", script)
			s.Exec.Limits = config.Limits{Memory: 16 << 20, Processes: 6}
			d.Do(driver.Start, s, driver.Running)
			if e := d.Event(wire.Ended); e.Service != "greedy" || e.Result.Presence != driver.Absent || !strings.Contains(e.Result.Reason, want) {
				t.Errorf("got %+v", e)
			}
		}
		d.Do(driver.Probe, modest, driver.Running)
	})
}

func TestOnlyAnOptionalEnvironmentFileMayBeMissing(t *testing.T) {
	d := armed(t)
	s := d.Shell("a", "exec sleep 120")
	s.Exec.EnvFile = filepath.Join(d.Dir, "missing")
	if r := d.Try(driver.Start, s); !r.Hopeless {
		t.Errorf("got %+v", r)
	}
	s.Exec.EnvFileOptional = true
	d.Do(driver.Start, s, driver.Running)
	d.Do(driver.Stop, s, driver.Absent)
	writeScript(t, s.Exec.EnvFile, "")
	if r := d.Try(driver.Start, s); r.OK() {
		t.Error("a file that is there, and is wrong, was skipped")
	}
}
