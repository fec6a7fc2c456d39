//go:build chaos

package chaos

import (
	"testing"

	"smd/test/rig"
)

// unmeasuredCopies has no position, so only its follow command shows that a copy keeps up. That fails unless it names the real primary.
const unmeasuredCopies = rig.WebConfig + `
        needs: [db]
      - name: db
        exec: {command: [$STANDIN, -everywhere]}
        replica:
          promote: [/bin/sh, -c, "echo $SMD_NODE >>$DIR/promoted"]
          follow: [/bin/sh, -c, "[ ! -e $DIR/deaf@$SMD_NODE ] && [ $(tail -1 $DIR/promoted) = $SMD_PRIMARY ] && printf %s $SMD_PRIMARY >$DIR/follows@$SMD_NODE"]
          interval: 500ms
          max_lag: 3s
`

// startLostPromotion restores etcd to before the promotion that the third node follows. The next one gets the same number.
func startLostPromotion(t *testing.T) (c *rig.Cluster, first, third *rig.Node) {
	t.Helper()
	t.Parallel()
	c = rig.Start(t, rig.Options{Config: unmeasuredCopies, Etcd: true, Nodes: rig.ThreeControllers})
	first, second, third := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	first.Await("all is well", rig.AllIsWell)
	snapshot := c.SaveEtcd()
	first.MustSmd("swact", "--to", second.Name)
	c.Eventually("the third copy follows", func() bool { return c.Written("follows@"+third.Name) == second.Name })
	second.Await("all is well", rig.AllIsWell)
	c.RestoreEtcd(snapshot)
	first.Await("the domain stays down", rig.Raised("no-current-copy"))
	return c, first, third
}

func promoteWithLoss(c *rig.Cluster, n *rig.Node) {
	c.Eventually("the loss is accepted", func() bool { return n.Smd("swact", "--to", n.Name, "--accept-data-loss").Code == 0 })
	c.AwaitRunning("web", n)
}

func TestAfterEtcdWentBackAThirdCopyFollowsTheNewPrimary(t *testing.T) {
	c, first, third := startLostPromotion(t)
	promoteWithLoss(c, first)
	first.Await("the third copy is current", copyIs(third, true))
	followed := c.Written("follows@" + third.Name)
	first.MustSmd("swact", "--to", third.Name)
	if followed != first.Name {
		t.Errorf("the promoted copy has never followed the last primary, but %s", followed)
	}
}

func TestAfterEtcdWentBackAThirdCopyThatCannotFollowStaysStale(t *testing.T) {
	c, first, third := startLostPromotion(t)
	c.WriteFile("deaf@"+third.Name, "")
	promoteWithLoss(c, first)
	first.Await("the second copy is current", copyIs(c.Nodes[1], true))
	c.Throughout(longEnough, "the third copy is stale", func() bool { return copyIs(third, false)(first.Status()) })
}
