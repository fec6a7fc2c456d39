package sim

import (
	"strings"
	"testing"

	"smd/internal/guard/core"
)

func TestAnEffectThatTheGuardDoesNotHandleFailsTheRun(t *testing.T) {
	type newEffect struct{ core.Effect }
	w := NewWorld(loadConfig(t, "defaults"), 0)
	newGuard(w.Nodes[0]).carryOut(newEffect{})
	if err := w.Run(0); err == nil || !strings.Contains(err.Error(), "newEffect") {
		t.Errorf("got %v", err)
	}
}
