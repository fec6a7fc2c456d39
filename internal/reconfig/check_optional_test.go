package reconfig

import (
	"fmt"
	"strings"
	"testing"

	"smd/internal/state"
)

func TestTheHistoryKeepsAnAddressThatAnAbsentNodeMayTake(t *testing.T) {
	gateway := func(comment int, services ...string) string {
		return site[:strings.Index(site, "domains:")] + fmt.Sprintf(`domains: [{name: a, quorum: optional}]
groups: [{name: ga, domain: a, services: [%s]}] # %d
`, strings.Join(services, ", "), comment)
	}
	const kept = "{name: kept, ip: {address: 10.0.0.9/24, interface: eth0}}"
	c := running(t, gateway(0, kept, oldAddress), allNodes...)
	c.reportVersion(1, allNodes...)
	c.change(t, gateway(1, kept), "c0", "c1")
	c.store(func(v *state.View, change *state.Change) { v.Sessions.Delete(change, "c2") })
	for i := 2; i <= KeptVersions; i++ {
		c.change(t, gateway(i, kept), "c0", "c1")
	}
	expect(t, c.Check(parse(t, gateway(0, kept))), "c2 may still take the address 10.0.0.2")

	// An address that it has in every version is never forgotten.
	c.reportVersion(2, "c2")
	for i := range 2 * KeptVersions {
		c.change(t, gateway(i, kept), "c0", "c1")
	}
}

func TestAnAddressThatNeedsNoQuorumIsKnownHoweverItIsWritten(t *testing.T) {
	gateway := func(quorum, driver string) string {
		return site[:strings.Index(site, "domains:")] + fmt.Sprintf(`domains: [{name: a, quorum: %s, assume_stopped_after: 10m}]
groups: [{name: ga, domain: a, services: [{name: vip, %s}]}]
`, quorum, driver)
	}
	c := running(t, gateway("optional", `ip: {address: "fd00::2/64", interface: eth0}`), allNodes...)
	c.reportVersion(1, allNodes...)
	for _, driver := range []string{
		`ip: {address: "fd00::2/128", interface: eth0}`,
		`ip: {address: "FD00:0::2/64", interface: eth0}`,
		`ocf: {agent: "heartbeat:IPaddr2", params: {ip: "fd00::2"}}`,
	} {
		expect(t, c.Check(parse(t, gateway("required", driver))), "would go on taking the address fd00::2")
	}
}
