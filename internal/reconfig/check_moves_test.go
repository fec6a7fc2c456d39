package reconfig

import (
	"fmt"
	"strings"
	"testing"

	"smd/internal/ha"
	"smd/internal/state"
)

// withServices returns a config with one more service in group ga, gb or the all-active gc, if given.
func withServices(a, b, everywhere string) string {
	return site[:strings.Index(site, "domains:")] + fmt.Sprintf(`domains: [{name: a, assume_stopped_after: 1m}, {name: b, assume_stopped_after: 1m}]
groups:
  - {name: ga, domain: a, services: [{name: one, exec: {command: [/bin/one]}}, %s]}
  - {name: gb, domain: b, services: [{name: two, exec: {command: [/bin/two]}}, %s]}
  - {name: gc, mode: all-active, services: [{name: three, exec: {command: [/bin/three]}}, %s]}
`, a, b, everywhere)
}

// change stores a new version, which the given nodes take up.
func (c *Cluster) change(t *testing.T, text string, nodes ...string) {
	t.Helper()
	next := parse(t, text)
	out, _, err := c.apply(t, Request{Config: next})
	expect(t, err, "")
	c.Config = next
	c.reportVersion(out.Version, nodes...)
}

func (c *Cluster) reportVersion(version uint64, nodes ...string) {
	c.store(func(v *state.View, change *state.Change) {
		for _, node := range nodes {
			v.Reports.Put(change, node, state.Report{Session: v.Sessions.Value(node).ID, Config: version})
		}
	})
}

func (c *Cluster) reportOld(node, stateName string) {
	c.store(func(v *state.View, change *state.Change) {
		v.Services.Put(change, state.OnNode(node, "old"), state.ServiceReport{State: stateName})
	})
}

const (
	oldAddress = "{name: old, ip: {address: 10.0.0.2/24, interface: eth0}}"
	newAddress = "{name: new, ip: {address: 10.0.0.2/25, interface: eth1}}"
)

var allNodes = []string{"c0", "c1", "c2"}

func TestAResourceUnderANewNameWaitsForItsOldStop(t *testing.T) {
	for old, renamed := range map[string]string{
		oldAddress: newAddress,
		`{name: old, ip: {address: "fd00::0:2/64", interface: eth0}}`:                            `{name: new, ocf: {agent: "heartbeat:IPaddr2", params: {ip: "FD00::2"}}}`,
		`{name: old, exec: {command: [/bin/db]}}`:                                                `{name: new, exec: {command: [/bin/db], env: {A: b}}}`,
		`{name: old, lsb: {script: db}}`:                                                         `{name: new, systemd: {unit: db}}`,
		`{name: old, ocf: {agent: "heartbeat:Filesystem", params: {device: /dev/a, fstype: x}}}`: `{name: new, ocf: {agent: "heartbeat:Filesystem", params: {device: /dev/a}}}`,
		`{name: old, exec: {command: ["/bin/${node.name}"]}}`:                                    `{name: new, exec: {command: [/bin/c1]}}`,
	} {
		c := running(t, withServices(old, "", ""), allNodes...)
		moved := parse(t, withServices("", renamed, ""))
		expect(t, c.Check(moved), "remove it in one change")
		c.change(t, withServices("", "", ""), allNodes...)
		// One node is the active of both domains, and the second could move before the stop is over.
		c.reportOld("c0", state.Disabling)
		expect(t, c.Check(moved), "may still run on c0")
		expect(t, c.Check(parse(t, withServices(renamed, "", ""))), "")
		expect(t, c.Check(parse(t, withServices("", "{name: other, exec: {command: [/bin/other]}}", ""))), "")
		c.reportOld("c0", state.Disabled)
		expect(t, c.Check(moved), "")
	}
}

func TestAResourceUnderANewNameWaitsForASlowOrLostNode(t *testing.T) {
	moved := parse(t, withServices("", newAddress, ""))
	removed := func(from string, takenUpBy ...string) *Cluster {
		c := running(t, from, allNodes...)
		c.reportVersion(1, allNodes...)
		c.change(t, withServices("", "", ""), takenUpBy...)
		return c
	}
	lose := func(c *Cluster, record state.Domain) {
		c.store(func(v *state.View, change *state.Change) {
			v.Sessions.Delete(change, "c2")
			v.Domains.Put(change, "a", record)
		})
	}
	dirty := state.Domain{Epoch: 2, Holder: "c2", Session: ha.SessionID(3)}
	dirty.Dirty = true

	c := removed(withServices(oldAddress, "", ""), "c0", "c1")
	expect(t, c.Check(moved), "may still run on c2")
	lose(c, dirty)
	expect(t, c.Check(moved), "smd node confirm-down c2")
	for i := range KeptVersions + 1 {
		c.change(t, withServices("", "", "")+fmt.Sprint("# ", i), "c0", "c1")
	}
	expect(t, c.Check(moved), "no longer kept")
	lose(c, state.Domain{Epoch: 3, Holder: "c0", Session: 1})
	expect(t, c.Check(moved), "")

	c = removed(withServices("", "", oldAddress), allNodes...)
	expect(t, c.Check(moved), "")
	lose(c, state.Domain{Epoch: 1, Holder: "c0", Session: 1})
	expect(t, c.Check(moved), "smd node confirm-down c2")
}

func TestACopyThatAwaitsItsTurnKeepsItsOldResourceFromEveryDomain(t *testing.T) {
	const changed = "{name: old, ip: {address: 10.0.0.3/24, interface: eth0}}"
	moved := parse(t, withServices(newAddress, "", changed))
	c := running(t, withServices("", "", oldAddress), allNodes...)
	c.change(t, withServices("", "", changed), allNodes...)
	c.store(func(v *state.View, change *state.Change) {
		v.Services.Put(change, "c1/old", state.ServiceReport{State: state.EnabledActive, Turn: state.Turn{Phase: state.TurnHalted, Outdated: 1}})
	})
	expect(t, c.Check(moved), "may still run on c1")
	for i := range KeptVersions + 1 {
		c.change(t, withServices("", "", changed)+fmt.Sprint("# ", i), allNodes...)
	}
	expect(t, c.Check(moved), "no longer kept")
	c.reportOld("c1", state.EnabledActive)
	expect(t, c.Check(moved), "")
}
