package guard_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"smd/internal/driver"
	"smd/internal/guard"
	. "smd/internal/guard/guardtest"
	"smd/internal/guard/wire"
	"smd/internal/sys/clock"
	"smd/internal/sys/proc"
)

func TestServicesAndOutputOutliveTheDaemon(t *testing.T) {
	d := armed(t)
	s := d.Shell("a", "echo hello; exec sleep 120")
	pid, first := d.Do(driver.Start, s, driver.Running).PID, d.Hello.PID
	_ = d.Close()
	d.Connect()
	if u := d.Hello.Units["a"]; d.Hello.PID != first || u.Last.PID != pid || u.Unit.Epoch != 1 || d.Hello.Authority.Armed[Domain] != 1 {
		t.Errorf("got %+v", d.Hello)
	}
	if again := d.Do(driver.Start, s, driver.Running).PID; again != pid {
		t.Error("a second copy was started")
	}
	Eventually(t, "the output shows", func() bool { return d.Output("a") == "hello\n" })
}

func TestOneDaemonAndOneGuardForASocket(t *testing.T) {
	d := armed(t)
	if _, _, err := guard.Connect(context.Background(), d.Options); !errors.Is(err, guard.ErrTaken) {
		t.Errorf("a second daemon got %v", err)
	}
	out, err := exec.Command(os.Args[0], "guard", "--socket", d.Options.Socket).CombinedOutput()
	if err == nil || !strings.Contains(string(out), "running already") {
		t.Errorf("a second guard got %v: %s", err, out)
	}
	if info, err := os.Stat(d.Options.Socket + ".guard"); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("the guard's directory is not private: %v, %v", info, err)
	}
	d.Do(driver.Probe, d.Shell("a", "true"), driver.Absent)
}

func TestWhatAFrozenOrDeadGuardLeavesIsEnded(t *testing.T) {
	for _, sig := range []syscall.Signal{syscall.SIGSTOP, syscall.SIGKILL} {
		for name, cure := range map[string]func(*Daemon) error{
			"killed by its daemon": func(d *Daemon) error { return d.KillGuard(context.Background()) },
			"replaced":             func(d *Daemon) error { defer d.Connect(); return d.Close() },
		} {
			t.Run(fmt.Sprint(sig, " and ", name), func(t *testing.T) {
				eachContainment(t, func(t *testing.T, d *Daemon) {
					leader := d.Do(driver.Start, d.Shell("a", escape+"exec sleep 120"), driver.Running).PID
					orphan, old := d.PID("orphan"), d.Hello.PID
					_ = syscall.Kill(old, sig)
					Eventually(t, "the signal lands", func() bool { return proc.Stopped(old) || !Alive(old) })
					if err := cure(d); err != nil {
						t.Error(err)
					}
					wantDead(t, leader, orphan)
					Eventually(t, "the old guard is reaped", func() bool { return proc.Parent(old) == 0 })
				})
			})
		}
	}
}

func TestServiceDiesWithItsGuard(t *testing.T) {
	d := armed(t)
	pid := d.Do(driver.Start, d.Shell("a", "exec sleep 120"), driver.Running).PID
	_ = syscall.Kill(d.Hello.PID, syscall.SIGKILL)
	Eventually(t, "the service dies", func() bool { return !Alive(pid) })
}

func TestThreadsThatExitTakeNoServiceWithThem(t *testing.T) {
	t.Parallel()
	d := New(t)
	write(t, d.Dir+"/"+ChurnThreads, "")
	d.Connect()
	d.Arm()
	for i := range 30 {
		d.Do(driver.Start, d.Shell(fmt.Sprint("s", i), "exec sleep 120"), driver.Running)
	}
	if d.Call(wire.Request{Op: wire.Run, Task: task(d, "t", "sleep 0.3")}).Task.Status != 0 || d.Got(wire.Ended) {
		t.Error("a child died")
	}
}

func TestJournalOfAnotherBootOrDamagedIsIgnored(t *testing.T) {
	for boot, wantCalls := range map[string]bool{`"earlier"`: false, "\x00": false, `"` + clock.BootID() + `"`: true} {
		d := New(t)
		a := newAgent(t, d, "a", "")
		journal := fmt.Sprintf(`{"Boot":%s,"Units":[{"Epoch":1,"Service":{"Name":"a","Domain":"controller","LSB":{"Script":%q}}}]}`, boot, a.path)
		dir := d.Options.Socket + ".guard"
		if err := errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(dir+"/journal", []byte(journal), 0o600)); err != nil {
			t.Fatal(err)
		}
		d.Connect()
		if _, listed := d.Hello.Units["a"]; listed != wantCalls {
			t.Errorf("boot %s: got %+v", boot, d.Hello.Units)
		}
	}
}

// startThree starts services that note the order of their stops.
func startThree(d *Daemon) {
	for _, name := range []string{"b", "c", "a"} {
		d.Do(driver.Start, d.Shell(name, `trap 'echo $SMD_SERVICE >>stops; exit' TERM; (echo >$SMD_SERVICE; exec sleep 120) & wait`), driver.Running)
		d.File(name)
	}
}

func wantOrderlyExit(t *testing.T, d *Daemon, cgroups []string) {
	t.Helper()
	Eventually(t, "the guard exits", func() bool { return !Alive(d.Hello.PID) })
	if got := d.File("stops"); got != "a\nc\nb" {
		t.Errorf("stopped in the order %q", got)
	}
	for _, dir := range cgroups {
		if _, err := os.Stat(dir); err == nil {
			t.Errorf("%s is left", dir)
		}
	}
}

func guardCgroups(d *Daemon) []string {
	log, _ := os.ReadFile(filepath.Join(d.Options.Socket+".guard", "log"))
	_, rest, _ := strings.Cut(string(log), "cgroup=")
	return strings.Fields(rest)
}

func TestSignalledGuardWaitsForTheHandover(t *testing.T) {
	d := armed(t)
	startThree(d)
	_ = syscall.Kill(d.Hello.PID, syscall.SIGTERM)
	d.Event(wire.Leaving)
	d.Do(driver.Probe, d.Shell("a", ""), driver.Running)
	if r := d.Call(wire.Request{Op: wire.Quit}).Result; r.Presence != driver.Absent {
		t.Errorf("got %+v", r)
	}
	wantOrderlyExit(t, d, guardCgroups(d))
}

func TestSignalledGuardWithNoDaemonStopsEverything(t *testing.T) {
	d := armed(t)
	startThree(d)
	_ = d.Close()
	_ = syscall.Kill(d.Hello.PID, syscall.SIGINT)
	wantOrderlyExit(t, d, guardCgroups(d))
}

func TestAbandonedGuardStopsEverything(t *testing.T) {
	t.Setenv(PatienceVar, "1s")
	d := Start(t)
	d.Arm()
	startThree(d)
	_ = d.Close()
	wantOrderlyExit(t, d, guardCgroups(d))
}

func TestWhatAnAbandonedGuardUnderSystemdStoppedIsNoNewsToTheNextDaemon(t *testing.T) {
	t.Setenv(PatienceVar, "1s")
	t.Setenv(guard.UnitVar, "smd-guard.service")
	d := New(t)
	d.StartOldGuard()
	d.Arm()
	startThree(d)
	_ = d.Close()
	Eventually(t, "the services stop", func() bool { return d.File("stops") == "a\nc\nb" })
	d.Connect()
	if len(d.Hello.Units) > 0 {
		t.Errorf("the guard still lists %v", d.Hello.Units)
	}
}
