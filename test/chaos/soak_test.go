//go:build chaos

package chaos

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"smd/internal/api"
	"smd/test/rig"
)

var (
	soak       = flag.Bool("soak", false, "run the long tests")
	faultCount = flag.Int("faults", 500, "how many faults the soak throws in all")
	seedFlag   = flag.Uint64("seed", 0, "the seed of the soak's choices; 0 picks one")
)

func needSoak(t *testing.T) {
	t.Helper()
	if !*soak {
		t.Skip("make soak runs this")
	}
}

func TestSoakCrashesAMinuteApartSpendTheDefaultBudget(t *testing.T) {
	needSoak(t)
	lateCrashes(t, "", time.Minute)
}

// The budgets are wide, so that a crash of a service is one more fault and never a quarantine.
const soakServices = `
groups:
  - name: main
    services:
      - name: vip
        ip: {address: $VIP/24, interface: eth0}
      - name: db
        exec: {command: [$STANDIN, -helper, -start-delay, 30ms, -stop-delay, 200ms], notify: true}
        restart: {budget: 100, stable_after: 1s}
      - name: web
        exec: {command: [$STANDIN, -listen, ":8080"]}
        needs: [db]
        restart: {budget: 100, stable_after: 1s}
  - name: everywhere
    mode: all-active
    services:
      - name: agent
        exec: {command: [$STANDIN, -everywhere]}
      - name: canary
        exec: {command: [sleep, infinity]}
`

// shape is a kind of cluster to throw faults at.
type shape struct {
	name  string
	lease time.Duration
	nodes []string
}

var shapes = []shape{
	{"witness", lease, []string{"controller-0", "controller-1", "witness"}},
	{"witness-short-lease", lease / 2, []string{"controller-0", "controller-1", "witness"}},
	{"three-controllers", lease / 2, rig.ThreeControllers},
	{"five-nodes", lease, []string{"controller-0", "controller-1", "controller-2", "witness-0", "witness-1"}},
	{"fenced-pair", lease, rig.TwoControllers},
}

// A seed fixes the choices. The timing of real processes still differs from run to run.
func TestSoakRandomFaults(t *testing.T) {
	needSoak(t)
	t.Parallel()
	seed := cmp.Or(*seedFlag, rand.Uint64N(1e9)+1)
	t.Logf("make soak SEED=%d FAULTS=%d", seed, *faultCount)
	for i, sh := range shapes {
		t.Run(sh.name, func(t *testing.T) {
			t.Parallel()
			throwFaults(t, sh, rand.New(rand.NewPCG(seed, uint64(i))), (*faultCount+len(shapes)-1)/len(shapes))
		})
	}
}

func TestAFewRandomFaults(t *testing.T) {
	t.Parallel()
	throwFaults(t, shapes[0], rand.New(rand.NewPCG(1, 1)), 8)
}

// storm is one cluster under random faults.
type storm struct {
	*rig.Cluster
	t      *testing.T
	random *rand.Rand
	lease  time.Duration
	client *rig.Probe
	// commands are the operators' that may still run.
	commands []*rig.Process
	// struck has the nodes whose daemon or guard has been hit in this round.
	struck map[*rig.Node]bool
	// restarted says that a daemon was told to restart in this round, which gives its node a long lease.
	restarted bool
}

func throwFaults(t *testing.T, sh shape, random *rand.Rand, count int) {
	c := rig.Start(t, rig.Options{
		Config: soakServices, Timing: fmt.Sprintf("{lease: %s}", sh.lease), Nodes: sh.nodes, Fences: len(sh.nodes) == 2, Disks: true,
	})
	s := &storm{Cluster: c, t: t, random: random, lease: sh.lease, client: c.Probe(rig.Cheap)}
	writes := s.keepWriting(rand.New(rand.NewPCG(random.Uint64(), 0)))
	s.keepDoubting()
	thrown := 0
	var slowest, slowestWithRestart time.Duration
	for thrown < count && !t.Failed() {
		s.Note("---- after %d faults", thrown)
		thrown += s.round()
		healed := time.Now()
		s.recover()
		if s.restarted {
			slowestWithRestart = max(slowestWithRestart, time.Since(healed))
		} else {
			slowest = max(slowest, time.Since(healed))
		}
		if random.IntN(4) == 0 {
			s.killIfWell()
			s.recover()
		}
		if len(s.Violations()) > 0 {
			t.FailNow() // the verdict follows
		}
	}
	t.Logf("%d faults, %d moves, %d fences, %d acknowledged writes, %d answers to the client; the slowest recovery took %s, or %s where a restart of smd met a fault",
		thrown, moves(c, "db"), len(c.Fences()), writes.Load(), len(s.client.Answers()), slowest.Round(time.Millisecond), slowestWithRestart.Round(time.Millisecond))
}

// round throws up to three faults on top of each other and of some commands, and returns how many.
func (s *storm) round() int {
	s.struck = map[*rig.Node]bool{}
	s.restarted = false
	active := s.Active()
	count := 1 + s.random.IntN(3)
	for range count {
		if s.random.IntN(2) == 0 {
			s.operate()
			s.rest(50 * time.Millisecond)
		}
		victim := pick(s.random, s.Nodes)
		if s.random.IntN(3) == 0 {
			victim = active
		}
		pick(s.random, faults)(s, victim)
		s.rest(2 * s.lease / time.Duration(count))
	}
	s.rest(s.lease)
	s.mend()
	return count
}

func (s *storm) rest(atMost time.Duration) { time.Sleep(time.Duration(s.random.Int64N(int64(atMost)))) }

func pick[T any](random *rand.Rand, choices []T) T { return choices[random.IntN(len(choices))] }

// keepWriting stores orders, one after another, through any node. Each gets the
// next serial number, so a number that comes twice is an acknowledged write lost.
func (s *storm) keepWriting(random *rand.Rand) *atomic.Int64 {
	var acknowledged atomic.Int64
	var writer sync.WaitGroup
	s.t.Cleanup(writer.Wait)
	writer.Go(func() {
		for last := uint64(0); s.t.Context().Err() == nil; time.Sleep(200 * time.Millisecond) {
			n := pick(random, s.Nodes)
			ctx, cancel := context.WithTimeout(s.t.Context(), s.lease/2)
			order, err := n.API.Control(ctx, api.ControlRequest{Service: "canary", Action: "reset"})
			cancel()
			if err != nil {
				continue
			}
			if order.Serial <= last {
				s.t.Errorf("%s acknowledged order %d after order %d had been acknowledged", n, order.Serial, last)
			}
			last = order.Serial
			acknowledged.Add(1)
		}
	})
	return &acknowledged
}

// recover waits until the cluster is whole again and serves the client.
func (s *storm) recover() {
	for _, command := range s.commands {
		if r := command.Wait(); r.Code == 2 {
			s.t.Errorf("a command was not understood: %s", r)
		}
	}
	s.commands = nil
	s.Eventually("every node is up, unlocked and settled", func() bool {
		s.Boot()
		for _, n := range s.Nodes {
			st, err := n.TryStatus()
			if err == nil && st.Quorum && st.Member(n).Admin != "unlocked" {
				n.Smd("unlock", n.Name, "--timeout", "5s")
				return false
			}
			if err != nil || !st.Settled() {
				return false
			}
		}
		return true
	})
	s.client.AwaitAnswerFrom(s.Nodes...)
}
