//go:build chaos

package bench

import (
	"fmt"
	"slices"
	"syscall"
	"time"

	"smd/internal/api"
	"smd/internal/sys/clock"
	"smd/test/rig"
)

const (
	deathDefault = "The active dies: outage, default settings"
	deathTuned   = "The active dies: outage, tuned for speed"
	bothHold     = "A partition of 2 s: both nodes hold the address"
	// A probe of a long outage has many attempts pending, so it is not the finest.
	deathProbe = 2 * time.Millisecond
)

// compare registers a figure for one contender. Its name is "what/contender".
func compare(order int, what, about string, k contender, samples int, measure func(*bench, contender)) {
	register(figure{name: what + "/" + k.key, about: about, order: order, samples: samples, measure: func(b *bench) { measure(b, k) }})
}

func init() {
	charted = append(charted, deathDefault, deathTuned)
	const death, partition = "the active loses power", "the active is cut from its peers, but not from the client"
	compare(10, "death", death, smd, 8, measureDeath(deathDefault))
	compare(11, "death", death, keepalived, 5, measureDeath(deathDefault))
	compare(12, "death", death, pacemaker, 3, measureDeath(deathDefault))
	compare(20, "death", death, smdFast, 12, measureDeath(deathTuned))
	compare(21, "death", death, keepalivedFast, 9, measureDeath(deathTuned))
	compare(22, "death", death, pacemakerTuned, 3, measureDeath(deathTuned))
	compare(25, "leader-death", death+" while it leads Raft", smd, 4, measureLeaderDeath("default"))
	compare(26, "leader-death", death+" while it leads Raft", smdFast, 6, measureLeaderDeath("fast"))
	compare(30, "partition", partition, smdFast, 5, measurePartition(bothHold))
	compare(31, "partition", partition, keepalivedFast, 3, measurePartition(bothHold))
	const bystander = "the standby or the witness loses power, leading Raft or not"
	compare(80, "bystander", bystander, smd, 4, measureBystander(2500*time.Millisecond))
	compare(81, "bystander", bystander, smdFast, 8, measureBystander(time.Second))
}

func measureDeath(scenario string) func(*bench, contender) {
	return func(b *bench, k contender) {
		s, c := k.start(b, web)
		client := c.Probe(deathProbe)
		for i := range b.samples {
			active, standby := serving(c, client)
			anyMoment(time.Second)
			leader := leaderRole(s, active)
			death := clock.Now()
			active.Kill()
			client.AwaitAnswerFrom(standby)
			outage := client.OutageSince(death)
			b.addTime(scenario, k.label, outage)
			if leader != "" {
				b.addTime(byLeader(k), leader, outage)
			}
			if i < b.samples-1 {
				s.boot(active)
				s.settle()
			}
		}
	}
}

func byLeader(k contender) string {
	return "The active dies: outage of " + k.label + ", by who led Raft"
}

// measureLeaderDeath takes the worst case. smd moves the lead off a node that
// is active, so here each of three controllers holds a domain of its own.
func measureLeaderDeath(timing string) func(*bench, contender) {
	return func(b *bench, k contender) {
		nodes := rig.ThreeControllers
		domains := "{name: controller}"
		config := rig.WebConfig
		for _, name := range nodes {
			domains += ", {name: of-" + name + "}"
			config += fmt.Sprintf("  - {name: of-%[1]s, domain: of-%[1]s, services: [{name: of-%[1]s, exec: {command: [sleep, infinity]}}]}\n", name)
		}
		c := newCluster(b, rig.Options{Nodes: nodes, Timing: timing, Config: config + "domains: [" + domains + "]\n"})
		client := c.Probe(deathProbe)
		for range b.samples {
			c.Boot()
			c.AwaitHealthy()
			for _, n := range c.Nodes {
				place(n, "of-"+n.Name)
			}
			var leader *rig.Node
			c.Eventually("the active leads", func() bool {
				leader = c.Leader()
				place(leader, "controller")
				client.AwaitAnswerFrom(leader)
				anyMoment(300 * time.Millisecond)
				return c.Leader() == leader
			})
			death := clock.Now()
			leader.Kill()
			client.AwaitAnswerFrom(leader.Peers()...)
			b.addTime(byLeader(k), "the active", client.OutageSince(death))
		}
	}
}

// place moves a domain to n, unless it is there.
func place(n *rig.Node, domain string) {
	if !slices.ContainsFunc(n.Await("the cluster has settled", rig.Status.Settled).Domains, func(d api.Domain) bool {
		return d.Name == domain && d.Active == n.Name
	}) {
		n.MustSmd("swact", "--force", "--domain", domain, "--to", n.Name)
	}
}

func leaderRole(s system, active *rig.Node) string {
	if _, ok := s.(*smdSystem); !ok || len(s.cluster().Nodes) == 2 {
		return ""
	}
	switch leader := s.cluster().Leader(); {
	case leader == active:
		return "the active"
	case leader.Witness:
		return "the witness"
	default:
		return "the standby"
	}
}

func measurePartition(scenario string) func(*bench, contender) {
	return func(b *bench, k contender) {
		s, c := k.start(b, web)
		client := c.Probe(deathProbe)
		for range b.samples {
			active, standby := serving(c, client)
			cut := clock.Now()
			active.Isolate()
			time.Sleep(2 * time.Second)
			client.AwaitAnswerFrom(standby, active)
			c.Heal()
			s.settle()
			var both time.Duration
			for _, o := range c.Overlaps() {
				if o.Second.From > cut && o.Second.What == c.VIP {
					both += o.Length
				}
			}
			b.addTime(scenario, k.label, both)
		}
	}
}

func measureBystander(watch time.Duration) func(*bench, contender) {
	return func(b *bench, k contender) {
		s, c := k.start(b, web)
		client := c.Probe(deathProbe)
		for i := range b.samples {
			active, victim := serving(c, client)
			// Every other victim is the leader.
			leads := i%2 == 0
			if (c.Leader() == victim) != leads {
				victim = c.Nodes[2]
			}
			who := "another node"
			if c.Leader() == victim {
				who = "Raft's leader"
			}
			death := clock.Now()
			starts := len(c.Runs("web"))
			victim.Kill()
			time.Sleep(watch)
			client.AwaitAnswerFrom(active, victim)
			b.addTime("The standby or the witness dies: longest gap of a client that asks every 2 ms", k.label+"; it was "+who, client.OutageSince(death))
			b.add("The standby or the witness dies: restarts of the server", k.label, float64(len(c.Runs("web"))-starts), "")
			s.boot(victim)
			s.settle()
		}
	}
}

// kill ends a process of the cluster, and returns when it did so.
func kill(b *bench, pid int) clock.Instant {
	b.Helper()
	now := clock.Now()
	rig.Must(b, syscall.Kill(pid, syscall.SIGKILL))
	return now
}
