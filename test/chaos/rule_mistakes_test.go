//go:build chaos

package chaos

import (
	"fmt"
	"strings"
	"testing"

	"smd/internal/config"
	"smd/test/rig"
)

func TestAMisplacedDomainKeepsItsPerNodeAddressFromOtherDomains(t *testing.T) {
	t.Parallel()
	const text = `
domains: [{name: a, nodes: [controller-0, controller-1]}, {name: b, nodes: [controller-2]}]
groups:
  - name: ga
    domain: a
    services:
      - {name: vip, ip: {address: "${node.vip}/24", interface: eth0}}
  - name: gb
    domain: b
    services:
      - {name: vip-b, ip: {address: [192.0.2.103/24], interface: eth0}}
`
	c := rig.Start(t, rig.Options{Nodes: rig.ThreeControllers, Config: text, NodeKeys: func(n *rig.Node) string {
		return "vars: {vip: 192.0.2.10" + strings.TrimPrefix(n.Name, "controller-") + "}"
	}})
	third := c.Nodes[2]
	third.MustSmd("lock", "--force", "controller-1")
	mustEditStored(t, c, third, "nodes: [controller-0, controller-1]", "nodes: [controller-1]")
	third.Await("the domain is misplaced", rig.Raised("misplaced"))
	acceptedOrRefusedFor(t, "cannot leave the nodes of domain a", editStored(c, third, "192.0.2.103/24]", "192.0.2.103/24, 192.0.2.100/24]"))
	c.Throughout(longEnough, "nothing is in two places", func() bool { return len(c.Overlaps()) == 0 })
}

func TestAPairChangesItsFirstDomainOnlyWhileOneNodeHoldsBoth(t *testing.T) {
	t.Parallel()
	const a, b = "{name: a, nodes: [controller-0, controller-1]}", "{name: b, nodes: [controller-1, controller-0]}"
	c := rig.Start(t, rig.Options{Nodes: rig.TwoControllers, Fences: true, Config: `
domains: [` + a + ", " + b + `]
groups:
  - {name: ga, domain: a, services: [{name: one, exec: {command: [$STANDIN]}}]}
  - {name: gb, domain: b, services: [{name: two, exec: {command: [$STANDIN]}}]}
`})
	// If the link failed before one of the two heard of it, both would take the first turn.
	first := c.Nodes[0]
	if r := editStored(c, first, a+", "+b, b+", "+a); r.Code == 0 || !strings.Contains(r.String(), "smd swact --domain b") {
		t.Fatal(r)
	}
	first.MustSmd("swact", "--domain", "b")
	mustEditStored(t, c, first, a+", "+b, b+", "+a)
}

func TestALongListOfAddressesEndsBeforeTheTakeover(t *testing.T) {
	t.Parallel()
	var addresses []string
	for i := range config.MaxAddresses {
		addresses = append(addresses, fmt.Sprintf("198.18.0.%d/24", 100+i)) // the judge watches those from .100
	}
	c := rig.Start(t, rig.Options{Config: strings.Replace(rig.WebConfig, "$VIP/24", "["+strings.Join(addresses, ", ")+"]", 1)})
	first, second := c.Active(), c.Standby()
	first.Isolate()
	c.Eventually("the standby alone has the addresses", func() bool { return len(second.Floating()) == len(addresses) && len(first.Floating()) == 0 })
}
