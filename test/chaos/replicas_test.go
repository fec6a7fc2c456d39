//go:build chaos

package chaos

import (
	"slices"
	"strings"
	"testing"
	"time"

	"smd/internal/api"
	"smd/test/rig"
)

// copiesConfig is a replica whose position is a file that the test writes. Its commands note each call.
const copiesConfig = rig.WebConfig + `
        needs: [db]
      - name: db
        exec: {command: [$STANDIN, -everywhere]}
        replica:
          promote: [/bin/sh, -c, "sleep 0.2; echo $SMD_NODE >>$DIR/promoted"]
          follow: [/bin/sh, -c, "sleep 0.2; echo $SMD_PRIMARY $SMD_PRIMARY_HOST >$DIR/follows@$SMD_NODE"]
          position: [/bin/sh, -c, "if [ -e $DIR/busy ]; then date +%s; else cat $DIR/position@$SMD_NODE || echo 0; fi"]
          interval: 500ms
          max_lag: 3s
`

func startCopies(t *testing.T, nodes []string) *rig.Cluster {
	t.Helper()
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: copiesConfig, Nodes: nodes})
	c.Nodes[0].Await("all is well", rig.AllIsWell)
	return c
}

// promotions names the nodes on which the promote command has succeeded, in order.
func promotions(c *rig.Cluster) []string {
	return strings.Fields(c.Written("promoted"))
}

func copyIs(n *rig.Node, current bool) func(rig.Status) bool {
	return func(s rig.Status) bool {
		c := s.Service("db", n).Copy
		return c != nil && c.Current == current
	}
}

func TestTheNewestCopyIsPromotedAndTheOthersFollowIt(t *testing.T) {
	c := startCopies(t, rig.ThreeControllers)
	first, lagging, newest := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	// The last writes come too late for any routine look, so only a fresh one finds them.
	first.Kill()
	c.WriteFile("position@"+lagging.Name, "516\r\n")
	c.WriteFile("position@"+newest.Name, " 721\n")
	c.AwaitRunning("web", newest)
	c.Eventually("the other standby follows", func() bool {
		return c.Written("follows@"+lagging.Name) == newest.Name+" "+newest.IP+"\n"
	})
	newest.Await("the copy that does not catch up is stale", copyIs(lagging, false))
	rig.WantText(t, "the list", newest.MustSmd("replica", "list"), "721", "516", "stale", "more than 3s behind")
	rig.WantText(t, "the refusal", newest.Smd("swact", "--to", lagging.Name, "--force").String(), "is stale", "--accept-data-loss")
	c.WriteFile("position@"+lagging.Name, "721")
	newest.Await("it is current once it has caught up", copyIs(lagging, true))
	if got, want := promotions(c), []string{first.Name, newest.Name}; !slices.Equal(got, want) {
		t.Errorf("promoted %v, want %v", got, want)
	}
}

func TestACopyThatWasOffIsPromotedOnlyOnTheRecord(t *testing.T) {
	c := startCopies(t, nil)
	first, second := c.Nodes[0], c.Nodes[1]
	second.Kill()
	first.Await("the standby's copy is stale", copyIs(second, false))
	first.Kill()
	second.Boot()
	s := second.Await("the domain stays down", rig.Raised("no-current-copy"))
	rig.WantText(t, "the alarm", s.AlarmsOf("no-current-copy")[0].Reason, first.Name, "--accept-data-loss")
	rig.WantText(t, "the status", second.MustSmd("status"), "enabled-standby, stale")
	for _, args := range [][]string{{"swact", "--to", second.Name, "--force"}, {"replica", "mark-current", "db", "--node", second.Name}} {
		rig.WantText(t, "the refusal", second.Smd(args...).String(), "--accept-data-loss")
	}
	c.Throughout(longEnough, "nothing is promoted", func() bool { return len(promotions(c)) == 1 })

	second.MustSmd("swact", "--to", second.Name, "--accept-data-loss")
	c.AwaitRunning("web", second)
	if !slices.ContainsFunc(events(t, second), func(e api.Event) bool { return e.Kind == "data-loss-accepted" && strings.Contains(e.Reason, "root") }) {
		t.Error("the history does not say who accepted the loss")
	}
	first.Boot()
	second.Await("the old primary is a standby again", func(s rig.Status) bool { return s.Healthy && s.Active() == second.Name })
}

func TestANodeThatCannotAskTheClusterCallsNoCopyCurrent(t *testing.T) {
	c := startCopies(t, nil)
	standby := c.Nodes[1]
	standby.Isolate()
	standby.Await("it has no quorum", func(s rig.Status) bool { return !s.Quorum })
	rig.WantText(t, "the list", standby.Smd("replica", "list").Stdout, "was current")
	rig.WantText(t, "the JSON", standby.Smd("replica", "list", "-o", "json").Stdout, `"unconfirmed": true`)
}

func TestPositionsThatAlwaysChangeAreShownAndNeverStored(t *testing.T) {
	c := startCopies(t, nil)
	active, standby, witness := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	c.WriteFile("busy", "")
	position := func() uint64 { return *witness.Status().Service("db", standby).Copy.Position }
	c.Eventually("the witness hears of the position", func() bool { return position() > 0 })
	standby.RestartDaemon()
	active.RestartDaemon()
	active.Await("all is well", rig.AllIsWell)
	// The alarms of the restarts may take a moment to be recorded as cleared.
	revision, quietSince := int64(0), time.Now()
	c.Eventually("the store is quiet for some intervals", func() bool {
		if now := active.Status().Revision; now != revision {
			revision = now
			quietSince = time.Now()
		}
		return time.Since(quietSince) > longEnough
	})
	before := position()
	c.Eventually("the position moves on", func() bool { return position() > before })
	rig.WantText(t, "the status", witness.MustSmd("status"), "copies of db: controller-0 is the primary; controller-1 is current, ")
	rig.WantText(t, "the explanation", witness.MustSmd("why", "db"), "POSITION")
	if got := len(c.Runs("db")); got != 2 || len(promotions(c)) != 1 {
		t.Errorf("the restarts of the daemons led to %d runs of db, and the promotions %v", got, promotions(c))
	}
}

func TestALagIsNoticedThoughThePrimarysNodeCannotBeReached(t *testing.T) {
	c := startCopies(t, nil)
	active, standby := c.Nodes[0], c.Nodes[1]
	c.Eventually("the witness leads", func() bool { return active.Status().Leader == c.Nodes[2].Name })
	standby.CutFrom(active)
	c.WriteFile("position@"+active.Name, "5")
	active.Await("the copy is stale", copyIs(standby, false))
	c.WriteFile("position@"+standby.Name, "5")
	active.Await("its position gets through by the store", copyIs(standby, true))
}

func TestAfterARecoveryNoCopyIsPromotedWithoutAWord(t *testing.T) {
	c := startCopies(t, nil)
	survivor := c.Nodes[1]
	c.PowerCut()
	survivor.PowerOn()
	notes := survivor.MustSmd(survivor.WithPaths("recover", "--confirm-down")...)
	rig.WantText(t, "the notes", notes, "The last primary of db that the data knows of is controller-0")
	survivor.Boot()
	survivor.Await("no-current-copy is raised", rig.Raised("no-current-copy"))
	survivor.MustSmd("swact", "--to", survivor.Name, "--accept-data-loss")
	c.AwaitRunning("web", survivor)
}
