//go:build chaos

package chaos

import (
	"testing"

	"smd/test/rig"
)

// The first node and one member of etcd are a site that is cut off. Its operator takes the other site for dead.
func TestAMemberOfEtcdThatIsForcedToGoOnAloneIsACopy(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: rig.WebConfig, Etcd: true, Nodes: rig.TwoControllers})
	first, second, alone := c.Nodes[0], c.Nodes[1], c.Etcd[0]
	c.AwaitRunning("web", first)
	second.CutFromMembers(alone)
	alone.Kill()
	first.CutFromMembers(c.Etcd[1:]...)
	first.CutFrom(second)
	c.AwaitRunning("web", second)

	// On another port for peers, it stays out of reach of the other members.
	alone.Start("--force-new-cluster", "--listen-peer-urls", "http://"+alone.IP+":12381")
	first.Await("it is alone in its etcd", rig.Offline(second))
	runsAtMostOnce(c, "web")
	first.Await("it waits for the second", rig.Raised("store-went-back"))
	confirmDownEndsTheWait(c, second)
}
