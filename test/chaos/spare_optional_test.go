//go:build chaos

package chaos

import (
	"testing"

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
	first.Await("the second is offline", rig.Offline(second))
	if r := first.Smd("config", "apply", "--force", required); r.Code == 0 {
		t.Fatal("the change was accepted even without a spare")
	}
	second.Twin(false).Boot()
	first.Await("the spare has settled", rig.Status.Settled)
	rig.WantText(t, "the refusal", first.Smd("config", "apply", "--force", required).String(), "confirm-down controller-1@earlier")
	second.Kill()
	first.MustSmd("node", "confirm-down", "controller-1@earlier")
	first.MustSmd("config", "apply", "--force", required)
}
