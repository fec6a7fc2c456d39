//go:build chaos

package databases

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"smd/internal/sys/clock"
	"smd/test/rig"
)

func TestRedisScriptIsClean(t *testing.T) {
	rig.Shellcheck(t, "configs/redis/smd-redis")
}

func TestRedisWithTwoControllers(t *testing.T) { redisEverydayFaults(startRedis(t, waitingClient)) }

func TestRedisWithThreeControllers(t *testing.T) {
	redisEverydayFaults(startRedis(t, waitingClient, rig.ThreeControllers...))
}

func redisEverydayFaults(s *redisSite) {
	target := s.Standby()
	s.survives("a swact", func() { target.MustSmd("swact", "--to", target.Name) })
	s.awaitPrimary(target)
	s.awaitWhole()

	s.survives("the primary dies", target.Kill)
	s.survives("it rejoins", target.Boot)
	s.awaitWhole()

	s.survives("every node loses power", func() {
		s.PowerCut()
		s.Boot()
	})
	s.awaitWhole()
	for _, n := range s.Controllers() {
		for _, pid := range n.PIDsWith(s.password) {
			s.t.Errorf("the password is on a command line: %q", rig.CommandLine(pid))
		}
	}
	s.survives("a standby dies", s.Standby().Kill)
}

// The first standby in the config hears nothing when the primary dies, and smd still holds it current.
func TestRedisConfirmsNoWriteThatACurrentStandbyLacks(t *testing.T) {
	s := startRedis(t, waitingClient, rig.ThreeControllers...)
	primary, deaf := s.Nodes[0], s.Nodes[1]
	s.beforeMarks("exit 1")
	mend := s.cutStream(deaf)
	since := clock.Now()
	s.Throughout(3*time.Second, "no write is confirmed without the mark", func() bool { return s.writer.AcksSince(since) == 0 })
	s.beforeMarks("")
	s.writer.AwaitWrites(20)
	if s.copyOf(deaf, primary).Current {
		t.Fatalf("a write was confirmed without %s, which smd holds current", deaf)
	}
	s.survives("the primary dies", primary.Kill)
	s.awaitPrimary(s.Nodes[2])
	mend()
	primary.Boot()
	s.awaitWhole()
}

// The client does not wait, and the target lacks its last writes when the swact begins.
func TestRedisSwactLosesNothingOfAPlainClient(t *testing.T) {
	s := startRedis(t, plainClient)
	for range 2 {
		s.survives("a swact", func() { s.Active().MustSmd("swact") })
		s.awaitWhole()
	}
	primary := s.Active()
	mend := s.cutStream(s.Standby())
	s.writer.AwaitWrites(10)
	s.survives("a swact to a standby that hears nothing", func() { primary.Smd("swact") })
	s.awaitPrimary(primary)
	mend()
	s.awaitWhole()
}

// B is off, A writes and dies before it has missed B, and B boots first.
func TestRedisWaitsForTheCopyThatHasTheWrites(t *testing.T) {
	t.Parallel()
	for name, nodes := range map[string][]string{"two": nil, "three": rig.ThreeControllers} {
		t.Run(name, func(t *testing.T) {
			s := startRedis(t, plainClient, nodes...)
			a, b, third := s.Nodes[0], s.Nodes[1], s.Nodes[2]
			// The writes must come before the lease ends, and a kill of a node with a disk can take that long.
			b.Unplug(0)
			third.Unplug(0)
			s.writer.AwaitWrites(5)
			s.PowerCut()
			b.Plug(0)
			third.Plug(0)
			b.Boot()
			third.Boot()
			s.Eventually("a copy is promoted, or an alarm says that none can be", func() bool {
				status, _ := b.TryStatus()
				return len(status.AlarmsOf("no-current-copy")) > 0 || slices.ContainsFunc(s.judge.Primaries(), func(name string) bool { return name != a.Name })
			})
			a.Boot()
			s.awaitWhole()
		})
	}
}

func TestRedisIsNotWipedByAnEmptyOrOlderCopy(t *testing.T) {
	s := startRedis(t, waitingClient)
	a, b := s.Nodes[0], s.Nodes[1]
	crash := func(n *rig.Node, script string) {
		pid := strings.Fields(strings.SplitAfter(s.ask(n, "INFO", "server"), "process_id:")[1])[0]
		n.MustRun("sh", "-ec", `cd "$0"; kill -STOP $1; `+script+`; kill -KILL $1`, s.home(n), pid)
	}
	s.survives("the primary restarts with no data", func() { crash(a, "rm -r appendonlydir") })
	s.awaitPrimary(b)
	s.awaitWhole()

	s.backUp(b)
	s.survives("the primary restarts with older data", func() { crash(b, "rm -r appendonlydir; mv backup appendonlydir") })
	s.awaitPrimary(a)
	s.awaitWhole()
}

// backUp copies the primary's data, and waits until that copy is out of date.
func (s *redisSite) backUp(primary *rig.Node) {
	s.t.Helper()
	position := func() int {
		history := strings.TrimSpace(s.ask(primary, "FCALL_RO", "smd_history", "0"))
		step, _ := strconv.Atoi(history[strings.LastIndex(history, ":")+1:])
		return step
	}
	primary.MustRun("sh", "-ec", `cd "$0"; cp -a appendonlydir backup; sync -f .`, s.home(primary))
	old := position()
	s.Eventually("the data is newer than the backup", func() bool { return position() > old+3 })
}

// Nothing tells smd that the last primary has gone back in time, since the other copy's node is cut off.
func TestRedisLeavesACopyThatIsNewerThanThePrimaryAlone(t *testing.T) {
	s := startRedis(t, waitingClient)
	a, b := s.Nodes[0], s.Nodes[1]
	s.backUp(a)
	rows := s.writer.Acks()
	b.MustRun("nft", "add table ip peers; add chain ip peers input { type filter hook input priority 0; }; "+
		"add rule ip peers input tcp sport 7420 drop; add rule ip peers input tcp dport 7420 drop")
	a.Kill()
	a.MustRun("sh", "-ec", `cd "$0"; rm -r appendonlydir; mv backup appendonlydir`, s.home(a))
	a.Boot()
	s.writer.AwaitWrites(5)
	checkKept := func() {
		t.Helper()
		if lacks, err := s.writer.MissingAt(b.IP, rows); err != nil || len(lacks) > 0 {
			t.Fatalf("the newer copy has lost %d rows; error: %v", len(lacks), err)
		}
	}
	s.Eventually("the standby has reconnected by itself", func() bool {
		return strings.Contains(s.ask(a, "ACL", "LOG"), "standby-") || strings.Contains(s.ask(a, "INFO", "replication"), "state=online")
	})
	b.MustRun("nft", "delete table ip peers")
	s.Eventually("the standby follows, or refuses to", func() bool {
		return s.copyOf(b, a).Current || strings.Contains(s.log(b), "has writes that the primary lacks")
	})
	checkKept()

	// This is what the how-to tells the operator to do.
	a.MustSmd("lock", b.Name)
	b.MustRun("mv", s.data(b), s.data(b)+".other")
	a.MustSmd("unlock", b.Name)
	s.awaitCurrent(a, b)
}

// A standby is promoted while the data of a full resync is in its memory alone.
func TestRedisTakesWritesOnlyOnceItsDataIsOnDisk(t *testing.T) {
	s := startRedis(t, waitingClient)
	a, b := s.Nodes[0], s.Nodes[1]
	s.ask(b, "CONFIG", "SET", "rdb-key-save-delay", "4000000")
	// The primary takes no partial resync under a replication ID that it does not know.
	b.MustRun("sh", "-ec", `printf 'MULTI\nREPLICAOF NO ONE\nREPLICAOF %s 6379\nEXEC\n' $1 | REDISCLI_AUTH=$0 redis-cli`, s.password, a.IP)
	s.Eventually("the standby rewrites its file", func() bool { return strings.Contains(s.ask(b, "INFO", "persistence"), "aof_rewrite_in_progress:1") })
	s.writer.AwaitWrites(20)
	s.awaitCurrent(a, b)
	s.survives("a swact", func() { a.MustSmd("swact") })
	s.survives("the new primary reboots, and the old one is off", func() {
		a.Kill()
		b.Reboot()
	})
}

func TestRedisFailsOverWhenItIsFullOrFlushed(t *testing.T) {
	s := startRedis(t, plainClient)
	a, b := s.Nodes[0], s.Nodes[1]
	s.writer.Stop()
	s.ask(a, "FLUSHALL")
	s.ask(a, "SET", "last", "word")
	s.ask(b, "CONFIG", "SET", "maxmemory", "1")
	a.MustSmd("swact")
	s.awaitCurrent(a, b)
	if got := s.ask(b, "GET", "last") + " " + s.ask(b, "CONFIG", "GET", "maxmemory"); s.Active() != b || got != "word maxmemory\n1" {
		t.Errorf("%s is active, and %s says %q", s.Active(), b, got)
	}
	if r := b.Run(s.script, "init"); r.Code == 0 {
		t.Errorf("init ran beside a server: %s", r)
	}
}
