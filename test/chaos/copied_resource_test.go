//go:build chaos

package chaos

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"smd/test/rig"
)

const twoDomains = `
domains: [{name: a}, {name: b}]
groups:
  - name: ga
    domain: a
    services:
      - {name: vip, ip: {address: $VIP/24, interface: eth0}}
  - name: gb
    domain: b
    services:
      - {name: idle, exec: {command: [$STANDIN]}}
`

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
	c := startWithBusyScript(t, rig.Options{Config: config})
	copied := c.Header(c.Nodes...) + config + "      - {name: busy-b, lsb: {script: $DIR/busy}}\n"
	wantCopyRefused(t, c, copied)
}

func TestAnAddressMovesToNoOtherDomainWhileItsHolderRestarts(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: twoDomains})
	first, second := c.Nodes[0], c.Nodes[1]
	second.MustSmd("swact", "--domain", "b", "--to", second.Name)
	first.StopDaemon(syscall.SIGTERM)
	renumbered := c.Header(c.Nodes...) + strings.Replace(twoDomains, "$VIP/24", "192.0.2.222/24", 1)
	second.MustSmd("config", "apply", "--no-wait", c.WriteFile("next.yaml", renumbered))
	reused := renumbered + "      - {name: vip-b, ip: {address: $VIP/24, interface: eth0}}\n"
	acceptedOrRefusedFor(t, stillRuns, second.Smd("config", "apply", "--no-wait", c.WriteFile("next.yaml", reused)))
	c.Throughout(5*time.Second, "one node has the address", func() bool { return len(first.Floating()) == 0 || len(second.Floating()) == 0 })
}
