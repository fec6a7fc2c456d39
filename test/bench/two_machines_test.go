//go:build chaos

package bench

import (
	"time"

	"smd/internal/sys/clock"
	"smd/test/rig"
)

// twoMachinesConfig does what keepalived does: the server runs on both nodes all the time.
const twoMachinesConfig = `
domains: [{name: controller, quorum: optional}]
groups:
  - {name: servers, mode: all-active, services: [{name: web, exec: {command: [$STANDIN, -everywhere, -listen, ":8080"]}}]}
  - {name: main, services: [{name: vip, ip: {address: $VIP/24, interface: eth0}, needs: [web]}]}
`

func init() {
	const death, cut = "the holder of two machines loses power", "only the daemons of two machines are cut apart"
	const usual, tuned = "Two machines, the holder dies: outage, default settings", "Two machines, the holder dies: outage, tuned for speed"
	compare(23, "two-death", death, twoMachines(smd, "default"), 8, measureDeath(usual))
	compare(23, "two-death", death, keepalived, 5, measureDeath(usual))
	compare(24, "two-death", death, twoMachines(smdFast, "fast"), 12, measureDeath(tuned))
	compare(24, "two-death", death, keepalivedFast, 9, measureDeath(tuned))
	compare(32, "two-cut", cut, twoMachines(smdFast, "fast"), 5, measurePartition("Two machines, their daemons are cut apart for 2 s: both hold the address"))
	compare(33, "two-cut", cut, keepalivedFast, 3, measurePartition("Two machines, their daemons are cut apart for 2 s: both hold the address"))
	compare(34, "two-split", "a split link between two machines heals", twoMachines(smd, "default"), 6, measureSplit)
}

func twoMachines(k contender, timing string) contender {
	return contender{k.key, k.label, func(b *bench, _ workload) system {
		c := newCluster(b, rig.Options{Nodes: rig.TwoControllers, Config: twoMachinesConfig, Timing: timing})
		c.ExpectViolations()
		c.MakeCerts()
		return &smdSystem{c: c}
	}}
}

// measureSplit leaves the client with the node that must yield, so its neighbour cache is wrong at the heal.
func measureSplit(b *bench, k contender) {
	s, c := k.start(b, web)
	client := c.Probe(deathProbe)
	first, second := c.Nodes[0], c.Nodes[1]
	for range b.samples {
		first.Split()
		client.AwaitAnswerFrom(second)
		anyMoment(time.Second)
		healed := clock.Now()
		first.Rejoin()
		c.Eventually("one holder is left", func() bool { return len(second.Floating()) == 0 })
		client.AwaitAnswerFrom(first)
		b.addTime("Two machines, a split heals: until one holder is left and the client reaches it", k.label, clock.Now().Sub(healed))
		s.settle()
	}
}
