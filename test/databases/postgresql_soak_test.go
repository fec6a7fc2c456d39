//go:build chaos

package databases

import (
	"cmp"
	"flag"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"smd/internal/api"
	"smd/test/rig"
	"smd/test/rig/dbrig"
)

var (
	soak       = flag.Bool("soak", false, "run the long tests")
	faultCount = flag.Int("faults", 200, "how many faults the soak throws in all")
	seedFlag   = flag.Uint64("seed", 0, "the seed of the soak's choices; 0 picks one")
)

// A seed fixes the choices. The timing of real processes still differs from run to run.
func TestSoakPostgreSQL(t *testing.T) {
	if !*soak {
		t.Skip("make soak runs this")
	}
	seed := cmp.Or(*seedFlag, rand.Uint64N(1e9)+1)
	t.Logf("make soak-postgresql SEED=%d DATABASE_FAULTS=%d", seed, *faultCount)
	for i, nodes := range [][]string{{"controller-0", "controller-1", "witness"}, rig.ThreeControllers} {
		t.Run(nodes[2], func(t *testing.T) {
			// Each promotion leaves a segment behind, so they are small.
			s := startPGWith(t, dbrig.PostgreSQLOptions{
				Options:  rig.Options{Nodes: nodes},
				Initdb:   []string{"--wal-segsize=1"},
				Settings: "wal_keep_size = 16MB\nmax_slot_wal_keep_size = 16MB\nmin_wal_size = 4MB\nmax_wal_size = 32MB",
			})
			storm := &pgStorm{pgSite: s, random: rand.New(rand.NewPCG(seed, uint64(i))), thrown: map[string]int{}}
			storm.throw((*faultCount + 1 - i) / 2)
		})
	}
}

// pgStorm is one site under random faults.
type pgStorm struct {
	*pgSite
	random *rand.Rand
	thrown map[string]int
	// undo mends what this round has broken, besides the network, the disks and the power.
	undo []func()
	// struck has the nodes whose daemon or guard has been hit in this round.
	struck map[*rig.Node]bool
}

type pgFault struct {
	name string
	// weight is how often it is thrown, beside the others.
	weight int
	throw  func(*pgStorm, *rig.Node)
}

var pgFaults = []pgFault{
	{"power cut", 4, func(_ *pgStorm, n *rig.Node) { n.Kill() }},
	{"reboot", 3, func(_ *pgStorm, n *rig.Node) { n.Reboot() }},
	{"power cut everywhere", 2, func(s *pgStorm, _ *rig.Node) { s.PowerCut() }},
	{"power cut soon after a boot", 2, func(s *pgStorm, n *rig.Node) {
		n.Kill()
		s.rest(4 * time.Second)
		n.Boot()
		s.rest(3 * time.Second)
		n.Kill()
	}},
	{"pause", 1, func(_ *pgStorm, n *rig.Node) { n.Freeze() }},
	{"swact", 3, func(s *pgStorm, n *rig.Node) {
		if !n.Frozen() {
			command := n.SpawnSmd("swact", "--timeout", "5s")
			s.undo = append(s.undo, func() { command.Wait() })
		}
	}},
	{"isolation", 1, func(_ *pgStorm, n *rig.Node) { n.Isolate() }},
	{"cut link", 2, func(s *pgStorm, n *rig.Node) { n.CutFrom(n.Peers()[s.random.IntN(2)]) }},
	{"packet loss", 1, func(s *pgStorm, n *rig.Node) { n.Lose(5 + s.random.IntN(45)) }},
	{"hung disk", 1, func(_ *pgStorm, n *rig.Node) { n.HangDisk() }},
	{"full disk", 1, func(_ *pgStorm, n *rig.Node) { n.FillDisk() }},
	{"killed daemon", 1, func(s *pgStorm, n *rig.Node) { s.strike(n, n.SignalDaemon, syscall.SIGKILL) }},
	{"stopped daemon", 1, func(s *pgStorm, n *rig.Node) { s.strike(n, n.SignalDaemon, syscall.SIGSTOP) }},
	{"killed guard", 1, func(s *pgStorm, n *rig.Node) {
		s.strike(n, func(sig syscall.Signal) { n.TrySignalGuard(sig) }, syscall.SIGKILL)
	}},
	{"killed process", 3, func(s *pgStorm, n *rig.Node) {
		s.hit(n, syscall.SIGKILL, "smd-postgresql run", "smd-postgresql serve", "config_file=", "postgres: wal")
	}},
	{"stopped process", 3, func(s *pgStorm, n *rig.Node) {
		s.hit(n, syscall.SIGSTOP, "smd-postgresql run", "smd-postgresql serve", "postgres: checkpointer", "postgres: wal")
	}},
}

// strike hits a node's daemon or its guard, but never both in one round. With both
// out of action, only a watchdog or a fence could keep the promise.
func (s *pgStorm) strike(n *rig.Node, signal func(syscall.Signal), sig syscall.Signal) {
	if !s.struck[n] {
		s.struck[n] = true
		signal(sig)
		s.undo = append(s.undo, func() { n.SignalDaemon(syscall.SIGCONT) })
	}
}

// hit signals the processes of one of several kinds, if the node has any.
func (s *pgStorm) hit(n *rig.Node, sig syscall.Signal, kinds ...string) {
	kind := kinds[s.random.IntN(len(kinds))]
	s.Note("%q on %s gets signal %d", kind, n, sig)
	send := func(sig syscall.Signal) {
		for _, pid := range n.PIDsWith(kind) {
			_ = syscall.Kill(pid, sig) // it may have ended
		}
	}
	send(sig)
	s.undo = append(s.undo, func() { send(syscall.SIGCONT) })
}

func (s *pgStorm) rest(atMost time.Duration) {
	time.Sleep(time.Duration(s.random.Int64N(int64(atMost))))
}

func (s *pgStorm) throw(count int) {
	var bag []pgFault
	for _, f := range pgFaults {
		bag = append(bag, slices.Repeat([]pgFault{f}, f.weight)...)
	}
	var slowest time.Duration
	kept := 0
	for thrown := 0; thrown < count && !s.t.Failed(); {
		s.Note("---- after %d faults", thrown)
		s.struck = map[*rig.Node]bool{}
		active := s.Active()
		for range min(1+s.random.IntN(3), count-thrown) {
			victim := s.Nodes[s.random.IntN(len(s.Nodes))]
			if s.random.IntN(3) == 0 {
				victim = active
			}
			f := bag[s.random.IntN(len(bag))]
			f.throw(s, victim)
			s.thrown[f.name]++
			thrown++
			s.rest(3 * time.Second)
		}
		s.rest(3 * time.Second)
		s.mend()
		mended := time.Now()
		s.recover()
		slowest = max(slowest, time.Since(mended))
		kept += s.removeKept()
		s.t.Logf("whole again after %d faults", thrown)
	}
	timeline := s.SQL(s.Active(), "CHECKPOINT", "SELECT timeline_id FROM pg_control_checkpoint()")
	s.t.Logf("%d faults, %d acknowledged rows, timeline %s, %d old copies put aside; the slowest recovery took %s",
		count, len(s.writer.Acks()), timeline, kept, slowest.Round(time.Millisecond))
	for _, name := range slices.Sorted(maps.Keys(s.thrown)) {
		s.t.Logf("%4d %s", s.thrown[name], name)
	}
}

func (s *pgStorm) mend() {
	s.Heal()
	for _, n := range s.Nodes {
		n.MendDisk()
		n.Thaw()
	}
	for _, undo := range s.undo {
		undo()
	}
	s.undo = nil
}

// recover waits until every copy is current again, with no help but what the alarms ask for.
func (s *pgStorm) recover() {
	s.Eventually("every node is up and settled", func() bool {
		s.Boot()
		for _, n := range s.Nodes {
			st, err := n.TryStatus()
			if err != nil {
				return false
			}
			// Crashes come faster here than the default budget of restarts allows.
			if slices.ContainsFunc(st.Services, func(v api.Service) bool { return v.Quarantined }) {
				n.Smd("service", "reset", "postgresql", "--timeout", "5s")
			}
			if !st.Settled() {
				return false
			}
		}
		return true
	})
	s.awaitWhole()
	s.judge.Check()
	// The writer alone would never make the servers recycle their WAL.
	s.TrySQL(s.Active(), "SELECT pg_logical_emit_message(true, 'test', repeat('x', 1 << 20))")
}

func (s *pgStorm) removeKept() (count int) {
	for _, n := range s.Controllers() {
		kept, _ := filepath.Glob(filepath.Join(s.Home(n), "kept-*"))
		for _, dir := range kept {
			count++
			if err := os.RemoveAll(dir); err != nil {
				s.t.Error(err)
			}
		}
	}
	return count
}
