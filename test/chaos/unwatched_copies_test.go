//go:build chaos

package chaos

import (
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"smd/test/rig"
)

// troubledAgent is copyAgent with faults, each of which lasts while a file FAULT@NODE exists. With down, the copy is down and does not start.
// With blind, the monitor fails though the copy runs. With note it stores an attribute, and with mute it cannot reach the daemon for that.
// With stuck, it can be neither demoted nor stopped. With deaf, only its monitor does anything, and all else reports success.
// With slow it is deaf too, and each stop outlasts the delay before the next demotion, which doubles from a second.
var troubledAgent = strings.Replace(copyAgent, "case $1 in", `[ -e $DIR/down@$SMD_NODE ] && rm -f "$state" && [ $1 = start ] && exit 1
[ -e $DIR/blind@$SMD_NODE ] && [ $1 = monitor ] && echo >>$DIR/blinded && exit 1
[ -e $DIR/mute@$SMD_NODE ] && [ $1 = monitor ] && { SMD_SOCKET=$DIR/nowhere crm_attribute -l forever -n note -v 1; echo >>$DIR/muted; }
[ -e $DIR/note@$SMD_NODE ] && [ $1 = monitor ] && { crm_attribute -l forever -n note -v 1; echo >>$DIR/noted; }
[ -e $DIR/stuck@$SMD_NODE ] && { [ $1 = demote ] || [ $1 = stop ]; } && exit 1
[ -e $DIR/deaf@$SMD_NODE ] && [ $1 != monitor ] && exit 0
[ -e $DIR/slow@$SMD_NODE ] && [ $1 = stop ] && sleep $((1 + (1 << $(wc -l <$DIR/slow@$SMD_NODE)))) && echo >>$DIR/slow@$SMD_NODE
[ -e $DIR/slow@$SMD_NODE ] && [ $1 != monitor ] && exit 0
case $1 in`, 1)

// positionedAgentCopies has the position of copiesConfig.
const positionedAgentCopies = agentCopies + `        replica: {position: [/bin/sh, -c, "cat $DIR/position@$SMD_NODE || echo 0"]}
`

func startTroubled(t *testing.T, opts rig.Options) (c *rig.Cluster, primary, standby *rig.Node) {
	t.Helper()
	t.Parallel()
	c = rig.New(t, opts)
	c.WriteAgent("Copy", troubledAgent)
	c.Boot()
	c.Nodes[0].Await("all is well", rig.AllIsWell)
	return c, c.Nodes[0], c.Nodes[1]
}

// servesAlone has the standby's copy down until it is stale, or for far longer than that should take.
func servesAlone(t *testing.T, c *rig.Cluster, primary, standby *rig.Node) (mend func()) {
	t.Helper()
	down := c.WriteFile("down@"+standby.Name, "")
	rig.Poll(rig.Patience, func() bool { return copyIs(standby, false)(primary.Status()) })
	c.AwaitRunning("web", primary)
	return func() { rig.Must(t, os.Remove(down)) }
}

// servesAloneAndDies has the standby's copy come back only after the primary's death.
func servesAloneAndDies(t *testing.T, c *rig.Cluster, primary, standby *rig.Node) {
	t.Helper()
	mend := servesAlone(t, c, primary, standby)
	primary.Kill()
	standby.Await("the primary is offline", rig.Offline(primary))
	mend()
	standby.MustSmd("service", "manage", "db")
	startsAndIsNotPromoted(c, standby)
}

func TestAnUnmanagedPrimaryWhoseProbeFailsKeepsNoCopyCurrent(t *testing.T) {
	t.Parallel()
	for name, restart := range map[string]bool{"same daemon": false, "new daemon": true} {
		t.Run(name, func(t *testing.T) {
			c, primary, standby := startTroubled(t, rig.Options{Config: agentCopies})
			primary.MustSmd("service", "unmanage", "db")
			c.WriteFile("blind@"+primary.Name, "")
			c.AwaitFile("a monitor has failed", "blinded")
			if restart {
				primary.RestartDaemon()
			}
			servesAloneAndDies(t, c, primary, standby)
		})
	}
}

// The primary's agent waits for the standby when it hears of its stop, and no probe runs meanwhile.
func TestAPrimaryThatIsSlowToTakeANotificationKeepsNoCopyCurrent(t *testing.T) {
	t.Parallel()
	c := rig.New(t, rig.Options{Config: agentCopies})
	c.WriteAgent("Copy", strings.NewReplacer(
		"<parameters/>", `<parameters/><actions><action name="notify" timeout="90s"/></actions>`,
		"esac", `notify) [ $OCF_RESKEY_CRM_meta_notify_type-$OCF_RESKEY_CRM_meta_notify_operation != post-stop ] || sleep 80 ;;
esac`).Replace(troubledAgent))
	c.Boot()
	c.Nodes[0].Await("all is well", rig.AllIsWell)
	servesAloneAndDies(t, c, c.Nodes[0], c.Nodes[1])
}

func TestAPausedPrimaryWhoseProbeFailsKeepsNoCopyCurrent(t *testing.T) {
	c, primary, standby := startTroubled(t, rig.Options{Config: agentCopies})
	primary.MustSmd("pause")
	c.WriteFile("blind@"+primary.Name, "")
	c.AwaitFile("a monitor has failed", "blinded")
	mend := servesAlone(t, c, primary, standby)
	c.WriteFile("down@"+primary.Name, "")
	primary.MustSmd("resume")
	c.Eventually("the primary has stopped", func() bool { return !c.RunsOn("web", primary) })
	primary.Kill()
	standby.Await("the primary is offline", rig.Offline(primary))
	mend()
	startsAndIsNotPromoted(c, standby)
}

func TestAPrimaryThatCannotBeStoppedStillFindsThatACopyLags(t *testing.T) {
	t.Parallel()
	for _, fault := range []string{"stuck", "deaf", "slow"} {
		t.Run(fault, func(t *testing.T) {
			c, primary, standby := startTroubled(t, rig.Options{Config: strings.Replace(positionedAgentCopies, "replica: {", "replica: {interval: 1s, max_lag: 3s, ", 1)})
			c.WriteFile(fault+"@"+primary.Name, "")
			rig.WantText(t, "the swact", primary.Smd("swact").String(), "stays active")
			c.WriteFile("position@"+primary.Name, "500")
			rig.Poll(rig.Patience, func() bool { return copyIs(standby, false)(primary.Status()) })
			primary.Kill()
			confirmDown(c, standby, primary)
			decidesAgainst(c, standby)
		})
	}
}

// decidesAgainst waits for the outcome of a failover, which must not be the promotion of the node's copy.
func decidesAgainst(c *rig.Cluster, n *rig.Node) {
	promoted := func() bool { return slices.Contains(promotions(c), n.Name) }
	n.Await("the failover is decided", func(s rig.Status) bool { return rig.Raised("no-current-copy")(s) || promoted() })
	c.Throughout(lease/2, "the stale copy is not promoted", func() bool { return !promoted() })
}

func TestAPrimaryWhoseAgentCannotReachTheStoreStillFindsACopyStale(t *testing.T) {
	c, primary, standby := startTroubled(t, rig.Options{Config: agentCopies})
	c.WriteFile("mute@"+primary.Name, "")
	c.AwaitFile("a monitor has called in vain", "muted")
	servesAloneAndDies(t, c, primary, standby)
}

func TestAPrimaryWhoseAgentMeetsAFullEtcdServesNoLongerThanItsStandbyKeepsUp(t *testing.T) {
	c, primary, _ := startTroubled(t, rig.Options{Config: positionedAgentCopies, Etcd: true, Nodes: rig.TwoControllers})
	c.FillEtcd()
	c.WriteFile("note@"+primary.Name, "")
	c.AwaitFile("a monitor has called in vain", "noted")
	c.WriteFile("position@"+primary.Name, "500")
	c.Eventually("the primary takes no more writes", func() bool { return !c.RunsOn("web", primary) })
}

func TestAnUnmanagedCopyThatDiedWhileItsDaemonRestartedBecomesStale(t *testing.T) {
	c, primary, standby := startTroubled(t, rig.Options{Config: agentCopies})
	primary.MustSmd("service", "unmanage", "db")
	standby.Await("it is unmanaged", func(s rig.Status) bool { return s.Service("db", standby).Unmanaged })
	standby.StopDaemon(syscall.SIGTERM)
	c.WriteFile("down@"+standby.Name, "")
	standby.Boot()
	servesAloneAndDies(t, c, primary, standby)
}

// Its position shows that it keeps up, but no choice would take its old score.
func TestAllIsNotWellWhileAStandbysAgentCannotReachTheStore(t *testing.T) {
	c, primary, standby := startTroubled(t, rig.Options{Config: positionedAgentCopies})
	mute := c.WriteFile("mute@"+standby.Name, "")
	primary.Await("all is not well", func(s rig.Status) bool { return strings.Contains(s.Summary, "could not reach the store") })
	rig.Must(t, os.Remove(mute))
	primary.Await("all is well", rig.AllIsWell)
}

// With etcd and two controllers, no daemon is left to record that the standby has gone.
func TestACopyThatWasOffWhileThePrimarysDaemonWasAwayIsNotPromoted(t *testing.T) {
	c, primary, standby := startTroubled(t, rig.Options{Config: agentCopies, Etcd: true, Nodes: rig.TwoControllers})
	primary.StopDaemon(syscall.SIGTERM)
	standby.Kill()
	awaitEndOfRestart(c, primary)
	standby.Boot()
	decidesAgainst(c, standby)
}

func TestACopyThatWasOnlineWhileThePrimarysDaemonWasAwayIsPromoted(t *testing.T) {
	blocked := strings.Replace(agentCopies, "assume_stopped_after: 1s", "assume_stopped_after: 10m", 1)
	c, primary, standby := startTroubled(t, rig.Options{Config: blocked, Etcd: true, Nodes: rig.TwoControllers})
	primary.StopDaemon(syscall.SIGTERM)
	primary.Kill()
	awaitEndOfRestart(c, primary)
	c.Eventually("the standby has seen the restart end", func() bool {
		return !strings.Contains(c.Etcdctl("get", "--prefix", ""), "AwayAfter")
	})
	standby.RestartDaemon()
	confirmDown(c, standby, primary)
	c.AwaitRunning("web", standby)
}

// awaitEndOfRestart waits until etcd has ended the long lease of a daemon that has not come back.
func awaitEndOfRestart(c *rig.Cluster, n *rig.Node) {
	ended := func() bool {
		return !strings.Contains(c.Etcdctl("get", "--prefix", "--keys-only", ""), "session/"+n.Name)
	}
	rig.Poll(30*time.Second, ended)
	c.Eventually("the lease of the restart has ended", ended)
}
