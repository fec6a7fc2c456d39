//go:build chaos

package vm

import (
	"slices"
	"strings"
	"testing"
	"time"

	"smd/internal/api"
	"smd/internal/sys/clock"
	"smd/test/rig"
)

const watchdogTimeout = 10 * time.Second

func withWatchdog(*guest) string { return "watchdog: {timeout: " + watchdogTimeout.String() + "}" }

// neverReset waits longer than any of the devices needs, and fails the test if a guest was reset since a moment.
func (s *site) neverReset(since clock.Instant) {
	s.t.Helper()
	s.Throughout(2*watchdogTimeout+2*time.Second, "no guest is reset", func() bool {
		return s.guests[0].first("RESET", since) == 0 && s.guests[1].first("RESET", since) == 0
	})
}

// softdogResets counts by the consoles, since QEMU knows nothing of softdog.
func (s *site) softdogResets() (count int) {
	for _, g := range s.guests {
		count += strings.Count(rig.ReadFile(s.t, g.file("console")), "softdog: Initiating")
	}
	return count
}

// freezeSmd leaves nothing on the guest that could end its services.
func (g *guest) freezeSmd() { g.sh("pkill -STOP -x smd\nsync") }

func TestAWatchdogResetsBeforeTheTakeoverAndAtNoOtherTime(t *testing.T) {
	for _, device := range []struct {
		name     string
		hardware []string
		// module is loaded at each boot, with its options.
		module, options string
	}{
		{"iTCO", []string{"-machine", "q35", "-global", "ICH9-LPC.noreboot=off"}, "iTCO_wdt", "nowayout=0"},
		{"nowayout", []string{"-device", "i6300esb"}, "i6300esb", "nowayout=1"},
		{"i6300esb", []string{"-device", "i6300esb"}, "i6300esb", "nowayout=0"},
		{"softdog", nil, "softdog", "nowayout=0"},
	} {
		t.Run(device.name, func(t *testing.T) {
			s := boot(t, device.hardware...)
			s.each(func(g *guest) {
				g.write("/etc/modules-load.d/watchdog.conf", device.module+"\n")
				g.write("/etc/modprobe.d/watchdog.conf", "options "+device.module+" "+device.options+"\n")
				// Otherwise systemd replaces a frozen smd after 20 s, which can be before the device is due.
				for _, unit := range []string{"smd", "smd-guard"} {
					g.write("/etc/systemd/system/"+unit+".service.d/test.conf", "[Service]\nWatchdogSec=0\n")
				}
				g.sh("udevadm settle")
				if device.name == "nowayout" {
					g.sh("modprobe -r " + device.module) // udev has loaded it without the option
				}
				g.sh("modprobe " + device.module)
			})
			s.form(setup{keys: withWatchdog, timing: patientTiming})
			active, standby := s.settle()
			active.await("the watchdogs count", cleared("watchdog"))
			c := s.watch()

			// A guest that boots within the wait would rightly take its domain back, and there would be no takeover to judge.
			active.sh("systemctl disable --no-reload smd")
			began := c.moves(device.name+": smd freezes on the active", standby, active.freezeSmd)
			reset := active.first("RESET", began)
			if took, _ := c.served(standby, began); reset == 0 || reset > took {
				t.Fatal("the standby took over before the active was reset")
			}
			s.figure(device.name+": from the freeze to the reset", reset.Sub(began))
			active.awaitBoot()
			active.sh("systemctl enable --now smd")
			active, standby = s.staysStandby(active)

			began = clock.Now()
			resets := s.softdogResets()
			c.undisturbed(device.name+": a restart of smd", active, func() {
				active.sh("systemctl restart smd")
				s.settle()
			})
			c.moves(device.name+": smd is stopped on the active", standby, func() { active.sh("systemctl stop smd") })
			s.neverReset(began)
			active.sh("systemctl start smd")
			active, standby = s.settle()
			standby.await("the watchdogs count again", cleared("watchdog"))

			c.moves(device.name+": the active reboots", standby, func() { active.lastWords("systemctl reboot") })
			active.awaitEvent("RESET", began)
			s.staysStandby(active)
			if active.first("WATCHDOG", began) != 0 || s.softdogResets() > resets {
				t.Error("the watchdog fired in a clean reboot")
			}
		})
	}
}

func TestAWatchdogThatIsMissingOrTakenIsAnAlarm(t *testing.T) {
	s := boot(t)
	missing, taken := s.guests[0], s.guests[1]
	taken.write("/etc/systemd/system.conf.d/watchdog.conf", "[Manager]\nRuntimeWatchdogSec=60\n")
	taken.sh("modprobe softdog\nsystemctl daemon-reload")
	s.form(setup{keys: withWatchdog, timing: patientTiming})
	alarmed := func(want ...*guest) func(rig.Status) bool {
		return func(st rig.Status) bool {
			return slices.EqualFunc(st.AlarmsOf("watchdog"), want, func(a api.Alarm, g *guest) bool { return a.Subject == g.name })
		}
	}
	for _, a := range missing.await("both have an alarm", alarmed(missing, taken)).AlarmsOf("watchdog") {
		t.Log(a.Reason)
	}
	missing.sh("modprobe softdog")
	missing.await("only the device that is taken has an alarm", alarmed(taken))
	taken.sh("rm /etc/systemd/system.conf.d/watchdog.conf\nsystemctl daemon-reload")
	missing.await("both count", alarmed())
}
