//go:build chaos

package strategy_test

import (
	"net"
	"strings"
	"syscall"
	"testing"

	"smd/internal/testenv"
	"smd/test/rig"
)

// The example plan runs as shipped, but for its two programs and a shorter wait for health.
func TestTheExamplePatchesTheStandbyFirstAndSwactsOnce(t *testing.T) {
	c := newCluster(t, nil)
	c.Boot()
	epoch := c.AwaitHealthy().Domains[0].Epoch
	text := rig.RepoText(t, "configs/strategies/patch-controllers.yaml")
	plan := strings.NewReplacer("/usr/local/sbin/site-patch", "$DIR/step", "reboot: true", "reboot: [$DIR/step, down]",
		"systemctl reboot", "true", "for: 30s", "for: 200ms").Replace(text)
	if strings.Contains(plan, "systemctl") || strings.Count(plan, "reboot: [") != strings.Count(plan, "reboot:") {
		t.Fatal("the example has changed, and would now reboot this machine")
	}
	witness := c.Nodes[2]
	c.Nodes[0].MustSmd("strategy", "create", c.WriteFile("plan.yaml", plan))
	c.Nodes[0].MustSmd("strategy", "apply", "--no-wait")
	// The witness is not rebooted, so a command there can follow to the end.
	apply := witness.SpawnSmd("strategy", "apply")

	for _, n := range []*rig.Node{c.Nodes[1], c.Nodes[0]} {
		c.awaitJournal("down reboot " + n.Name)
		if s := witness.Status(); s.Member(n).Admin != "locked" || c.RunsOn("web", n) {
			t.Fatalf("%s is rebooted while in service:\n%s", n, s)
		}
		n.Reboot()
	}
	if out := apply.MustSucceed(); !strings.Contains(out, "is applied (apply 100%)") {
		t.Error(out)
	}
	c.wantJournal("install install controller-1, down reboot controller-1, install install controller-0, down reboot controller-0")
	if s := c.AwaitHealthy(); s.Active() != "controller-1" || s.Domains[0].Epoch != epoch+1 || s.Member(c.Nodes[0]).Admin != "unlocked" {
		t.Errorf("the services should have moved once from epoch %d:\n%s", epoch, s)
	}

	c.Nodes[0].MustSmd("strategy", "abort", "--no-wait")
	rollBack := witness.SpawnSmd("strategy", "abort")
	for _, n := range c.Controllers() {
		c.awaitJournal("remove install " + n.Name)
		if s := witness.Status(); s.Member(n).Admin != "locked" {
			t.Fatalf("the patch is removed from %s while it is in service:\n%s", n, s)
		}
		n.Reboot()
	}
	rollBack.MustSucceed()
}

func TestASingleNodeCarriesOnAfterItsRebootAndNotBefore(t *testing.T) {
	c := newCluster(t, alone)
	c.Boot()
	c.AwaitHealthy()
	n := c.Nodes[0]
	c.create(n, "nodes: all,", `{name: lock, lock: true}`, `{name: reboot, reboot: [$DIR/step, do]}`,
		`{name: after, run: [$DIR/step, do]}`, `{name: unlock, unlock: true}`, `{name: healthy, healthy: true}`)
	n.MustSmd("strategy", "apply", "--no-wait")
	c.awaitJournal("do reboot")

	// A new daemon and guard in the same boot are no reboot.
	n.StopDaemon(syscall.SIGINT)
	n.Boot()
	c.AwaitHealthy()
	c.expect(n, "strategy show", 0, "controller-0 has not rebooted yet", "left)")

	n.Reboot()
	c.await(n, "applied")
	c.wantJournal("do reboot controller-0, do after controller-0")
}

func TestAStrategyReleasesItsOwnLocksAndNoOthers(t *testing.T) {
	c := start(t, []string{"controller-0", "controller-1", "controller-2", "controller-3", "witness"})
	n := c.Nodes[0]
	n.MustSmd("lock", "controller-1", "--reason", "a new disk")
	c.create(n, "nodes: [controller-1, controller-2],", `{name: lock, lock: true}`,
		`{name: patch, run: [$DIR/step, do, "test $SMD_NODE = controller-1"], undo: [$DIR/step, undo]}`, `{name: unlock, unlock: true}`)
	c.expect(n, "strategy apply", 1, "is aborted", "that lock stays")
	c.wantJournal("do patch controller-1, do patch controller-2, undo patch controller-2, undo patch controller-1")
	n.MustSmd("strategy", "delete")
	if s := n.Status(); s.Member(c.Nodes[1]).Admin != "locked" || s.Member(c.Nodes[2]).Admin != "unlocked" {
		t.Errorf("only the operator's lock should be left:\n%s", s)
	}
}

func TestBadPlansAndAlarmsAreRefusedBeforeAnythingRuns(t *testing.T) {
	c := start(t, alone)
	n := c.Nodes[0]
	c.expect(n, "strategy show", 1, "there is no strategy")
	bad := c.WriteFile("bad.yaml", "name: bad\nstages:\n- name: a\n  steps:\n  - {name: b, run: [$DIR/step, do]}\n  - {name: c, node: nowhere, run: [x], timeout: 5}\n")
	c.expect(n, "strategy create "+bad, 1, `bad.yaml:6: there is no node "nowhere"`, "bad.yaml:6: timeout must be a duration")

	strict := c.WriteFile("plan.yaml", "{name: test, alarms: strict, stages: [{name: a, steps: [{name: b, run: [$DIR/step, do]}]}]}")
	n.MustSmd("strategy", "create", strict)
	c.expect(n, "strategy create "+strict, 1, "one strategy at a time")
	n.MustSmd("pause")
	c.expect(n, "strategy apply", 1, "cannot apply under a major alarm")
	c.expect(n, "strategy retry", 1, "is ready-to-apply")
	c.wantJournal("")
	c.expect(n, "strategy apply --force", 0, "is applied")
	c.expect(n, "status", 0, "strategy test is applied")
}

func TestAnEtcdSnapshotCanBeRestored(t *testing.T) {
	t.Parallel()
	etcd, etcdctl := testenv.Program(t, "etcd"), testenv.Program(t, "etcdctl")
	c := cluster{rig.Start(t, rig.Options{Config: rig.WebConfig, Nodes: alone}), t}
	n := c.Nodes[0]
	url := "http://" + net.JoinHostPort(n.IP, "2379")
	n.Spawn(etcd, "--data-dir", c.Path("etcd"), "--listen-client-urls", url, "--advertise-client-urls", url, "--listen-peer-urls", "http://127.0.0.1:2380")
	c.Eventually("etcd takes a key", func() bool { return n.Run(etcdctl, "--endpoints", url, "put", "kept", "before-the-upgrade").Code == 0 })

	c.create(n, "", `{name: save, etcd_snapshot: {endpoint: "`+url+`", path: "$DIR/${node.name}.db"}}`,
		`{name: absent, etcd_snapshot: {endpoint: "http://127.0.0.1:1", path: "$DIR/${node.name}.db"}, timeout: 300ms}`)
	c.expect(n, "strategy apply", 1, "saved ", "main/absent on controller-0 failed")
	n.MustRun(etcdctl, "snapshot", "restore", c.Path("controller-0.db"), "--data-dir", c.Path("restored"))
	n.MustRun("grep", "-q", "before-the-upgrade", c.Path("restored/member/snap/db"))
}
