//go:build chaos

package bench

import (
	"fmt"
	"time"

	"smd/internal/sys/clock"
	"smd/internal/testenv"
	"smd/test/rig"
)

const (
	plannedMove = "Planned move of an address and a server: outage"
	coldStart   = "Cold start of three nodes until serving"
	dummyAgent  = "/usr/lib/ocf/resource.d/pacemaker/Dummy"
)

func init() {
	charted = append(charted, plannedMove, oneChain.moveScenario(), tenChains.moveScenario(), coldStart)
	compare(40, "swact", "a planned move", smd, 15, measureSwact)
	compare(41, "swact", "a planned move", pacemaker, 7, measureSwact)
	for i, w := range []workload{oneChain, tenChains} {
		name := []string{"one-chain", "ten-chains"}[i]
		compare(60+3*i, name, "a move of 70 OCF services", smd, 5, w.measureMove)
		compare(61+3*i, name, "a move of 70 OCF services", pacemaker, 3, w.measureMove)
		register(figure{name: name + "/loop", about: "the same agent calls from a shell", order: 62 + 3*i, samples: 5, measure: w.measureLoop})
	}
	compare(75, "cold", "from no state at all", smd, 5, measureColdStart)
	compare(76, "cold", "from no state at all", pacemakerStock, 1, measureColdStart)
}

func measureSwact(b *bench, k contender) {
	s, c := k.start(b, web)
	client := c.Probe(rig.Fine)
	for range b.samples {
		active, standby := serving(c, client)
		anyMoment(100 * time.Millisecond)
		start := clock.Now()
		s.move(active, standby)
		client.AwaitAnswerFrom(standby)
		b.addTime(plannedMove, k.label, client.OutageSince(start))
		s.settle()
	}
}

func (w workload) moveScenario() string {
	if w.chains == 1 {
		return fmt.Sprintf("Move of %d OCF services in one chain", w.length)
	}
	return fmt.Sprintf("Move of %d OCF services in %d chains", w.chains*w.length, w.chains)
}

func (w workload) measureMove(b *bench, k contender) {
	s, c := k.start(b, w)
	from, to := c.Nodes[0], c.Nodes[1]
	w.awaitOn(b, from)
	for range b.samples {
		start := time.Now()
		s.move(from, to)
		b.addTime(w.moveScenario(), k.label, w.awaitOn(b, to).Sub(start))
		s.settle()
		from, to = to, from
	}
}

func (w workload) measureLoop(b *bench) {
	testenv.Program(b, dummyAgent)
	n := newCluster(b, rig.Options{}).Nodes[0]
	loop := func(actions string) time.Duration {
		start := time.Now()
		n.MustRun("sh", "-c", fmt.Sprintf(`export OCF_ROOT=/usr/lib/ocf; for action in %s; do for i in $(seq %d); do
			OCF_RESOURCE_INSTANCE=dummy-$i OCF_RESKEY_state=%s/$i %s $action; done; done`,
			actions, w.chains*w.length, stateDir(n), dummyAgent))
		return time.Since(start)
	}
	loop("start")
	for range b.samples {
		b.addTime(w.moveScenario(), "a shell loop: stop, start", loop("stop start"))
		// smd confirms each stop with a monitor call.
		b.addTime(w.moveScenario(), "a shell loop: stop, monitor, start", loop("stop monitor start"))
	}
}

func measureColdStart(b *bench, k contender) {
	for i := range b.samples {
		b.part(fmt.Sprint(i), func(b *bench) {
			s := k.prepare(b, web)
			c := s.cluster()
			client := c.Probe(deathProbe)
			start := clock.Now()
			s.boot(c.Nodes...)
			client.AwaitAnswerFrom(c.Nodes...)
			b.addTime(coldStart, k.label, client.Answers()[0].Received.Sub(start))
		})
	}
}
