//go:build chaos

package bench

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"smd/internal/sys/clock"
	"smd/internal/testenv"
	"smd/test/rig"
	"smd/test/rig/dbrig"
)

const (
	primaryDies   = "PostgreSQL: the primary dies"
	switchover    = "PostgreSQL: a planned switchover"
	silentStandby = "PostgreSQL: the synchronous standby goes silent"
	rejoin        = "PostgreSQL: the dead primary rejoins unaided, from its boot"
	neverRejoins  = "PostgreSQL: dead primaries that have not rejoined 30 s after their boot"

	// databasePatience outlasts PostgreSQL's timeouts of 60 s, and the peers' reaction to them.
	databasePatience = 2 * time.Minute
	// What takes longer than longWait is only a timeout running out, or never ends. It is measured once.
	longWait = 30 * time.Second
)

// database is three synchronous copies of PostgreSQL under some manager.
type database interface {
	cluster() *rig.Cluster
	// client gives the writer's login, and the addresses that it tries.
	client() (dbrig.Database, []string)
	// boot starts the manager on a node that is down.
	boot(*rig.Node)
	// settle waits until both standbys stream and the manager is at rest. It returns one that commits wait for.
	settle() (standby *rig.Node)
	// switchOver carries out a planned move of the primary. It may return before that is over.
	switchOver(from, to *rig.Node)
}

// databaseContender is a manager with its settings.
type databaseContender struct {
	key, label string
	// start makes a cluster and boots it.
	start func(*bench) database
	// period is that of the manager's heartbeats.
	period time.Duration
	// firstSwitchoverOnly measures nothing else, and each on a new cluster.
	firstSwitchoverOnly bool
}

func init() {
	charted = append(charted, primaryDies, switchover)
	for _, k := range []databaseContender{smdPostgreSQL, patroni, pacemakerPAF, smdPAF, pacemakerPAFTuned, smdPAFTuned} {
		about := "a switchover, a silent standby, the primary's death and its return"
		if k.firstSwitchoverOnly {
			about = "a switchover, with standbys that reconnect sooner"
		}
		register(figure{name: "postgresql/" + k.key, about: about, order: 35, samples: 3, measure: k.measure})
	}
}

// databaseRun is what a contender has shown so far.
type databaseRun struct {
	databaseContender
	taken int
	// stallsLong and staysOut say that a silent standby, or a rejoin, has taken longer than longWait.
	stallsLong, staysOut bool
}

// measure keeps a cluster for as long as it is whole again after a sample.
func (k databaseContender) measure(b *bench) {
	run := &databaseRun{databaseContender: k}
	for run.taken < b.samples {
		before := run.taken
		b.part(fmt.Sprint("from-sample-", before+1), func(b *bench) {
			trial := run.newTrial(b)
			for whole := true; whole && run.taken < b.samples; run.taken++ {
				whole = trial.sample()
			}
		})
		if b.Failed() || run.taken == before {
			return
		}
	}
}

// databaseTrial is one cluster under a writer.
type databaseTrial struct {
	*databaseRun
	b      *bench
	db     database
	writer *dbrig.Writer
}

func (r *databaseRun) newTrial(b *bench) databaseTrial {
	db := r.start(b)
	db.settle()
	// The new databases must not be written out amid a sample.
	unix.Sync()
	login, hosts := db.client()
	return databaseTrial{r, b, db, dbrig.StartWriter(b, login, db.cluster().Client.Dial, hosts...)}
}

// sample throws each fault once, and reports whether the cluster is fit for more.
func (t databaseTrial) sample() bool {
	primary, standby := t.roles()
	t.gap(switchover, func() {
		t.db.switchOver(primary, standby)
		t.await(standby.Name+" is the primary", func() bool { return t.writable(standby) })
	})
	if t.firstSwitchoverOnly {
		return false
	}
	if !t.stallsLong {
		_, standby = t.roles()
		t.stallsLong = t.silence(standby) > longWait
	}
	primary, _ = t.roles()
	anyMoment(t.period)
	t.gap(primaryDies, primary.Kill)
	t.staysOut = t.staysOut || !t.rejoins(primary)
	return !t.staysOut
}

// roles waits for the cluster to settle, and returns its primary and a synchronous standby.
func (t databaseTrial) roles() (primary, standby *rig.Node) {
	standby = t.db.settle()
	t.writer.AwaitWrites(20)
	nodes := t.db.cluster().Nodes
	i := slices.IndexFunc(nodes, t.writable)
	if i < 0 {
		t.b.Fatal("no server accepts writes")
	}
	return nodes[i], standby
}

func (t databaseTrial) writable(n *rig.Node) bool {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	login, _ := t.db.client()
	session, err := dbrig.Connect(ctx, login, t.db.cluster().Client.Dial, n.IP)
	if err != nil {
		return false
	}
	defer session.Close()
	writable, err := session.Writable(ctx)
	return err == nil && writable
}

// await asks seldom, since each question costs the servers a process.
func (t databaseTrial) await(what string, done func() bool) {
	t.b.Helper()
	if !pollSlowly(databasePatience, done) {
		t.b.Fatalf("waited in vain until %s", what)
	}
}

func pollSlowly(limit time.Duration, done func() bool) bool {
	return rig.Poll(limit, func() bool {
		time.Sleep(100 * time.Millisecond)
		return done()
	})
}

// gap records the longest time between acknowledged writes, from a fault until
// a hundred more have followed it. A lost write fails the run.
func (t databaseTrial) gap(scenario string, fault func()) time.Duration {
	began := clock.Now()
	fault()
	t.writer.AwaitWritesWithin(databasePatience, 100)
	gap := t.writer.GapSince(began)
	t.writer.CheckNoneLost()
	t.b.addTime(scenario, t.label, gap)
	return gap
}

// silence drops what other servers send to a standby. Its manager's own traffic still passes.
func (t databaseTrial) silence(standby *rig.Node) time.Duration {
	nft := testenv.Program(t.b, "nft")
	gap := t.gap(silentStandby, func() {
		standby.MustRun(nft, "add table ip stream; add chain ip stream input { type filter hook input priority 0; }; "+
			"add rule ip stream input tcp sport 5432 iif eth0 drop")
	})
	standby.MustRun(nft, "delete table ip stream")
	// Until TCP tries again, the primary still lists a standby that lacks the latest rows.
	acks := t.writer.Acks()
	t.await(standby.Name+" has caught up", func() bool { return t.has(standby, acks) })
	return gap
}

func (t databaseTrial) has(n *rig.Node, acks []dbrig.Ack) bool {
	lacks, err := t.writer.MissingAt(n.IP, acks)
	return err == nil && len(lacks) == 0
}

// rejoins boots the dead primary, and waits until it has what the new one had acknowledged by then.
func (t databaseTrial) rejoins(dead *rig.Node) bool {
	acks := t.writer.Acks()
	booted := time.Now()
	t.db.boot(dead)
	back := pollSlowly(longWait, func() bool { return t.has(dead, acks) })
	if back {
		t.b.addTime(rejoin, t.label, time.Since(booted))
	} else {
		t.b.add(neverRejoins, t.label, 1, "")
	}
	t.writer.AwaitWrites(20)
	t.writer.CheckNoneLost()
	return back
}

// awaitStreams waits until a server that trusts the client has two standbys, and returns a synchronous one.
func awaitStreams(b *bench, c *rig.Cluster) *rig.Node {
	b.Helper()
	const query = `SELECT min(application_name) FILTER (WHERE sync_state IN ('sync', 'quorum'))
		FROM pg_stat_replication WHERE state = 'streaming' HAVING count(*) = 2`
	servers := fmt.Sprintf("host=%s,%s,%s user=postgres target_session_attrs=read-write connect_timeout=2", c.Nodes[0].IP, c.Nodes[1].IP, c.Nodes[2].IP)
	var answer rig.Result
	if !pollSlowly(databasePatience, func() bool {
		answer = c.Client.Run(rig.PostgreSQLBin(b)+"/psql", "-XAtc", query, servers)
		return c.Node(strings.TrimSpace(answer.Stdout)) != nil
	}) {
		b.Fatalf("waited in vain until both standbys stream: %s", answer)
	}
	return c.Node(strings.TrimSpace(answer.Stdout))
}
