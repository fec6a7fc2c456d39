//go:build chaos

package chaos

import (
	"strings"
	"testing"

	"smd/test/rig"
)

// wantCopyRefused tries a config in each way that an operator would.
func wantCopyRefused(t *testing.T, c *rig.Cluster, text string) {
	t.Helper()
	file := c.WriteFile("next.yaml", text)
	for _, args := range [][]string{{"validate", file}, {"config", "apply", "--no-wait", "--force", file}} {
		if r := c.Nodes[1].Smd(args...); r.Code == 0 || !strings.Contains(r.Stdout+r.Stderr, "is the same thing as") {
			t.Errorf("smd %s gave %s", args[0], r)
		}
	}
}

func TestAnAddressThatIsCopiedToAnotherDomainIsRefused(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: twoDomains, NodeKeys: func(*rig.Node) string { return "vars: {nic: eth0}" }})
	copied := c.Header(c.Nodes...) + twoDomains + "      - {name: vip-b, ip: {address: $VIP/24, interface: \"${node.nic}\"}}\n"
	wantCopyRefused(t, c, copied)
}

func TestAScriptThatIsCopiedToAnotherDomainIsRefused(t *testing.T) {
	t.Parallel()
	const config = `
domains: [{name: a, assume_stopped_after: 10m}, {name: b, assume_stopped_after: 10m}]
groups:
  - name: ga
    domain: a
    services:
      - {name: busy, lsb: {script: $DIR/busy}}
  - name: gb
    domain: b
    services:
      - {name: idle, exec: {command: [$STANDIN]}}
`
	c := rig.New(t, rig.Options{Config: config})
	c.WriteFile("busy", busyScript)
	c.Boot()
	c.AwaitHealthy()
	copied := c.Header(c.Nodes...) + config + "      - {name: busy-b, lsb: {script: $DIR/busy}}\n"
	wantCopyRefused(t, c, copied)
}
