//go:build chaos

package agents

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"smd/internal/testenv"
	"smd/test/rig"
)

// tool runs one of the stand-in tools on a node, as the agent of the service db would.
func tool(n *rig.Node, name string, args ...string) rig.Result {
	env := []string{"SMD_NODE=" + n.Name, "SMD_SERVICE=db", "OCF_RESOURCE_INSTANCE=db", n.Socket + ".agents/bin/" + name}
	return n.Run("env", append(env, args...)...)
}

// score is what one node reads as the promotion score of another.
func score(asked, of *rig.Node) string {
	return strings.TrimSpace(tool(asked, "crm_master", "-G", "-q", "-N", of.Name).Stdout)
}

// withAgent makes a cluster whose service db has an agent with the given arms of a case. A monitor
// goes on to report the role that the other actions have left. keys are further ones of the service.
func withAgent(t *testing.T, keys, arms string) *rig.Cluster {
	c := rig.New(t, rig.Options{Fences: true, Config: `groups: [{name: main, services: [{name: db, ` + keys + `}]}]`})
	c.WriteAgent("db", `#!/bin/sh
role=${SMD_SOCKET%/*}/role
case $1 in
`+arms+`
esac
case $1 in
start | demote) echo 0 >$role ;;
promote) echo 8 >$role ;;
stop) rm -f $role ;;
monitor) exit $(cat $role 2>/dev/null || echo 7) ;;
esac
`)
	showOutputOnFailure(t, c, "db")
	return c
}

const promotable = `ocf: {agent: "test:db", promotable: true, monitor: {interval: 300ms}}`

func awaitFile(c *rig.Cluster, name, want string) {
	c.Eventually(fmt.Sprintf("%s holds %q", name, want), func() bool {
		return strings.TrimSpace(c.Written(name)) == want
	})
}

func TestToolsServeAnotherUserAndOutliveTheBinary(t *testing.T) {
	t.Parallel()
	c := withAgent(t, promotable, `monitor)
	crm_attribute -l forever -n note -v "$(cat $DIR/note)"
	echo $(setpriv --reuid nobody crm_node -n) $OCF_RESKEY_CRM_meta_clone_max >$DIR/$SMD_NODE.said ;;`)
	c.WriteFile("note", "first")
	n := c.Nodes[0]
	n.Binary = c.Path("installed")
	n.MustRun("cp", rig.Binary(t), n.Binary)
	c.Boot()
	c.AwaitHealthy()
	awaitFile(c, n.Name+".said", n.Name+" 2")
	noted := func(want string) {
		c.WriteFile("note", want)
		c.Eventually("another node reads "+want, func() bool {
			return tool(c.Nodes[1], "crm_attribute", "-N", n.Name, "-n", "note", "-q").Stdout == want+"\n"
		})
	}
	n.MustRun("rm", n.Binary)
	noted("removed")

	n.Binary = ""
	n.RestartDaemon()
	noted("upgraded")
	c.WriteFile(n.Name+".said", "")
	awaitFile(c, n.Name+".said", n.Name+" 2")
}

// startScored runs copies whose agent fails to withdraw its score while the file NODE.bad exists.
func startScored(t *testing.T) *rig.Cluster {
	t.Parallel()
	c := withAgent(t, promotable, `monitor)
	if [ -e $DIR/$SMD_NODE.bad ]; then
		echo >>$DIR/measured
		SMD_SOCKET=$DIR/nowhere crm_master -D
	else
		crm_master -v 5
	fi ;;`)
	c.Boot()
	c.AwaitHealthy()
	return c
}

// A monitor that could not store a score has not measured the copy.
func TestAScoreThatCouldNotBeStoredIsNoMeasurement(t *testing.T) {
	c := startScored(t)
	active, standby := c.Active(), c.Standby()
	c.WriteFile(standby.Name+".bad", "")
	active.Kill()
	c.Eventually("the active is fenced", func() bool { return len(c.Fences()) > 0 })
	c.AwaitFile("a monitor has tried to store a score", "measured")
	c.Throughout(2*time.Second, "the copy is not promoted on its old score", func() bool {
		return standby.Status().Service("db", standby).State != "enabled-active"
	})
	if err := os.Remove(c.Path(standby.Name + ".bad")); err != nil {
		t.Fatal(err)
	}
	standby.Await("it is promoted", func(s rig.Status) bool { return s.Service("db", standby).State == "enabled-active" })
}

// The primary serves on meanwhile, and the store goes on showing the old score.
func TestACopyWhoseScoreCannotBeStoredGoesStale(t *testing.T) {
	c := startScored(t)
	active, standby := c.Active(), c.Standby()
	bad := c.WriteFile(standby.Name+".bad", "")
	c.Eventually("the copy is stale", func() bool { return strings.Contains(active.MustSmd("replica", "list"), "could not store its score") })
	rig.Must(t, os.Remove(bad))
	c.AwaitHealthy()
}

// A standby may wait in its post-promote for a primary that has died since, as redis does.
func TestANotificationAboutADeadPrimaryHoldsUpNoFailover(t *testing.T) {
	t.Parallel()
	c := withAgent(t, promotable, `meta-data) echo '<resource-agent name="db"><actions><action name="notify" timeout="90s"/></actions></resource-agent>' ;;
notify)
	if [ -e $DIR/hang ] && [ $OCF_RESKEY_CRM_meta_notify_type-$OCF_RESKEY_CRM_meta_notify_operation = post-promote ] &&
		[ $OCF_RESKEY_CRM_meta_notify_promote_uname != $SMD_NODE ]; then
		echo waiting >$DIR/hang
		sleep 90
	fi ;;`)
	c.Boot()
	c.AwaitHealthy()
	first, second := c.Active(), c.Standby()
	c.WriteFile("hang", "")
	first.MustSmd("swact")
	awaitFile(c, "hang", "waiting")
	second.Kill()
	first.Await("it is promoted again", func(s rig.Status) bool { return s.Service("db", first).State == "enabled-active" })
}

// Stateful gives its score only when it starts or changes its role, which the release could not store.
func TestStatefulKeepsWorkingThroughAnUpgrade(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "/usr/lib/ocf/resource.d/heartbeat/Stateful")
	c := rig.New(t, rig.Options{Config: `
domains: [{name: controller, assume_stopped_after: 20s}]
groups: [{name: main, services: [{name: db, ocf: {agent: "heartbeat:Stateful", promotable: true, params: {state: "$DIR/${node.name}.role"}}}]}]`})
	showOutputOnFailure(t, c, "db")
	for _, n := range c.Nodes {
		n.Binary = rig.ReleasedBinary(t)
	}
	c.Boot()
	c.AwaitHealthy()
	swact := func() {
		from, to := c.Active(), c.Standby()
		from.MustSmd("swact")
		awaitFile(c, to.Name+".role", "master")
		awaitFile(c, from.Name+".role", "slave")
		c.AwaitHealthy()
	}
	upgrade := func(n *rig.Node) {
		n.StopDaemon(syscall.SIGTERM)
		n.Binary = ""
		n.Boot()
		c.AwaitHealthy()
	}
	upgrade(c.Active())
	swact()
	swact()
	upgrade(c.Node("witness"))
	upgrade(c.Standby())
	c.Eventually("the copies are tracked", func() bool { return strings.Contains(c.Active().MustSmd("events"), "it is in step") })
	swact()
	swact()
	if score(c.Active(), c.Active()) != "10" {
		t.Error("the upgraded cluster stores no score")
	}
}

func TestValidateAndApplyJudgeStockAgents(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "/usr/lib/ocf/resource.d/heartbeat/nginx")
	c := rig.Start(t, rig.Options{Nodes: []string{"one"}, Config: rig.WebConfig})
	n := c.Nodes[0]
	with := func(ocf string) string {
		return c.WriteFile("next.yaml", c.Header(n)+rig.WebConfig+"      - {name: added, ocf: {"+ocf+"}}\n")
	}
	galera := with(`agent: "heartbeat:galera", promotable: true`)
	for _, r := range []rig.Result{n.Smd("validate", galera), n.Smd("config", "apply", "--force", galera)} {
		if r.Code == 0 || !strings.Contains(r.String(), "every node promoted") {
			t.Errorf("galera was not refused with its reason: %s", r)
		}
	}
	for param, refused := range map[string]bool{"client": false, "clinet": true} {
		if r := n.Smd("config", "diff", with(`agent: "heartbeat:nginx", params: {`+param+`: curl}`)); strings.Contains(r.String(), "refused") != refused || (r.Code != 0) != refused {
			t.Errorf("nginx with the parameter %s: %s", param, r)
		}
	}
}

// pgsqlms skips its comparison of the copies if it is told that the primary is only being recovered.
func TestACopyWhosePromotionFailedIsNotTakenForTheLastPrimary(t *testing.T) {
	t.Parallel()
	c := withAgent(t, promotable, `promote)
	if [ $SMD_NODE = controller-1 ]; then
		echo "[$OCF_RESKEY_CRM_meta_notify_master_uname]" >>$DIR/masters
		[ $(wc -l <$DIR/masters) -gt 1 ] || exit 1
	fi ;;`)
	c.Boot()
	c.AwaitHealthy()
	c.Active().Kill()
	awaitFile(c, "masters", "[ ]\n[ ]")
}

func TestAnAllActiveAgentIsToldTheNumberOfControllers(t *testing.T) {
	t.Parallel()
	c := rig.New(t, rig.Options{
		Nodes:  []string{"a", "b", "c", "witness"},
		Config: `groups: [{name: all, mode: all-active, services: [{name: each, ocf: {agent: "test:each"}}]}]`,
	})
	c.WriteAgent("each", `#!/bin/sh
[ $1 != start ] || echo $OCF_RESKEY_CRM_meta_clone/$OCF_RESKEY_CRM_meta_clone_max >$DIR/$SMD_NODE.clone
[ $1 != monitor ] || [ -e $DIR/$SMD_NODE.clone ] || exit 7
`)
	c.Boot()
	awaitFile(c, "c.clone", "2/3")
}
