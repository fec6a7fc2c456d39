package state

import (
	"fmt"
	"testing"
)

func TestOnlyANodesOwnReturnUndoesTheWordThatItIsOff(t *testing.T) {
	off := put(NewView(), "fence/b", fmt.Sprintf(`{"v":1,"r":{"Phase":%q}}`, Done))
	for heard, want := range map[string]bool{"original": false, "spare": true} {
		v := put(off, "return/b", fmt.Sprintf(`{"v":1,"r":{"Of":{"NodeID":%q}}}`, heard))
		if got := v.OffSince("b", Identity{NodeID: "original"}, 0); got != want {
			t.Errorf("once the %s is heard, the original counts as off: %t", heard, got)
		}
	}
}
