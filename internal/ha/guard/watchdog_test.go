package guard_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"smd/internal/config"
	. "smd/internal/ha/guard/guardtest"
	"smd/internal/ha/guard/watchdog"
	"smd/internal/ha/guard/wire"
	"smd/internal/services/driver"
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
	if time.Sleep(time.Second); len(marks(d)) > before+1 {
		t.Errorf("the watchdog is still fed: %q", marks(d))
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
			d.Call(wire.Request{Op: wire.Quit})
			Eventually(t, "the guard exits", func() bool { return !Alive(d.Hello.PID) })
			if strings.Contains(marks(d), "V") {
				t.Error("it was disarmed")
			}
		})
	}
}

func TestNoAgentStartsWithoutTheWatchdogThatProtectsIt(t *testing.T) {
	d := armed(t)
	s := newAgent(t, d, "a", "").Service
	for want, set := range map[string]func(){
		"cannot arm the watchdog": func() { setWatchdog(d, "no/dog", time.Second) },
		"takes 10s, not 5s":       func() { setWatchdog(d, "dog", 5*time.Second) },
	} {
		set()
		if r := d.Try(driver.Start, s); !r.Hopeless || !strings.Contains(r.Reason, want) {
			t.Errorf("got %+v, want %q", r, want)
		}
		d.Do(driver.Stop, s, driver.Absent)
	}
	if _, err := os.Stat(d.Dir + "/calls"); err == nil {
		t.Error("the agent was called")
	}
}

func TestWatchdogStaysOpenAcrossAnUpgrade(t *testing.T) {
	t.Parallel()
	d := New(t)
	upgrade := d.StartOldGuard()
	setWatchdog(d, "dog", time.Second)
	awaitFeed(t, d)
	upgrade()
	if awaitFeed(t, d); strings.Trim(marks(d), ".") != "o" {
		t.Errorf("got %q", marks(d))
	}
}

func TestAFileIsNoWatchdog(t *testing.T) {
	path := t.TempDir() + "/file"
	write(t, path, "")
	if _, err := (watchdog.Kernel{}).Open(path); err == nil {
		t.Error("it was opened")
	}
}
