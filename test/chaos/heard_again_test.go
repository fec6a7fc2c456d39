//go:build chaos

package chaos

import (
	"testing"

	"smd/test/rig"
)

func TestThatANodeWasHeardAgainOutlastsTheDaemonThatHeardIt(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: agentOnSecond, Etcd: true, Nodes: rig.TwoControllers})
	first, second := c.Nodes[0], c.Nodes[1]
	second.Kill()
	confirmDown(c, first, second)
	second.PowerOn()
	second.CutFromEtcd()
	second.Boot()
	c.AwaitRunning("agent", second)
	second.Isolate()
	first.RestartDaemon()
	first.Await("it is back", rig.Online(first))
	applyBody(c, first, agentless)
	if tryApply(t, c, first, agentInDomain) {
		staysSingle(c)
		t.Fatal("the change was accepted")
	}
	second.Kill()
	confirmDown(c, first, second)
	applyBody(c, first, agentInDomain)
	c.AwaitRunning("agent", first)
}
