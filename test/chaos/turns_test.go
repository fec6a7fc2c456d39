//go:build chaos

package chaos

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"smd/test/rig"
	"smd/test/rig/record"
)

// proxies runs one slow all-active service with more arguments.
func proxies(args string) string {
	return "groups:\n  - {name: proxies, mode: all-active, services: [{name: proxy, exec: {command: [$STANDIN, -everywhere" + args + "], notify: true}}]}\n"
}

func pidsOf(runs []record.Run) (pids []int) {
	for _, r := range runs {
		pids = append(pids, r.PID)
	}
	return slices.Sorted(slices.Values(pids))
}

// neverTwoOut runs a command that must succeed, and checks all the while that at most one copy is out.
func neverTwoOut(t *testing.T, c *rig.Cluster, args ...string) {
	t.Helper()
	before := len(c.Runs("proxy"))
	c.Nodes[0].MustSmd(args...)
	runs := c.Runs("proxy")
	if len(runs) != before+len(c.Nodes) || len(c.Running("proxy")) != len(c.Nodes) {
		t.Fatalf("%v: not every copy was restarted once: %+v", args, runs)
	}
	for i, fresh := range runs[before:] {
		for _, later := range runs[before+i+1:] {
			for _, old := range slices.Backward(runs[:before]) {
				if old.Node != later.Node {
					continue
				}
				if old.To < fresh.From {
					t.Fatalf("%v: the copy on %s ended before that on %s was back", args, old.Node, fresh.Node)
				}
				break
			}
		}
	}
}

func TestAnAllActiveServiceRestartsAndChangesOneNodeAtATime(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Nodes: rig.ThreeControllers, Config: proxies("")})
	neverTwoOut(t, c, "service", "restart", "proxy")
	neverTwoOut(t, c, "config", "apply", c.WriteFile("smd.yaml", c.Header(c.Nodes...)+proxies(", -start-delay=200ms")))
}

func TestAChangeThatFailsOnOneNodeReachesNoOther(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Nodes: rig.ThreeControllers, Config: proxies("")})
	first, before := c.Nodes[0], pidsOf(c.Running("proxy"))
	r := first.Smd("config", "apply", c.WriteFile("bad.yaml", c.Header(c.Nodes...)+proxies(", -no-such-flag")))
	if r.Code != 1 {
		t.Fatal(r)
	}
	rig.WantText(t, "the error", r.Stderr, "goes no further", "exited with status 2", "smd config rollback")
	kept := pidsOf(c.Running("proxy"))
	if len(kept) != 2 || !slices.Contains(before, kept[0]) || !slices.Contains(before, kept[1]) {
		t.Fatalf("of %v, %v run now", before, kept)
	}
	first.MustSmd("config", "rollback")
	if now := pidsOf(c.Running("proxy")); len(now) != 3 || !slices.Contains(now, kept[0]) || !slices.Contains(now, kept[1]) {
		t.Fatalf("the rollback made %v of %v", now, kept)
	}
}

// reloader notes each reload, and exits at one once its file is bad, as a server may.
const reloader = `#!/bin/sh
cd "$(dirname "$0")"
trap 'echo $SMD_NODE >>reloads; [ ! -e bad ] || exit 1' HUP
while :; do sleep 0.1; done
`

func TestAReloadGoesFromNodeToNodeAndAStopHoldsForOne(t *testing.T) {
	t.Parallel()
	c := rig.New(t, rig.Options{Config: "groups:\n  - {name: g, mode: all-active, services: [{name: server, exec: {command: [$DIR/server], reload_signal: HUP}}]}\n"})
	c.WriteFile("server", reloader)
	c.Boot()
	c.AwaitHealthy()
	active, standby := c.Nodes[0], c.Nodes[1]
	reloads := func() string {
		return strings.Join(strings.Fields(c.Written("reloads")), " ")
	}
	active.MustSmd("service", "reload", "server", "--node", standby.Name)
	c.WriteFile("bad", "")
	r := active.Smd("service", "reload", "server")
	if got := strings.Fields(reloads()); r.Code != 1 || len(got) != 2 || got[0] != standby.Name {
		t.Fatalf("%s\nreloaded: %v", r, got)
	}
	rig.WantText(t, "the error", r.Stderr, "exited with status 1")

	active.MustSmd("service", "stop", "server", "--node", standby.Name)
	s := active.Status()
	if got := fmt.Sprint(s.Service("server", active).State, " ", s.Service("server", standby).State); got != "enabled-active disabled" {
		t.Fatal(s)
	}
	active.MustSmd("service", "start", "server", "--node", standby.Name)
	c.AwaitHealthy()
}

func TestTheRemovalOfASlowServiceEndsAndLeavesNothing(t *testing.T) {
	t.Parallel()
	const slow = `
      - {name: db, exec: {command: [$STANDIN, -helper, -stop-delay=1s]}}
  - {name: everywhere, mode: all-active, services: [{name: agent, exec: {command: [$STANDIN, -everywhere, -stop-delay=600ms]}}]}
`
	c := rig.Start(t, rig.Options{Config: rig.WebConfig + slow})
	first := c.Nodes[0]
	first.MustSmd("config", "apply", "--timeout", "1m", c.WriteFile("smd.yaml", c.Header(c.Nodes...)+rig.WebConfig))
	if left := slices.Concat(c.Running("db"), c.Running("agent")); len(left) > 0 {
		t.Fatalf("still running: %+v", left)
	}
	if status := first.MustSmd("status", "--all", "-o", "json"); strings.Contains(status, `"db"`) || strings.Contains(status, `"agent"`) {
		t.Fatal(status)
	}
}
