package guard_test

import (
	"context"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"smd/internal/config"
	"smd/internal/driver"
	. "smd/internal/guard/guardtest"
	"smd/internal/guard/watchdog"
	"smd/internal/guard/wire"
)

func setWatchdog(d *Daemon, name string, timeout time.Duration) {
	d.Call(wire.Request{Op: wire.Configure, Settings: &wire.Settings{Node: "one", Watchdog: &config.Watchdog{Device: d.Dir + "/" + name, Timeout: timeout}}})
}

func marks(d *Daemon) string {
	data, _ := os.ReadFile(d.Dir + "/dog")
	return string(data)
}

func awaitFeed(t *testing.T, d *Daemon) {
	t.Helper()
	before := len(marks(d))
	Eventually(t, "the watchdog is fed", func() bool { return len(marks(d)) > before+1 })
}

func wantStarved(t *testing.T, d *Daemon) {
	t.Helper()
	before := len(marks(d))
	// That is four times the interval of feeds. One may have been under way.
	time.Sleep(time.Second)
	if len(marks(d)) > before+1 {
		t.Errorf("the watchdog is still fed: %q", marks(d))
	}
}

// quitAndWantAStay is for a watchdog with a timeout of a second.
func quitAndWantAStay(t *testing.T, d *Daemon) {
	t.Helper()
	asked := time.Now()
	d.Call(wire.Request{Op: wire.Quit})
	Eventually(t, "the guard exits", func() bool { return !Alive(d.Hello.PID) })
	if stayed := time.Since(asked); stayed < 3*time.Second {
		t.Errorf("the guard exited after %s, before the reset was due", stayed)
	}
}

func TestWatchdogIsFedWhileCleanAndDisarmedAtAnOrderlyEnd(t *testing.T) {
	d := armed(t)
	setWatchdog(d, "dog", time.Second)
	d.Do(driver.Start, newAgent(t, d, "a", "status) exit 3;;").Service, driver.Running)
	awaitFeed(t, d)
	d.Extend(0)
	d.Event(wire.Lapsed)
	awaitFeed(t, d)
	d.Call(wire.Request{Op: wire.Quit})
	Eventually(t, "it is disarmed", func() bool { return strings.HasSuffix(marks(d), "V") })
}

func TestWatchdogStarvesWhileALapseLeftSomething(t *testing.T) {
	for name, cases := range map[string]string{"failed stop": "stop) exit 1;;", "false success": ""} {
		t.Run(name, func(t *testing.T) {
			d := armed(t)
			setWatchdog(d, "dog", time.Second)
			d.Do(driver.Start, newAgent(t, d, "a", cases).Service, driver.Running)
			d.Extend(0)
			d.Event(wire.Lapsed)
			d.Arm()
			wantStarved(t, d)
			quitAndWantAStay(t, d)
			if strings.Contains(marks(d), "V") {
				t.Error("it was disarmed")
			}
		})
	}
}

func TestTheGuardReportsWhatItsWatchdogConfirms(t *testing.T) {
	d := armed(t)
	setWatchdog(d, "no/dog", 5*time.Second)
	if p := d.Event(wire.Protected).Protection; p.ResetWithin != 0 || p.For.Timeout != 5*time.Second || !strings.Contains(p.Fault, "no such file") {
		t.Errorf("a missing device gave %+v", p)
	}
	d.Do(driver.Start, newAgent(t, d, "a", "").Service, driver.Running)

	if err := os.Mkdir(d.Dir+"/no", 0o700); err != nil {
		t.Fatal(err)
	}
	// The device takes 10 s for the 5 s that were asked.
	const want = 22 * time.Second
	if p := d.Event(wire.Protected).Protection; p.ResetWithin != want || p.Fault != "" {
		t.Errorf("a device that came late gave %+v", p)
	}
	d.Drop()
	d.Connect()
	if p := d.Hello.Protection; p.ResetWithin != want {
		t.Errorf("the next daemon was told %+v", p)
	}

	setWatchdog(d, "dog", time.Second)
	if p := d.Event(wire.Protected).Protection; p.ResetWithin != 3100*time.Millisecond || p.For.Device != d.Dir+"/dog" {
		t.Errorf("another device gave %+v while a service ran", p)
	}
}

func TestANewGuardLeavesTheWatchdogAloneAfterAFalseStop(t *testing.T) {
	d := armed(t)
	setWatchdog(d, "dog", time.Second)
	s := newAgent(t, d, "a", "").Service
	d.Do(driver.Start, s, driver.Running)
	// The end of another agent has the journal written afresh.
	d.Do(driver.Start, newAgent(t, d, "b", "status) exit 3;;").Service, driver.Running)
	d.Extend(0)
	d.Event(wire.Lapsed)
	d.Try(driver.Stop, s)
	wantStarved(t, d)
	if err := d.KillGuard(t.Context()); err != nil {
		t.Fatal(err)
	}
	before := marks(d)
	d.Connect()
	setWatchdog(d, "dog", time.Second)
	if p := d.Event(wire.Protected).Protection; p.ResetWithin != 0 || marks(d) != before {
		t.Errorf("got %+v, and the device went from %q to %q", p, before, marks(d))
	}
}

func TestAGuardStaysForTheResetThoughTheSettingHasChanged(t *testing.T) {
	d := armed(t)
	setWatchdog(d, "dog", time.Second)
	d.Do(driver.Start, newAgent(t, d, "a", "stop) exit 1;;").Service, driver.Running)
	awaitFeed(t, d)
	d.Extend(0)
	d.Event(wire.Lapsed)
	setWatchdog(d, "dog", 2*time.Second)
	for d.Event(wire.Protected).Protection.Fault == "" {
		continue
	}
	quitAndWantAStay(t, d)
}

func TestANewGuardStaysForTheResetThatTheLastOneBegan(t *testing.T) {
	d := armed(t)
	setWatchdog(d, "dog", time.Second)
	d.Do(driver.Start, newAgent(t, d, "a", "stop) exit 1;;").Service, driver.Running)
	awaitFeed(t, d)
	if err := d.KillGuard(t.Context()); err != nil {
		t.Fatal(err)
	}
	d.Connect()
	quitAndWantAStay(t, d)
}

func TestWatchdogStaysOpenAcrossAnUpgrade(t *testing.T) {
	t.Parallel()
	d := New(t)
	upgrade := d.StartOldGuard()
	setWatchdog(d, "dog", time.Second)
	d.Event(wire.Protected)
	upgrade()
	if p := d.Event(wire.Protected).Protection; p.ResetWithin == 0 {
		t.Errorf("the new program reports %+v", p)
	}
	awaitFeed(t, d)
	if strings.Trim(marks(d), ".") != "o" {
		t.Errorf("got %q", marks(d))
	}
}

func TestAFileIsNoWatchdog(t *testing.T) {
	file := t.TempDir() + "/file"
	write(t, file, "")
	for _, path := range []string{file, os.DevNull} {
		if _, err := (watchdog.Kernel{}).Open(path); err == nil {
			t.Errorf("%s was opened", path)
		}
	}
}

func TestANewGuardLeavesTheWatchdogAloneWhileAProcessOutlivesItsKill(t *testing.T) {
	d := armed(t)
	// A process in a frozen cgroup of version 1 does not die of SIGKILL, like one that is stuck in the kernel.
	freezer, err := os.MkdirTemp("/sys/fs/cgroup/freezer", "smd-test-")
	if err != nil {
		t.Skip("this test needs root and the freezer of cgroup v1")
	}
	thaw := func() { write(t, freezer+"/freezer.state", "THAWED") }
	pid := d.Do(driver.Start, d.Shell("a", "exec sleep 120"), driver.Running).PID
	t.Cleanup(func() {
		thaw()
		_ = d.KillGuard(context.Background())
		Eventually(t, "the cgroup is removed", func() bool { return os.Remove(freezer) == nil })
	})
	write(t, freezer+"/cgroup.procs", strconv.Itoa(pid))
	write(t, freezer+"/freezer.state", "FROZEN")
	Eventually(t, "it is frozen", func() bool {
		state, _ := os.ReadFile(freezer + "/freezer.state")
		return string(state) == "FROZEN\n"
	})
	d.Drop()
	must(t, syscall.Kill(d.Hello.PID, syscall.SIGKILL))
	d.Connect()
	setWatchdog(d, "dog", time.Second)
	if p := d.Event(wire.Protected).Protection; p.ResetWithin != 0 || marks(d) != "" {
		t.Fatalf("got %+v, and the device has had %q", p, marks(d))
	}
	thaw()
	if p := d.Event(wire.Protected).Protection; p.ResetWithin == 0 {
		t.Errorf("once the process has gone, got %+v", p)
	}
}
