//go:build chaos

package vm

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"smd/internal/sys/clock"
)

// A guest's clock stands still in a pause, so its lease seems to have time left when it resumes.
func TestAPausedGuestEndsItsServicesSoonAfterItResumes(t *testing.T) {
	s := boot(t)
	s.form(setup{})
	c := s.watch()
	c.excused = true
	// QEMU keeps the packets that come in a pause. Behind a cut cable the guest gets none of them, as on other hypervisors.
	for _, packets := range []string{"kept", "lost"} {
		for _, pause := range []time.Duration{time.Second, 4 * time.Second, 10 * time.Second} {
			active, standby := s.settle()
			cable := active.cables[clusterLink]
			c.moves("the active is paused", standby, func() {
				active.command("stop")
				if packets == "lost" {
					cable.Cut()
				}
			})
			time.Sleep(pause)
			cable.Mend()
			began := clock.Now()
			active.command("cont")
			resumed := active.awaitEvent("RESUME", began)
			s.staysStandby(active)
			_, last := c.served(active, resumed)
			s.figure(fmt.Sprintf("a guest that resumes %s after the takeover, its packets %s, serves for", pause, packets), max(0, last.Sub(resumed)))
			c.awaitAnswerFrom(standby)
			s.figure("its successor's longest silence meanwhile", c.outageSince(resumed))
			lapses := strings.Split(active.sh("journalctl -o cat -t smd | grep 'lease of "+active.name+" lapsed'"), "\n")
			t.Log(lapses[len(lapses)-1])
		}
	}
}

func TestAChangeOfTimingOnBusyGuestsRestartsNothing(t *testing.T) {
	s := boot(t)
	s.form(setup{})
	active, _ := s.settle()
	c := s.watch()
	s.each(func(g *guest) { g.sh("systemd-run --quiet sh -c 'while :; do :; done'") })
	for _, timing := range []string{"wan", "default", "wan", "default"} {
		c.undisturbed("a change of timing to "+timing, active, func() {
			s.reconfigure(setup{timing: timing})
			c.staysOut(s.other(active), 15*time.Second)
			s.settle()
		})
	}
}
