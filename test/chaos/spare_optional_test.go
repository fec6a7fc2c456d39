//go:build chaos

package chaos

import (
	"testing"
	"time"

	"smd/test/rig"
)

func TestASpareDoesNotHearForItsOriginalThatQuorumIsRequired(t *testing.T) {
	t.Parallel()
	const address = "groups:\n  - name: main\n    services:\n      - {name: vip, ip: {address: $VIP/24, interface: eth0}}\n"
	c := rig.Start(t, rig.Options{Etcd: true, Config: address + "domains: [{name: controller, quorum: optional}]\n"})
	first, second := c.Nodes[0], c.Nodes[1]
	required := c.WriteFile("next.yaml", c.Header(c.Nodes...)+address)
	// The spare listens at another address, so only --force gets past the trial of the config on it.
	second.Isolate()
	first.Await("the second is offline", func(s rig.Status) bool { return !s.Member(second).Online })
	if r := first.Smd("config", "apply", "--force", required); r.Code == 0 {
		t.Fatal("the change was accepted even without a spare")
	}
	second.Twin(false).Boot()
	first.Await("the spare has settled", rig.Status.Settled)
	if r := first.Smd("config", "apply", "--force", required); r.Code != 0 {
		t.Log(r)
		return
	}

	first.MustSmd("service", "stop", "vip")
	c.Eventually("the original takes the address", func() bool { return len(second.Floating()) > 0 })
	first.Smd("service", "start", "vip")
	c.Throughout(5*time.Second, "one node at most has the address", func() bool { return len(first.Floating())+len(second.Floating()) <= 1 })
}
