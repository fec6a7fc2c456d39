//go:build chaos

package bench

import (
	"strings"
	"time"

	"smd/internal/sys/clock"
	"smd/internal/testenv"
	"smd/test/rig"
)

// secondCardVIP is on eth1, while the nodes talk over eth0.
const secondCardVIP = "198.51.100.100"

func init() {
	const about = "the card under the address loses its carrier"
	compare(35, "carrier", about, contender{smd.key, smd.label, smdOnSecondCard}, 6, measureCarrier)
	compare(36, "carrier", about, contender{keepalived.key, keepalived.label, keepalivedOnSecondCard}, 4, measureCarrier)
}

func smdOnSecondCard(b *bench, _ workload) system {
	config := strings.Replace(rig.WebConfig, "$VIP/24, interface: eth0", secondCardVIP+"/24, interface: eth1", 1)
	c := newCluster(b, rig.Options{Config: config, TwoLinks: true})
	c.MakeCerts()
	return &smdSystem{c: c}
}

func keepalivedOnSecondCard(b *bench, _ workload) system {
	testenv.Program(b, "keepalived")
	c := newCluster(b, rig.Options{Nodes: rig.TwoControllers, TwoLinks: true})
	c.ExpectViolations()
	return &keepalivedSystem{b, c, "1", secondCardVIP + "/24 dev eth1", map[*rig.Node]*rig.Process{}}
}

func measureCarrier(b *bench, k contender) {
	for range b.samples {
		// A cluster of its own for each sample, since the swact budget is three.
		_, c := k.start(b, web)
		client := c.ProbeAt(secondCardVIP, rig.WebPort, deathProbe)
		active, standby := serving(c, client)
		anyMoment(time.Second)
		pulled := clock.Now()
		active.Unplug(1)
		client.AwaitAnswerFrom(standby)
		b.addTime("The card under the address loses its carrier: outage", k.label, client.OutageSince(pulled))
		c.Close()
	}
}
