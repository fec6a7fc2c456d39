//go:build chaos

package vm

import (
	"strconv"
	"testing"
	"time"

	"smd/internal/sys/clock"
	"smd/test/rig"
)

// dirtyServices adds an agent, which a kill does not undo. So nothing but a confirmed power-off allows a takeover.
const dirtyServices = webServices + `
      - name: agent
        ocf: {agent: "heartbeat:Dummy", monitor: {interval: 60s}}
`

// fencedFirst throws a fault at the active, and fails the test unless that is off before the standby serves.
func (c *client) fencedFirst(what string, active, standby *guest, fault func()) {
	c.t.Helper()
	began := c.moves(what, standby, fault)
	off := active.first("EXIT", began)
	if took, _ := c.served(standby, began); off == 0 || off > took {
		c.t.Fatalf("%s: the standby took over before the active was off", what)
	}
}

// staysOut fails the test if the guest serves within a time.
func (c *client) staysOut(g *guest, d time.Duration) {
	c.t.Helper()
	since := clock.Now()
	c.Throughout(d, g.name+" does not take over", func() bool {
		first, _ := c.served(g, since)
		return first == 0
	})
}

// powerOnAgain brings a fenced guest back, and waits until its device counts.
func (s *site) powerOnAgain(g *guest) (active, standby *guest) {
	s.t.Helper()
	g.powerOn()
	active, standby = s.staysStandby(g)
	active.await("the devices count", cleared("fence-device"))
	return active, standby
}

func TestABMCFencesBeforeTheTakeover(t *testing.T) {
	s := boot(t)
	bmcs := s.startBMCs()
	s.form(setup{services: dirtyServices, keys: withFence})
	active, standby := s.settle()
	active.await("the devices count", cleared("fence-device"))
	c := s.watch()
	c.fencedFirst("with a BMC: smd freezes on the active", active, standby, active.freezeSmd)
	active, standby = s.powerOnAgain(active)

	bmcs[active].slowDown(8 * time.Second)
	c.fencedFirst("with a BMC that takes 8 s: smd freezes on the active", active, standby, active.freezeSmd)
	bmcs[active].slowDown(0)
	active, standby = s.powerOnAgain(active)

	bmcs[active].die()
	active.cables[clusterLink].Cut()
	standby.await("the takeover is blocked", rig.Raised("takeover-blocked"))
	c.staysOut(standby, 15*time.Second)
	c.fencedFirst("from the return of a dead BMC", active, standby, bmcs[active].start)
}

func TestABMCOfAnotherMachineIsFoundOut(t *testing.T) {
	s := boot(t)
	bmcs := s.startBMCs()
	s.form(setup{services: dirtyServices, keys: withFence})
	active, standby := s.settle()
	active.await("the devices count", cleared("fence-device"))
	c := s.watch()

	// The other machine is on, so only a real fence can show the mistake.
	other := s.Client.Spawn("tail", "-f", s.ConfigFile)
	bmcs[standby].wireTo(s.WriteFile("other.pid", strconv.Itoa(other.PID)))
	c.undisturbed("a fence that hits another machine", active, func() {
		out, err := active.try("smd node fence --yes "+standby.name, nil)
		t.Log(out)
		if err == nil || !other.Ended() {
			t.Fatalf("the fence of a node that runs on has succeeded, or was never sent: %v", err)
		}
	})
	active.await("the device does not count", rig.Raised("fence-device"))

	// Now the device says "off" at once, which must not allow a takeover.
	c.moves("a swact", standby, func() { active.sh("smd swact") })
	active, standby = s.settle()
	active.freezeSmd()
	standby.await("the takeover is blocked", rig.Raised("takeover-blocked"))
	c.staysOut(standby, 10*time.Second)
}

func TestAPairFencesByItsBMCs(t *testing.T) {
	s := boot(t)
	bmcs := s.startBMCs()
	s.form(setup{services: dirtyServices, keys: withFence, pair: true, timing: patientTiming})
	active, standby := s.settle()
	active.await("the devices count", cleared("fence-device"))
	c := s.watch()

	c.undisturbed("a pair is cut apart", active, func() {
		began := clock.Now()
		standby.cables[clusterLink].Cut()
		standby.awaitEvent("EXIT", began)
		active.await("it goes on alone", func(s rig.Status) bool { return s.Quorum })
	})
	s.powerOnAgain(standby)
	// After a shorter spell of quorum the standby would sit out a round.
	c.staysOut(standby, 12*time.Second)

	c.moves("the active of a pair loses power", standby, active.cutPower)
	active, standby = s.powerOnAgain(active)

	bmcs[active].die()
	active.cutPower()
	c.staysOut(standby, 40*time.Second)
	c.moves("from the operator's word", standby, func() { standby.sh("smd node confirm-down --yes " + active.name) })
}
