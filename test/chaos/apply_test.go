//go:build chaos

package chaos

import (
	"regexp"
	"strings"
	"testing"

	"smd/test/rig"
)

// applyBody applies a config of the same nodes, and does not wait for them.
func applyBody(c *rig.Cluster, n *rig.Node, body string) {
	n.MustSmd("config", "apply", "--no-wait", c.WriteFile("next.yaml", c.Header(c.Nodes...)+body))
}

// stillRuns matches smd's refusals to start something that may run elsewhere.
const stillRuns = "is still on|may still run"

// acceptedOrRefusedFor judges a command that smd may refuse, or else must carry out safely. A refusal must
// match the reason, since one for a mistake in the test would leave the judge nothing to find.
func acceptedOrRefusedFor(t *testing.T, reason string, r rig.Result) (accepted bool) {
	t.Helper()
	t.Log(r)
	if r.Code != 0 && !regexp.MustCompile(reason).MatchString(r.Stderr) {
		t.Errorf("the command was refused for another reason than %q", reason)
	}
	return r.Code == 0
}

// tryApply is applyBody for a config that smd may refuse because a service may still run elsewhere.
func tryApply(t *testing.T, c *rig.Cluster, from *rig.Node, body string) (accepted bool) {
	t.Helper()
	return acceptedOrRefusedFor(t, stillRuns, from.Smd("config", "apply", "--no-wait", c.WriteFile("next.yaml", c.Header(c.Nodes...)+body)))
}

// applyEdited replaces texts in the config, each followed by its replacement, and applies it.
func applyEdited(t *testing.T, c *rig.Cluster, from *rig.Node, edits []string, flags ...string) {
	t.Helper()
	text := rig.ReadFile(t, c.ConfigFile)
	c.WriteFile("smd.yaml", strings.NewReplacer(edits...).Replace(text))
	from.MustSmd(append([]string{"config", "apply", c.ConfigFile}, flags...)...)
}

// editStored applies the cluster's config with texts replaced, each followed by its replacement.
func editStored(c *rig.Cluster, from *rig.Node, edits ...string) rig.Result {
	next := strings.NewReplacer(edits...).Replace(from.MustSmd("config", "show"))
	return from.Smd("config", "apply", "--no-wait", c.WriteFile("next.yaml", next))
}

func mustEditStored(t *testing.T, c *rig.Cluster, from *rig.Node, edits ...string) {
	t.Helper()
	if r := editStored(c, from, edits...); r.Code != 0 {
		t.Fatal(r)
	}
}
