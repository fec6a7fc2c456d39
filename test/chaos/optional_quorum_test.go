//go:build chaos

package chaos

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	"smd/internal/testenv"
	"smd/test/rig"
)

const gateway = `
domains: [{name: controller, quorum: optional}]
groups:
  - name: proxies
    mode: all-active
    services:
      - {name: proxy, exec: {command: [$STANDIN, -everywhere, -listen, ":8080"]}}
  - name: main
    services:
      - {name: vip, ip: {address: $VIP/24, interface: eth0}, needs: [proxy]}
`

// eachFamily runs a test on two machines with an IPv4 address, and on two with an IPv6 one. The first holds it.
func eachFamily(t *testing.T, test func(t *testing.T, c *rig.Cluster, client *rig.Probe)) {
	for family, address := range map[string]string{"IPv4": "$VIP/24", "IPv6": `"$VIP6/64"`} {
		t.Run(family, func(t *testing.T) {
			t.Parallel()
			c := rig.Start(t, rig.Options{Nodes: rig.TwoControllers, Config: strings.Replace(gateway, "$VIP/24", address, 1)})
			client := c.ProbeAt(map[string]string{"IPv4": c.VIP, "IPv6": c.VIP6}[family], rig.WebPort, rig.Cheap)
			client.AwaitAnswerFrom(c.Nodes[0])
			test(t, c, client)
		})
	}
}

// staysOn checks that a node has the address, and that none is added or removed anywhere for a good while.
func staysOn(c *rig.Cluster, n *rig.Node) {
	spans := len(c.AddressSpans())
	c.Throughout(longEnough, "the address stays on "+n.Name, func() bool { return len(n.Floating()) == 1 && len(c.AddressSpans()) == spans })
}

func TestTheSurvivorOfTwoMachinesTakesTheAddresses(t *testing.T) {
	t.Parallel()
	eachFamily(t, func(t *testing.T, c *rig.Cluster, client *rig.Probe) {
		first, second := c.Nodes[0], c.Nodes[1]
		first.Kill()
		client.AwaitAnswerFrom(second)
		if s := second.Status(); s.Healthy || s.Active() != second.Name {
			t.Errorf("the survivor says: %s", s)
		}
		second.RestartDaemon()
		staysOn(c, second)

		spans := len(c.AddressSpans())
		first.Boot()
		if s := c.AwaitHealthy(); s.Active() != second.Name || len(c.AddressSpans()) != spans {
			t.Errorf("the address has moved as its first holder returned: %s", s)
		}
		second.Kill()
		client.AwaitAnswerFrom(first)
	})
}

func TestACutBetweenTheDaemonsDoublesNoAddress(t *testing.T) {
	t.Parallel()
	eachFamily(t, func(t *testing.T, c *rig.Cluster, client *rig.Probe) {
		first, second := c.Nodes[0], c.Nodes[1]
		first.Isolate()
		staysOn(c, first)
		rig.WantText(t, "the standby's reason", second.Smd("why", "controller").String(), first.Link("eth0").Attrs().HardwareAddr.String())

		c.Break("proxy", 0, first)
		c.Crash("proxy")
		client.AwaitAnswerFrom(second)
	})
}

func TestOneHolderRemainsAfterASplitAndClientsFindIt(t *testing.T) {
	t.Parallel()
	eachFamily(t, func(t *testing.T, c *rig.Cluster, client *rig.Probe) {
		c.ExpectViolations()
		first, second := c.Nodes[0], c.Nodes[1]
		first.Split()
		client.AwaitAnswerFrom(second)

		// The daemons stay apart, so only the link can settle it.
		first.Isolate()
		first.Rejoin()
		c.Eventually("the second has yielded", func() bool { return len(second.Floating()) == 0 })
		client.AwaitAnswerFrom(first)
		staysOn(c, first)
		c.Heal()
		if s := c.AwaitHealthy(); s.Active() != first.Name {
			t.Errorf("the store does not follow the link: %s", s)
		}
	})
}

func TestAMajorityTakesNoAddressThatItsHolderStillAnswersFor(t *testing.T) {
	s := newSite(t, rig.Options{Config: gateway})
	s.active.Isolate()
	s.standby.Await("the holder's lease has ended", rig.Offline(s.active))
	staysOn(s.Cluster, s.active)
	required := s.WriteFile("next.yaml", s.Header(s.Nodes...)+strings.Replace(gateway, "optional", "required", 1))
	rig.WantText(t, "the refusal", s.standby.Smd("config", "apply", required).String(), "would not hear of this change")
	s.active.Kill()
	s.client.AwaitAnswerFrom(s.standby)
}

func TestTheHowToOnMovingFromKeepalived(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "haproxy")
	const page = "docs/howto/keepalived.md"
	written := blocks(t, page, "yaml")[0]
	// The rig has its own nodes and network, and less patience.
	config := regexp.MustCompile(`(?m)^(cluster:|nodes:|  - \{name: lb-).*\n`).ReplaceAllString(written, "")
	config = strings.NewReplacer("10.0.0.", "192.0.2.", "failback: 30s", "failback: 2s", "/etc/haproxy", "$DIR").Replace(config)
	c := rig.New(t, rig.Options{Nodes: []string{"lb-1", "lb-2"}, Config: config})
	first, second := c.Nodes[0], c.Nodes[1]
	c.NewHost("app-1", 21).Spawn("haproxy", "-db", "-f", c.WriteFile("app.cfg", "frontend app\n mode http\n bind :8080\n http-request return status 200\n"))
	c.WriteFile("haproxy.cfg", strings.ReplaceAll(blocks(t, page, "haproxy")[0], "10.0.0.", "192.0.2."))
	summary := strings.Join(strings.Fields(first.MustSmd("validate", c.WriteFile("written.yaml", written))), " ")
	rig.WantText(t, "the summary", summary, strings.Split(strings.TrimSpace(blocks(t, page, "text")[0]), "\n")...)
	serves := func(left, right int) {
		t.Helper()
		c.Eventually("both addresses reach the application", func() bool {
			a, _ := c.Client.Get("http://192.0.2.100:8080/")
			b, _ := c.Client.Get("http://192.0.2.101:8080/")
			return a == http.StatusOK && b == http.StatusOK && len(first.Floating()) == left && len(second.Floating()) == right
		})
	}

	// The second machine still has both addresses, as under keepalived.
	second.PowerOn()
	second.MustRun("sh", "-c", "ip addr add 192.0.2.100/24 dev eth0; ip addr add 192.0.2.101/24 dev eth0")
	first.Boot()
	first.Await("it has heard the old holder", func(s rig.Status) bool {
		return strings.Contains(s.Domains[0].Reason, "MAC address") && strings.Contains(s.Domains[1].Reason, "MAC address")
	})
	second.MustRun("sh", "-c", "ip addr del 192.0.2.100/24 dev eth0; ip addr del 192.0.2.101/24 dev eth0")
	serves(2, 0)
	second.Boot()
	serves(1, 1)

	for line := range strings.Lines(blocks(t, page, "sh")[0]) {
		first.MustSmd(strings.Fields(line)[1:]...)
		if line == "smd lock lb-1\n" {
			serves(0, 2)
		}
	}
	serves(1, 1)
	c.AwaitHealthy()
	second.Kill()
	serves(2, 0)
}

const onlyAnAddress = `
groups:
  - name: main
    domain: controller
    services:
      - {name: vip, ip: {address: $VIP/24, interface: eth0}}
`

// optionalBesideApp lacks the services of its second domain.
const optionalBesideApp = "domains: [{name: controller, quorum: optional}, {name: app, assume_stopped_after: 10m}]" + onlyAnAddress + "  - {name: app, domain: app, services: "

func TestMakingQuorumOptionalFreesNothingThatAPauseKeeps(t *testing.T) {
	s := newSite(t, rig.Options{Config: rig.WebConfig})
	s.standby.MustSmd("pause")
	s.active.Isolate()
	s.standby.Await("the active is offline", rig.Offline(s.active))
	s.standby.MustSmd("resume")
	s.standby.Await("the takeover is blocked", rig.Raised("takeover-blocked"))
	if tryApply(t, s.Cluster, s.standby, "domains: [{name: controller, quorum: optional}]"+onlyAnAddress) {
		tryApply(t, s.Cluster, s.standby, optionalBesideApp+"[{name: web, exec: {command: [$STANDIN, -listen, ':8080']}}]}\n")
	}
	s.Throughout(2*longEnough, "web runs once", func() bool { return len(s.Running("web")) == 1 })
}

func TestMakingQuorumOptionalForgetsNoAgentOfALostHolder(t *testing.T) {
	t.Parallel()
	c := startBusy(t, rig.Options{Config: assuming("10m")})
	first, second := c.Nodes[0], c.Nodes[1]
	c.WriteFile("stop@"+first.Name, "fails")
	first.Isolate()
	second.Await("the active is offline", rig.Offline(first))
	if tryApply(t, c, second, "domains: [{name: controller, quorum: optional}]"+onlyAnAddress) {
		rig.Poll(longEnough, func() bool { return len(second.Floating()) == 1 })
		tryApply(t, c, second, optionalBesideApp+"[{name: busy, lsb: {script: $DIR/busy}}]}\n")
	}
	busyRunsOnce(c, 2*longEnough)
}

func TestARecoveryTakesNoAddressFromADomainThatNeedsNoQuorum(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Nodes: rig.ThreeControllers, Config: gateway})
	c.Nodes[0].Kill()
	c.Nodes[1].Kill()
	c.Eventually("the survivor has the address", func() bool { return len(c.Nodes[2].Floating()) == 1 })
	recoverOn(t, c.Nodes[2], c.ConfigFile)
	c.Nodes[2].Await("it has quorum", func(s rig.Status) bool { return s.Quorum })
	c.Eventually("the survivor has the address again", func() bool { return len(c.Nodes[2].Floating()) == 1 })
}

// A node that is off may boot cut off, with a config that lets it take the address.
func TestQuorumDoesNotBecomeRequiredWhileANodeIsOff(t *testing.T) {
	s := newSite(t, rig.Options{Config: gateway})
	s.standby.Kill()
	s.active.Await("the standby is offline", rig.Offline(s.standby))
	s.active.MustSmd("node", "confirm-down", s.standby.Name)
	required := s.WriteFile("next.yaml", s.Header(s.Nodes...)+strings.Replace(gateway, "optional", "required", 1))
	rig.WantText(t, "the refusal", s.active.Smd("config", "apply", required).String(), "remove it from the cluster first")

	withoutAddress, _, _ := strings.Cut(gateway, "  - name: main")
	s.active.MustSmd("config", "apply", s.WriteFile("none.yaml", s.Header(s.Nodes...)+withoutAddress))
	rig.WantText(t, "the refusal of a later change", s.active.Smd("config", "apply", required).String(), "remove it from the cluster first")
}

func TestAnAbsentNodeMayTakeAnAddressHoweverItIsWritten(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: optionalAddress, Disks: true})
	first, second := c.Nodes[0], c.Nodes[1]
	second.Kill()
	confirmDown(c, first, second)
	first.MustSmd("config", "apply", c.WriteFile("next.yaml", c.Header(c.Nodes...)+agentless))
	narrower := c.WriteFile("next.yaml", c.Header(c.Nodes...)+strings.Replace(oneAddress, "/24", "/32", 1))
	if acceptedOrRefusedFor(t, "would not hear of this change", first.Smd("config", "apply", narrower)) {
		bootCutOff(second)
		second.Split()
		c.Throughout(2*longEnough, "the address is in one place", func() bool { return len(second.Floating()) == 0 })
	}
}

func TestANodeWithAnOldListTakesNoAddressThatItsHolderAnswersFor(t *testing.T) {
	t.Parallel()
	const retired = "192.0.2.101/24"
	c := rig.Start(t, rig.Options{Config: strings.Replace(gateway, "$VIP/24", "["+retired+", $VIP/24]", 1)})
	first, second := c.Nodes[0], c.Nodes[1]
	second.Kill()
	confirmDown(c, first, second)
	first.MustSmd("config", "apply", c.WriteFile("next.yaml", c.Header(c.Nodes...)+gateway))
	spans := len(c.AddressSpans())
	second.PowerOn()
	second.Isolate()
	second.Boot()
	holder := first.Link("eth0").Attrs().HardwareAddr.String()
	c.Eventually("it has asked the link", func() bool {
		return len(c.AddressSpans()) != spans || strings.Contains(second.Smd("why", "controller").String(), holder)
	})
	staysOn(c, first)
}
