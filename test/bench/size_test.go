//go:build chaos

package bench

import (
	"fmt"
	"strings"
	"time"

	"smd/internal/sys/clock"
	"smd/test/rig"
)

var (
	_ = register(figure{name: "size", about: "500 and 5,000 services start, and their active is cut off", order: 85, samples: 1, slow: true, measure: measureSize})
	_ = register(figure{name: "busy", about: "an active with 600 busy processes is cut off", order: 86, samples: 3, slow: true, measure: measureBusy})
	_ = register(figure{name: "domains", about: "the active of 256 domains is locked, or dies", order: 87, samples: 3, slow: true, measure: measureDomains})
	_ = register(figure{name: "distance", about: "a node dies while the witness is 300 ms away", order: 88, samples: 5, slow: true, measure: measureDistance})
)

// crowd is that many services without an edge. Every fiftieth is one that the judge watches, the first and the last among them.
func crowd(count int) string {
	var text strings.Builder
	text.WriteString("groups:\n  - name: main\n    services:\n")
	for i := range count {
		command := "/bin/sleep, infinity"
		if i%50 == 0 || i == count-1 {
			command = "$STANDIN"
		}
		fmt.Fprintf(&text, "      - {name: service-%d, exec: {command: [%s]}}\n", i, command)
	}
	return text.String()
}

// awaitAll waits for all that the judge watches. It looks seldom, since each look reads every run.
func awaitAll(c *rig.Cluster, n *rig.Node, count int) {
	c.Eventually("every service runs on "+n.Name, func() bool {
		time.Sleep(20 * time.Millisecond)
		running := 0
		for _, run := range c.Running("*") {
			if run.Node == n.Name {
				running++
			}
		}
		return running == count
	})
}

func longestOverlap(c *rig.Cluster) (longest time.Duration) {
	for _, o := range c.Overlaps() {
		longest = max(longest, o.Length)
	}
	return longest
}

func lapses(nodes ...*rig.Node) (count float64) {
	for _, n := range nodes {
		count += float64(strings.Count(n.Log(), "the lease of "+n.Name+" lapsed"))
	}
	return count
}

func measureSize(b *bench) {
	for _, count := range []int{500, 5000} {
		label := fmt.Sprint(count, " services")
		for range b.samples {
			b.part(label, func(b *bench) {
				c := newCluster(b, rig.Options{Config: crowd(count)})
				c.ExpectViolations()
				first, second := c.Nodes[0], c.Nodes[1]
				c.MakeCerts()
				began := time.Now()
				c.Boot()
				awaitAll(c, first, count/50+1)
				b.addTime("Size: from a cold start until all run", label, time.Since(began))
				c.AwaitHealthy()
				b.add("Size: leases that lapsed meanwhile", label, lapses(c.Nodes...), "")
				first.Isolate()
				awaitAll(c, second, count/50+1)
				b.addTime("Size: the longest overlap when the active is cut off", label, longestOverlap(c))
				b.add("Size: leases that lapsed in the takeover", label, lapses(second), "")
			})
		}
	}
}

func measureBusy(b *bench) {
	const load = `
      - {name: hog, exec: {command: [/bin/sh, -c, 'while [ ! -e $DIR/go@${node.name} ]; do sleep 0.1; done; for i in $(seq 600); do (sleep 1; while :; do :; done) & done; wait']}}
`
	for range b.samples {
		b.part("busy", func(b *bench) {
			c := newCluster(b, rig.Options{Config: rig.WebConfig + load})
			c.ExpectViolations()
			c.Boot()
			c.AwaitHealthy()
			first, second := c.Nodes[0], c.Nodes[1]
			c.WriteFile("go@"+first.Name, "")
			time.Sleep(5 * time.Second)
			b.add("600 busy processes: leases that lapsed", smd.label, lapses(c.Nodes...), "")
			first.Isolate()
			c.AwaitRunning("web", second)
			b.addTime("600 busy processes: the longest overlap when the active is cut off", smd.label, longestOverlap(c))
		})
	}
}

func measureDomains(b *bench) {
	const count = 256
	var domains, groups strings.Builder
	for i := range count {
		command := "/bin/sleep, infinity"
		if i%16 == 15 {
			command = "$STANDIN"
		}
		fmt.Fprintf(&domains, "  - {name: d%d}\n", i)
		fmt.Fprintf(&groups, "  - {name: g%d, domain: d%[1]d, services: [{name: s%[1]d, exec: {command: [%s]}}]}\n", i, command)
	}
	for range b.samples {
		b.part("domains", func(b *bench) {
			c := newCluster(b, rig.Options{Config: "domains:\n" + domains.String() + "groups:\n" + groups.String()})
			c.Boot()
			c.AwaitHealthy()
			first, second := c.Nodes[0], c.Nodes[1]
			began := time.Now()
			first.MustSmd("lock", first.Name)
			b.addTime("256 domains: until all have moved", "smd lock", time.Since(began))
			first.MustSmd("unlock", first.Name)
			c.AwaitHealthy()
			began = time.Now()
			second.Kill()
			awaitAll(c, first, count/16)
			b.addTime("256 domains: until all have moved", "a failover", time.Since(began))
		})
	}
}

func measureDistance(b *bench) {
	for _, victim := range []string{"the active", "the standby", "the witness"} {
		for range b.samples {
			b.part(victim, func(b *bench) {
				c := newCluster(b, rig.Options{Config: rig.WebConfig})
				active, standby, witness := c.Nodes[0], c.Nodes[1], c.Nodes[2]
				c.Boot()
				witness.Delay(300 * time.Millisecond)
				time.Sleep(5 * time.Second)
				c.AwaitHealthy()
				client := c.Probe(deathProbe)
				client.AwaitAnswerFrom(active)
				anyMoment(time.Second)
				death := clock.Now()
				if victim == "the active" {
					active.Kill()
					client.AwaitAnswerFrom(standby)
				} else {
					map[string]*rig.Node{"the standby": standby, "the witness": witness}[victim].Kill()
					time.Sleep(4 * time.Second)
					client.AwaitAnswerFrom(active)
				}
				b.addTime("The witness is a round trip of 300 ms away: outage when one node dies", victim, client.OutageSince(death))
			})
		}
	}
}
