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
	"smd/test/rig/record"
)

func neverPromoted(c *rig.Cluster, n *rig.Node) {
	c.Throughout(6*time.Second, "the stale copy is not promoted", func() bool { return !slices.Contains(promotions(c), n.Name) })
}

func TestAStaleCopyThatIsAheadLosesToACurrentOne(t *testing.T) {
	c := startCopies(t, rig.ThreeControllers)
	first, current, diverged := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	diverged.Kill()
	first.Await("the copy is stale", copyIs(diverged, false))
	c.WriteFile("position@"+current.Name, "500")
	c.WriteFile("position@"+first.Name, "500")
	c.WriteFile("position@"+diverged.Name, "900")
	diverged.Boot()
	c.Throughout(5*time.Second, "the copy that is ahead stays stale", func() bool { return copyIs(diverged, false)(first.Status()) })
	first.Kill()
	c.AwaitRunning("web", current)
}

func TestARenameKeepsAStaleCopyStale(t *testing.T) {
	c := startCopies(t, nil)
	first, second := c.Nodes[0], c.Nodes[1]
	c.WriteFile("position@"+second.Name, "900")
	first.MustSmd("replica", "mark-stale", "db", "--node", second.Name, "--reason", "it has diverged")
	applyBody(c, first, strings.NewReplacer("name: db", "name: pg", "[db]", "[pg]").Replace(copiesConfig))
	neverPromoted(c, second)
}

func TestAPairsFencedStandbyIsNotPromotedWithoutAWord(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: copiesConfig, Nodes: rig.TwoControllers, Fences: true})
	first, second := c.Nodes[0], c.Nodes[1]
	first.Await("all is well", rig.AllIsWell)
	second.Kill()
	first.Await("the standby's copy is stale", copyIs(second, false))
	c.WriteFile("position@"+first.Name, "500")
	first.Kill()
	second.Boot()
	c.Throughout(3*time.Second, "nothing is promoted", func() bool { return len(promotions(c)) == 1 })
	second.MustSmd("node", "confirm-down", first.Name)
	neverPromoted(c, second)
	second.MustSmd("swact", "--to", second.Name, "--accept-data-loss")
	c.AwaitRunning("web", second)
}

func TestAnActiveWhosePositionFailsGivesWay(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: copiesConfig + "        start_timeout: 2s\n"})
	first, second := c.Nodes[0], c.Nodes[1]
	first.Await("all is well", rig.AllIsWell)
	c.WriteFile("position@"+first.Name, "error")
	first.MustSmd("service", "restart", "db", "--no-wait")
	c.AwaitRunning("web", second)
}

func TestTheReplicaBlockComesAndGoesAndTheServiceMoves(t *testing.T) {
	t.Parallel()
	_, db, _ := strings.Cut(copiesConfig, "needs: [db]\n")
	plain, _, _ := strings.Cut(db, "        replica:")
	body := func(a, b string) string {
		return "domains: [{name: a}, {name: b}]\ngroups:\n" +
			"  - name: ga\n    domain: a\n    services:\n      - {name: one, exec: {command: [$STANDIN]}}\n" + a +
			"  - name: gb\n    domain: b\n    services:\n      - {name: two, exec: {command: [$STANDIN, -listen, ':8081']}}\n" + b
	}
	c := rig.Start(t, rig.Options{Config: body(plain, "")})
	first, second := c.Nodes[0], c.Nodes[1]
	apply := func(text string) rig.Result {
		return first.Smd("config", "apply", c.WriteFile("next.yaml", c.Header(c.Nodes...)+text))
	}
	c.AwaitHealthy()
	first.MustSmd("swact", "--domain", "b")
	for _, text := range []string{body(db, ""), body("", ""), body(plain, ""), body(db, ""), body("", "")} {
		if r := apply(text); r.Code != 0 {
			t.Fatal(r)
		}
		c.AwaitHealthy()
	}
	// The standby stopped first, so the new domain goes to the last primary.
	applyBody(c, first, body("", db))
	c.AwaitRunning("two", first)
	second.Await("its copy has followed again", copyIs(second, true))
	c.Eventually("the domain moves again", func() bool { return first.Smd("swact", "--domain", "b").Code == 0 })
	if r := apply(body(db, "")); r.Code == 0 {
		t.Error("a move in one change was accepted")
	}
	if got, want := promotions(c), []string{first.Name, first.Name, first.Name, second.Name}; !slices.Equal(got, want) {
		t.Errorf("promoted %v, want %v", got, want)
	}
}

func TestAfterEtcdWentBackNoStaleCopyIsPromoted(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: copiesConfig, Etcd: true})
	first, second := c.Nodes[0], c.Nodes[1]
	first.Await("all is well", rig.AllIsWell)
	snapshot := c.SaveEtcd()
	first.MustSmd("replica", "mark-stale", "db", "--node", second.Name)
	c.WriteFile("position@"+first.Name, "500")
	second.Await("its copy is stale", copyIs(second, false))
	first.Kill()
	second.Await("the domain stays down", rig.Raised("no-current-copy"))
	c.RestoreEtcd(snapshot)
	second.Await("it sees that etcd went back", rig.Raised("store-went-back"))
	second.Await("the primary is offline", rig.Offline(first))
	second.MustSmd("node", "confirm-down", first.Name)
	neverPromoted(c, second)
}

// slowPromotion notes a promotion half way through its command. The copy is a primary from then until its process ends.
var slowPromotion = strings.Replace(copiesConfig, "sleep 0.2; echo $SMD_NODE >>$DIR/promoted",
	"touch $DIR/before@$SMD_NODE; sleep 1; echo $SMD_NODE >>$DIR/promoted; touch $DIR/after@$SMD_NODE; sleep 1", 1)

func TestADaemonThatIsKilledInAPromotionLeavesNoSecondPrimary(t *testing.T) {
	t.Parallel()
	for _, stage := range []string{"before", "after"} {
		t.Run(stage, func(t *testing.T) {
			t.Parallel()
			c := rig.Start(t, rig.Options{Config: slowPromotion})
			first, second := c.Nodes[0], c.Nodes[1]
			first.Await("all is well", rig.AllIsWell)
			first.MustSmd("swact", "--no-wait")
			c.AwaitFile("the stage is reached", stage+"@"+second.Name)
			running := c.Running("db")
			promoted := running[slices.IndexFunc(running, func(r record.Run) bool { return r.Node == second.Name })].PID
			second.StopDaemon(syscall.SIGKILL)
			second.Isolate()
			second.Boot()
			c.Eventually("the first is promoted again", func() bool {
				all := promotions(c)
				return len(all) > 1 && all[len(all)-1] == first.Name
			})
			if slices.ContainsFunc(c.Running("db"), func(r record.Run) bool { return r.PID == promoted }) {
				t.Errorf("the promoted copy on %s still runs: %v", second, promotions(c))
			}
		})
	}
}

func TestAnUnmanagedStandbyThatIsDownBecomesStale(t *testing.T) {
	t.Parallel()
	config := rig.WebConfig + `      - {name: db, ocf: {agent: "heartbeat:Stateful", promotable: true, params: {state: "$DIR/state@${node.id}"}, monitor: {interval: 1s}}}
`
	c := rig.New(t, rig.Options{Config: config + assuming("10m"), NodeKeys: withID})
	for _, n := range c.Nodes {
		n.Env = append(n.Env, "HA_RSCTMP="+n.Dir, "HA_LOGFACILITY=none")
	}
	c.Boot()
	c.AwaitHealthy()
	active, standby := c.Active(), c.Standby()
	active.MustSmd("service", "unmanage", "db")
	standby.Await("it is unmanaged", func(s rig.Status) bool { return s.Service("db", standby).Unmanaged })
	if err := os.Remove(c.Path("state@" + standby.Name)); err != nil {
		t.Fatal(err)
	}
	active.Await("the copy is stale", copyIs(standby, false))
}

// The replica is synchronous, since otherwise its removal alone would make the standby's copy stale.
func TestACopyThatNeverRanThePlainServiceIsNotPromoted(t *testing.T) {
	t.Parallel()
	c := rig.New(t, rig.Options{Config: copiesConfig + "          synchronous: true\n"})
	first, second := c.Nodes[0], c.Nodes[1]
	c.Boot()
	c.AwaitRunning("web", first)
	c.Eventually("the copy follows, and is marked current", func() bool { return first.Smd("replica", "mark-current", "db", "--node", second.Name).Code == 0 })
	first.Await("all is well", rig.AllIsWell)
	for _, body := range []string{noDB, plainDB} {
		first.MustSmd("config", "apply", c.WriteFile("next.yaml", c.Header(c.Nodes...)+body))
	}
	c.AwaitRunning("db", first)
	c.WriteFile("position@"+first.Name, "500")
	first.MustSmd("service", "stop", "db")
	first.Smd("swact") // it reports that web cannot start
	second.Await("it is active", func(s rig.Status) bool { return s.Active() == second.Name })
	second.MustSmd("config", "apply", c.ConfigFile)
	second.MustSmd("service", "start", "db", "--no-wait")
	neverPromoted(c, second)
}

func TestACopyThatWasDownWhileThePrimarysDaemonWasAwayIsNotPromoted(t *testing.T) {
	c := startCopies(t, nil)
	first, second := c.Nodes[0], c.Nodes[1]
	first.StopDaemon(syscall.SIGTERM)
	second.MustSmd("service", "stop", "db", "--node", second.Name)
	c.Eventually("the standby's copy is down", func() bool { return !c.RunsOn("db", second) })
	c.WriteFile("position@"+first.Name, "500")
	c.Throughout(3*longEnough, "the primary serves alone for longer than max_lag", func() bool { return c.RunsOn("web", first) })
	first.Kill()
	second.MustSmd("service", "start", "db", "--node", second.Name)
	second.Await("the failover is decided", func(s rig.Status) bool { return rig.Raised("no-current-copy")(s) || s.Active() == second.Name })
	c.Throughout(2*time.Second, "the stale copy is not promoted", func() bool { return len(promotions(c)) == 1 })
}

func heldBack(why string) func(rig.Status) bool {
	return func(s rig.Status) bool { return strings.Contains(s.String(), why) }
}

func TestAStopAndAStartPassOverNoSilentCopy(t *testing.T) {
	c := startCopies(t, []string{"controller-0", "controller-1", "controller-2", "witness-0", "witness-1"})
	first, lagging, newest := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	c.WriteFile("position@"+first.Name, "500")
	c.WriteFile("position@"+newest.Name, "500")
	newest.Kill()
	first.Kill()
	lagging.Await("the domain stays down", heldBack("may have newer data"))
	for range 2 {
		lagging.MustSmd("service", "stop", "db")
		lagging.Await("it holds the domain", func(s rig.Status) bool { return s.Active() == lagging.Name })
		lagging.MustSmd("service", "start", "db", "--no-wait")
		neverPromoted(c, lagging)
	}
}

func TestAPrimaryThatCameBackWithLessDataStaysBehindWhenTheStandbyGoes(t *testing.T) {
	c := startCopies(t, nil)
	first, second := c.Nodes[0], c.Nodes[1]
	c.WriteFile("position@"+first.Name, "100")
	c.WriteFile("position@"+second.Name, "500")
	first.MustSmd("pause")
	first.MustSmd("service", "restart", "db", "--node", first.Name, "--no-wait")
	first.Await("its copy is held back", heldBack("came back with less data"))
	second.Kill()
	c.Throughout(8*time.Second, "the stale copy is not promoted", func() bool { return !slices.Contains(promotions(c)[1:], first.Name) })
}

// otherCopies is a second promotable service, to append to a config.
const otherCopies = `      - name: other
        exec: {command: [$STANDIN, -everywhere, -listen, ":8081"]}
        replica:
          promote: [/bin/sh, -c, "echo $SMD_NODE >>$DIR/other-promoted"]
          follow: [/bin/true]
`

func TestALossThatWasAcceptedCoversNoServiceThatComesLater(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: blindCopies + otherCopies})
	first, second := c.Nodes[0], c.Nodes[1]
	first.Await("all is well", rig.AllIsWell)
	second.Kill()
	first.Await("the standby's copy is stale", copyIs(second, false))
	applyEach(c, first, blindCopies)
	c.Eventually("the other service has gone", func() bool { return len(c.Running("other")) == 0 })
	first.Kill()
	second.Boot()
	second.Await("the domain stays down", rig.Raised("no-current-copy"))
	second.MustSmd("swact", "--to", second.Name, "--accept-data-loss")
	first.Boot()
	second.Await("the old primary follows", copyIs(first, true))
	applyEach(c, second, blindCopies+otherCopies)
	c.Throughout(6*time.Second, "the stale copy is not promoted", func() bool { return !strings.Contains(c.Written("other-promoted"), second.Name) })
}

func TestARenameKeepsAStaleCopyStaleThoughAnotherServiceTakesTheName(t *testing.T) {
	c := startCopies(t, nil)
	first, second := c.Nodes[0], c.Nodes[1]
	c.WriteFile("position@"+second.Name, "900")
	first.MustSmd("replica", "mark-stale", "db", "--node", second.Name, "--reason", "it has diverged")
	renamed := strings.NewReplacer("name: db", "name: old-db", "[db]", "[old-db]").Replace(copiesConfig)
	applyBody(c, first, renamed+"  - {name: more, mode: all-active, services: [{name: db, exec: {command: [$STANDIN, -everywhere, -listen, ':8081']}}]}\n")
	neverPromoted(c, second)
}

func TestAPrimaryThatCannotBeStoppedLeavesNoAbsentCopyCurrent(t *testing.T) {
	t.Parallel()
	c := rig.New(t, rig.Options{Config: agentCopies})
	c.WriteAgent("Copy", strings.Replace(copyAgent, "case $1 in", "[ -e $DIR/$1-fails@$SMD_NODE ] && exit 1\ncase $1 in", 1))
	c.Boot()
	first, second := c.Nodes[0], c.Nodes[1]
	first.Await("all is well", rig.AllIsWell)
	c.WriteFile("demote-fails@"+first.Name, "")
	c.WriteFile("stop-fails@"+first.Name, "")
	rig.WantText(t, "the swact", first.Smd("swact").String(), "stays active")
	c.WriteFile("monitor-fails@"+first.Name, "") // or the primary's node would go on watching the standby
	c.Eventually("clients reach the primary again", func() bool { return len(first.Floating()) == 1 })
	second.Kill()
	first.Await("the standby is offline", rig.Offline(second))
	c.Throughout(longEnough, "the primary serves alone", func() bool { return len(first.Floating()) == 1 })
	first.Kill()
	second.Boot()
	confirmDown(c, second, first)
	neverPromoted(c, second)
}

func TestAPrimaryServesNoLongerThanItCanRecordAStaleCopy(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: copiesConfig, Etcd: true, Nodes: rig.TwoControllers})
	first, second := c.Nodes[0], c.Nodes[1]
	first.Await("all is well", rig.AllIsWell)
	c.FillEtcd()
	second.Kill()
	first.Await("the standby is offline", rig.Offline(second))
	c.Eventually("the primary takes no more writes", func() bool { return !c.RunsOn("web", first) })
	c.Throughout(longEnough, "nothing is promoted", func() bool { return len(promotions(c)) == 1 })
	c.Etcdctl("alarm", "disarm")
	c.AwaitRunning("web", first)
	first.Await("the standby's copy is stale", copyIs(second, false))
}

// The standby follows the change at once, while the primary serves on under the old config.
func TestACopyIsStaleIfItsServiceLeavesTheConfigBeforeThePrimaryStops(t *testing.T) {
	t.Parallel()
	renamed := strings.NewReplacer("name: db", "name: pg", "[db]", "[pg]").Replace(copiesConfig)
	for name, configs := range map[string][2]string{"renamed": {renamed, renamed}, "removed": {rig.WebConfig, copiesConfig}} {
		t.Run(name, func(t *testing.T) {
			c := startCopies(t, nil)
			first, second := c.Nodes[0], c.Nodes[1]
			first.StopDaemon(syscall.SIGTERM)
			applyEach(c, second, configs[0])
			c.Eventually("the standby's copy has stopped", func() bool { return !c.RunsOn("db", second) })
			c.WriteFile("position@"+first.Name, "500")
			c.Throughout(3*longEnough, "the primary serves alone for longer than max_lag", func() bool { return c.RunsOn("db", first) })
			first.Kill()
			second.Await("the primary's lease has ended", func(s rig.Status) bool { return s.Active() != first.Name })
			applyEach(c, second, configs[1])
			neverPromoted(c, second)
		})
	}
}

// startAgentCopies runs copies that have no position. A copy is down, and does not start, while the file down@NODE exists.
func startAgentCopies(t *testing.T, opts rig.Options) *rig.Cluster {
	t.Helper()
	t.Parallel()
	opts.Config = agentCopies
	c := rig.New(t, opts)
	c.WriteAgent("Copy", strings.Replace(copyAgent, "case $1 in", "[ -e $DIR/down@$SMD_NODE ] && rm -f \"$state\" && [ $1 = start ] && exit 1\ncase $1 in", 1))
	c.Boot()
	c.Nodes[0].Await("all is well", rig.AllIsWell)
	return c
}

func TestAPrimaryServesNoLongerThanAStandbyCanRecordThatItIsDown(t *testing.T) {
	c := startAgentCopies(t, rig.Options{Etcd: true, Nodes: rig.TwoControllers})
	first, second := c.Nodes[0], c.Nodes[1]
	c.FillEtcd()
	down := c.WriteFile("down@"+second.Name, "")
	if rig.Poll(rig.Patience, func() bool { return !c.RunsOn("web", first) }) {
		c.Etcdctl("alarm", "disarm")
		c.AwaitRunning("web", first)
		first.Await("the standby's copy is stale", copyIs(second, false))
	}
	first.Kill()
	second.Await("the primary is offline", func(s rig.Status) bool { return !s.Member(first).Online })
	rig.Must(t, os.Remove(down))
	c.Etcdctl("alarm", "disarm")
	startsAndIsNotPromoted(c, second)
}

func startsAndIsNotPromoted(c *rig.Cluster, n *rig.Node) {
	n.Smd("service", "restart", "db", "--node", n.Name, "--no-wait") // only to skip its backoff
	n.Await("the failover is decided", func(s rig.Status) bool {
		return rig.Raised("no-current-copy")(s) || len(promotions(c)) > 1 && s.Active() == n.Name
	})
	neverPromoted(c, n)
}

func TestACopyThatWasDownWhileItsOwnDaemonWasAwayIsNotPromoted(t *testing.T) {
	c := startAgentCopies(t, rig.Options{})
	first, second := c.Nodes[0], c.Nodes[1]
	second.StopDaemon(syscall.SIGTERM)
	down := c.WriteFile("down@"+second.Name, "")
	c.Throughout(15*time.Second, "the primary serves alone for longer than max_lag", func() bool { return c.RunsOn("web", first) })
	first.Kill()
	rig.Must(t, os.Remove(down))
	second.Boot()
	startsAndIsNotPromoted(c, second)
}

func TestARestoreOfEtcdRepeatsNoAcceptedLoss(t *testing.T) {
	t.Parallel()
	slow := strings.Replace(copiesConfig, "needs: [db]", "needs: [db]\n        stop_timeout: 1m", 1)
	c := rig.Start(t, rig.Options{Config: slow, Etcd: true, Nodes: rig.TwoControllers})
	first, second := c.Nodes[0], c.Nodes[1]
	first.Await("all is well", rig.AllIsWell)
	first.MustSmd("replica", "mark-stale", "db", "--node", second.Name)
	// The swact stays open until web can stop.
	web := c.AwaitRunning("web", first).PID
	rig.Must(t, syscall.Kill(web, syscall.SIGSTOP))
	first.MustSmd("swact", "--to", second.Name, "--accept-data-loss", "--no-wait")
	snapshot := c.SaveEtcd()
	rig.Must(t, syscall.Kill(web, syscall.SIGCONT))
	c.AwaitRunning("web", second)
	second.Await("the old primary follows", copyIs(first, true))
	c.Eventually("the domain moves back", func() bool { return first.Smd("swact", "--to", first.Name).Code == 0 })
	second.Kill()
	c.WriteFile("position@"+first.Name, "500")
	first.Await("the standby's copy is stale", copyIs(second, false))
	before := len(promotions(c))
	c.RestoreEtcd(snapshot)
	second.Boot()
	c.Eventually("the restore is noticed", func() bool { return strings.Contains(first.Smd("events").Stdout, "older state") })
	c.Throughout(etcdWait, "the stale copy is not promoted", func() bool { return !slices.Contains(promotions(c)[before:], second.Name) })
	first.MustSmd("swact", "--to", first.Name, "--accept-data-loss")
	c.AwaitRunning("web", first)
}

// The end of the standby's lease is a write too, so the store goes on showing it as online.
func TestAPrimaryServesNoLongerThanTheStoreCanShowThatAStandbyHasDied(t *testing.T) {
	c := startAgentCopies(t, rig.Options{Disks: true})
	first, second, witness := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	first.Await("the witness leads", func(s rig.Status) bool { return s.Leader == witness.Name })
	witness.HangDisk()
	second.Kill()
	if rig.Poll(rig.Patience, func() bool { return !c.RunsOn("web", first) }) {
		witness.MendDisk()
		c.AwaitRunning("web", first)
		first.Await("the standby's copy is stale", copyIs(second, false))
	}
	first.Kill()
	witness.MendDisk()
	witness.Await("the primary is offline", func(s rig.Status) bool { return !s.Quorum || !s.Member(first).Online })
	second.Boot()
	startsAndIsNotPromoted(c, second)
}

// Until that is stored, no standby is told to follow.
func TestAPrimaryServesNoLongerThanItCanRecordItsPromotion(t *testing.T) {
	t.Parallel()
	held := strings.Replace(copiesConfig, "sleep 0.2; echo $SMD_NODE", "touch $DIR/promoting; while [ -e $DIR/hold ]; do sleep 0.05; done; echo $SMD_NODE", 1)
	c := rig.Start(t, rig.Options{Config: held, Etcd: true, Nodes: rig.TwoControllers})
	first, second := c.Nodes[0], c.Nodes[1]
	first.Await("all is well", rig.AllIsWell)
	rig.Must(t, os.Remove(c.Path("promoting")))
	hold := c.WriteFile("hold", "")
	first.MustSmd("swact", "--no-wait")
	c.Eventually("the promotion has begun", func() bool { return rig.Exists(c.Path("promoting")) })
	c.FillEtcd()
	rig.Must(t, os.Remove(hold))
	c.AwaitRunning("web", second)
	c.WriteFile("position@"+second.Name, "500")
	if rig.Poll(5*longEnough, func() bool { return !c.RunsOn("web", second) }) {
		c.Etcdctl("alarm", "disarm")
		c.AwaitRunning("web", second)
		return
	}
	second.Kill()
	c.Etcdctl("alarm", "disarm")
	c.Throughout(etcdWait, "the stale copy is not promoted", func() bool { return len(promotions(c)) == 2 })
}
