//go:build chaos

package chaos

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"smd/test/rig"
)

// blocks returns the code blocks of one language in a page of the manual.
func blocks(t *testing.T, page, language string) (found []string) {
	text := rig.RepoText(t, page)
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

// places maps each domain to its active.
func places(s rig.Status) map[string]string {
	actives := map[string]string{}
	for _, d := range s.Domains {
		actives[d.Name] = d.Active
	}
	return actives
}

func TestTheHowToOnSeveralApplications(t *testing.T) {
	t.Parallel()
	const page = "docs/howto/several-applications.md"
	written := blocks(t, page, "yaml")[0]
	// The rig has its own nodes and network, stand-ins for the programs, and less patience.
	config := regexp.MustCompile(`(?m)^(cluster:|nodes:|  - \{name: node-).*\n`).ReplaceAllString(written, "")
	config = strings.NewReplacer("10.0.0.", "192.0.2.", "failback: 30s", "failback: 2s", "/usr/local/bin/proxy", "$STANDIN, -everywhere").Replace(config)
	config = strings.ReplaceAll(config, "/usr/local/bin/shop", `"$DIR/shop@${node.name}"`)
	config = regexp.MustCompile(`/usr/local/bin/\w+`).ReplaceAllLiteralString(config, "$STANDIN")
	c := rig.New(t, rig.Options{Nodes: []string{"node-1", "node-2", "node-3", "node-4", "node-5"}, Config: config})
	for _, node := range []string{"node-4", "node-5"} {
		if err := os.WriteFile(c.Path("shop@"+node), []byte("#!/bin/sh\nexec sleep infinity\n"), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	n := c.Node("node-4")
	summary := n.MustSmd("validate", c.WriteFile("written.yaml", written))
	for line := range strings.Lines(blocks(t, page, "text")[0]) {
		if !strings.Contains(strings.Join(strings.Fields(summary), " "), strings.TrimSpace(line)) {
			t.Errorf("%q is missing from:\n%s", line, summary)
		}
	}
	c.Boot()
	first := places(c.AwaitHealthy())
	if actives := slices.Compact(slices.Sorted(maps.Values(first))); len(actives) != 5 || first["shop"] != "node-5" {
		t.Fatalf("the domains are on %v", first)
	}
	for line := range strings.Lines(blocks(t, page, "sh")[0]) {
		t.Log(line, n.MustSmd(strings.Fields(line)[1:]...))
		if at := places(n.Status()); line == "smd lock node-5\n" && at["shop"] != "node-4" {
			t.Errorf("after the lock the domains are on %v", at)
		}
	}
	n.Await("the shop has returned", func(s rig.Status) bool { return s.Healthy && maps.Equal(places(s), first) })
	t.Log(n.MustSmd("status", "--all"), n.MustSmd("swact", "--domain", "dns1", "--dry-run"))

	c.Node(first["dns1"]).Kill()
	c.Node(first["dns2"]).Kill()
	survivors := n.Await("both name servers have failed over", func(s rig.Status) bool {
		at := places(s)
		return !slices.Contains([]string{"", first["dns1"]}, at["dns1"]) && !slices.Contains([]string{"", first["dns2"]}, at["dns2"])
	})
	at := places(survivors)
	c.AwaitRunning("dns1-server", c.Node(at["dns1"]))
	c.AwaitRunning("dns2-server", c.Node(at["dns2"]))
	if at["dns1"] == at["dns2"] {
		t.Errorf("the domains are on %v", at)
	}
}

func TestALiveChangeOfNodesMovesOnlyItsDomain(t *testing.T) {
	t.Parallel()
	const config = `
domains: [{name: a, nodes: [controller-0]}, {name: b}]
groups:
  - {name: a, domain: a, services: [{name: one, exec: {command: [$STANDIN]}}]}
  - {name: b, domain: b, services: [{name: two, exec: {command: [$STANDIN]}}]}
`
	c := rig.Start(t, rig.Options{Config: config})
	first, second := c.Nodes[0], c.Nodes[1]
	if r := first.Smd("lock", first.Name); r.Code == 0 || !strings.Contains(r.String(), "no other node") {
		t.Errorf("the lock of a domain's only node: %s", r)
	}
	next := strings.Replace(first.MustSmd("config", "show"), "nodes: [controller-0]", "nodes: [controller-1]", 1)
	first.MustSmd("config", "apply", c.WriteFile("next.yaml", next))
	if state := first.Status().Service("one", second).State; state != "enabled-active" {
		t.Errorf("when the command has ended, the service is %s", state)
	}
	c.AwaitRunning("one", second)
	if len(c.Runs("one")) != 2 || len(c.Runs("two")) != 1 {
		t.Errorf("the runs are %v and %v", c.Runs("one"), c.Runs("two"))
	}
	c.AwaitHealthy()
}
