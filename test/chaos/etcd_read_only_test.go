//go:build chaos

package chaos

import (
	"strings"
	"testing"

	"smd/test/rig"
)

// An idle cluster stores nothing, so only a trial shows that no claim could be stored either.
func TestAllIsNotWellWhileEtcdTakesNoWrites(t *testing.T) {
	t.Parallel()
	const hook = "hooks: [{name: tell, on: alarm-raised, command: [sh, -c, 'echo $SMD_ALARM_KIND >>$DIR/told']}]\n"
	c := rig.Start(t, rig.Options{Config: hook + rig.WebConfig, Etcd: true, Nodes: rig.TwoControllers})
	c.Nodes[0].Await("all is well", rig.AllIsWell)
	c.FillEtcd()
	for _, n := range c.Nodes {
		n.Await("all is not well", func(s rig.Status) bool {
			return !s.Healthy && strings.Contains(s.Summary, "database space exceeded") && len(s.Domains[0].Standbys) == 0
		})
	}
	c.Eventually("the hooks are told", func() bool { return strings.Contains(c.Written("told"), "store-read-only") })
	c.Etcdctl("alarm", "disarm")
	for _, n := range c.Nodes {
		n.Await("all is well", rig.AllIsWell)
	}
	if runs := c.Runs("web"); len(runs) != 1 {
		t.Errorf("web ran %d times", len(runs))
	}
}
