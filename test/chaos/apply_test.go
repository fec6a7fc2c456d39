//go:build chaos

package chaos

import (
	"strings"
	"testing"

	"smd/test/rig"
)

// applyBody applies a config of the same nodes, and does not wait for them.
func applyBody(c *rig.Cluster, n *rig.Node, body string) {
	n.MustSmd("config", "apply", "--no-wait", c.WriteFile("next.yaml", c.Header(c.Nodes...)+body))
}

// tryApply applies a config that smd may rightly refuse.
func tryApply(t *testing.T, c *rig.Cluster, from *rig.Node, body string) (accepted bool) {
	t.Helper()
	r := from.Smd("config", "apply", "--no-wait", c.WriteFile("next.yaml", c.Header(c.Nodes...)+body))
	t.Log(r)
	return r.Code == 0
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
