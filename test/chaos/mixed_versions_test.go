//go:build chaos

package chaos

import (
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"smd/test/rig"
)

const agentCopies = "domains: [{name: controller, assume_stopped_after: 1s}]\n" + rig.WebConfig + `
        needs: [db]
      - name: db
        ocf: {agent: "test:Copy", promotable: true, monitor: {interval: 500ms}}
`

const copyAgent = `#!/bin/sh
state=$(dirname "$SMD_SOCKET")/$SMD_SERVICE.state
case $1 in
start | demote) echo 0 >"$state" ;;
promote) echo 8 >"$state"; echo $SMD_NODE >>$DIR/promoted ;;
stop) rm -f "$state" ;;
monitor) exit "$(cat "$state" 2>/dev/null || echo 7)" ;;
meta-data) echo '<resource-agent name="Copy"><parameters/></resource-agent>' ;;
esac
`

// The release records no promotion, so what the upgraded node recorded before must not count.
func TestTheLastPrimaryIsPromotedAfterItsUpgradeByAReboot(t *testing.T) {
	t.Parallel()
	c := rig.New(t, rig.Options{Config: agentCopies})
	c.WriteAgent("Copy", copyAgent)
	first, second := c.Nodes[0], c.Nodes[1]
	second.Binary = rig.ReleasedBinary(t)
	c.Boot()
	if first.Await("it has settled", rig.Status.Settled).Active() != first.Name {
		first.MustSmd("swact", "--to", first.Name)
	}
	c.AwaitRunning("web", first)
	first.Kill()
	c.AwaitRunning("web", second)
	second.StopDaemon(syscall.SIGINT)
	second.Kill()
	second.Binary = ""
	second.Boot()
	c.AwaitRunning("web", second)
	first.Boot()
	second.Await("all is well", rig.AllIsWell)
}

func TestABackupFromBeforeAnUpgradePromotesNoCopyWithoutAWord(t *testing.T) {
	t.Parallel()
	c := rig.New(t, rig.Options{Config: agentCopies})
	c.WriteAgent("Copy", copyAgent)
	first, second := c.Nodes[0], c.Nodes[1]
	first.Binary = rig.ReleasedBinary(t)
	c.Boot()
	c.AwaitHealthy()
	backup := c.Path("backup.json")
	second.MustSmd("backup", backup)
	first.Binary = ""
	first.RestartDaemon()
	c.AwaitHealthy()
	if c.Active() != first {
		first.MustSmd("swact", "--to", first.Name)
	}
	second.Kill()
	first.Await("the standby's copy is stale", copyIs(second, false))
	c.PowerCut()
	c.WriteFile("promoted", "")
	wipeAndRestore(t, second, backup, "--confirm-down")
	second.Await("it has a lease", rig.Online(second))
	c.Throughout(15*time.Second, "the stale copy is not promoted", func() bool { return len(promotions(c)) == 0 })
	second.MustSmd("swact", "--to", second.Name, "--accept-data-loss")
	c.AwaitRunning("web", second)
}

// The witness is the last to be upgraded, or is forgotten.
func TestAnOlderWitnessKeepsNoCopyCurrentThatHasLostItsScore(t *testing.T) {
	t.Parallel()
	c := rig.New(t, rig.Options{Config: agentCopies})
	c.WriteAgent("Copy", strings.Replace(copyAgent, "monitor)", "monitor) if [ -e $DIR/behind@$SMD_NODE ]; then crm_master -D; else crm_master -v 5; fi;", 1))
	first, second, witness := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	witness.Binary = rig.ReleasedBinary(t)
	c.Boot()
	first.Await("all is well", rig.AllIsWell)
	c.WriteFile("behind@"+second.Name, "")
	rig.Poll(rig.Patience, func() bool { return copyIs(second, false)(first.Status()) })
	first.Kill()
	decidesAgainst(c, second)
}

// The first node of the config does the work that any node could do, and the release knows nothing of copies.
func TestAnOlderWitnessThatIsListedFirstKeepsNoCopyCurrentDuringARestart(t *testing.T) {
	t.Parallel()
	c := rig.New(t, rig.Options{Config: agentCopies, Nodes: []string{"witness", "controller-0", "controller-1"}})
	c.WriteAgent("Copy", troubledAgent)
	witness, primary, standby := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	witness.Binary = rig.ReleasedBinary(t)
	c.Boot()
	if primary.Await("all is well", rig.AllIsWell).Active() != primary.Name {
		primary, standby = standby, primary
	}
	primary.StopDaemon(syscall.SIGTERM)
	down := c.WriteFile("down@"+standby.Name, "")
	rig.Poll(rig.Patience, func() bool { return copyIs(standby, false)(standby.Status()) })
	primary.Kill()
	c.Eventually("the primary's lease has ended", func() bool { return standby.Smd("node", "confirm-down", primary.Name).Code == 0 })
	rig.Must(t, os.Remove(down))
	startsAndIsNotPromoted(c, standby)
}
