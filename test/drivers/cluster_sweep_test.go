//go:build chaos

package drivers

import (
	"testing"

	"smd/test/systemdbox"
)

// loseSmd leaves the ending of a box's services to the sweep of the guard's unit.
func loseSmd(box *systemdbox.Box) {
	signalUnit(box, "smd", "STOP")
	signalUnit(box, "smd-guard", "KILL")
}

func TestAUnitEndsWithItsGuardThoughTheJournalWasRemoved(t *testing.T) {
	s := startSite(t, "")
	s.awaitRun(1, 0, true)
	first := s.Boxes[0]
	first.Run("mv", "/run/smd", "/run/removed")
	first.Eventually("the journal is back", func() bool { return first.Command("test", "-s", "/run/smd/smd.sock.guard/journal").Run() == nil })
	loseSmd(first)
	s.awaitRun(2, 1, false)
}
