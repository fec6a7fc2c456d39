//go:build chaos

package chaos

import (
	"slices"
	"strings"
	"syscall"
	"testing"

	"smd/internal/api"
	"smd/test/rig"
)

// The probe has found the copy promoted, and still waits for its position when the copy dies.
func TestAPrimaryThatDiesDuringAProbeLeavesItsGuardAlone(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: strings.NewReplacer(
		"if [ -e $DIR/busy ]; then", "if rm $DIR/hangs@$SMD_NODE; then touch $DIR/asked; sleep 600;",
		"        replica:", "        restart: {budget: 0}\n        replica:",
	).Replace(copiesConfig)})
	active, standby := c.Nodes[0], c.Nodes[1]
	active.Await("all is well", rig.AllIsWell)
	guard := active.GuardPID()
	c.WriteFile("hangs@"+active.Name, "")
	c.AwaitFile("the position is asked for", "asked")
	c.Break("db", 0, active)
	c.AwaitRunning("web", standby)
	if active.GuardPID() != guard || slices.ContainsFunc(events(t, active), func(e api.Event) bool { return e.Kind == "guard-lost" }) {
		t.Error("the guard has died at the end of the epoch")
	}
}

// The guard has removed the address while no daemon ran, so no daemon has ever asked for its stop.
func TestAnAddressThatIsPutBackAfterTheGuardRemovedItIsRemovedAgain(t *testing.T) {
	s := usualSite(t)
	s.ExpectViolations()
	s.active.StopDaemon(syscall.SIGKILL)
	s.awaitTakeover(s.standby)
	s.active.Boot()
	s.AwaitHealthy()
	s.active.MustRun("ip", "address", "add", s.VIP+"/24", "dev", "eth0")
	finds := func() int {
		return len(slices.DeleteFunc(events(t, s.active), func(e api.Event) bool { return e.Kind != "leftover" }))
	}
	s.Eventually("the address is found", func() bool { return finds() > 0 })
	s.Eventually("the address is removed", func() bool { return len(s.active.Floating()) == 0 })
	s.AwaitHealthy()
	if finds() > 1 {
		t.Error("the first stop has left the address")
	}
}
