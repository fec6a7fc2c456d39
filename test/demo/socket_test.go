//go:build chaos

package demo

import (
	"strconv"
	"strings"
	"testing"

	"smd/test/rig"
)

func TestAUserReadsOnlyThroughTheSocketsGroupAndNeverChanges(t *testing.T) {
	l := newLaptop(t)
	open, closed := l.Nodes[0], l.Nodes[1]
	open.Args = []string{"--socket-group", strconv.Itoa(nobody)}
	l.Boot()
	l.AwaitHealthy()
	for _, c := range []struct {
		node          *rig.Node
		command, want string
	}{
		{open, "status", "all is well"}, {open, "pause", "may only read"}, {closed, "status", "permission denied"},
	} {
		p := l.run(nil, rig.Binary(t), c.command, "--socket", c.node.Socket)
		p.Wait()
		if !strings.Contains(p.Output(), c.want) {
			t.Errorf("smd %s on %s printed %q, want %q", c.command, c.node, p.Output(), c.want)
		}
	}
	if open.Status().Paused {
		t.Error("a reader paused the cluster")
	}
}
