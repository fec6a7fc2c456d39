//go:build chaos

package bench

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"time"

	"smd/test/rig"
)

// workload is what a contender keeps running: an address with a server behind
// it, or else that many chains of OCF Dummy resources.
type workload struct{ chains, length int }

var (
	web       = workload{}
	oneChain  = workload{chains: 1, length: 70}
	tenChains = workload{chains: 10, length: 7}
)

func dummyName(chain, link int) string { return fmt.Sprintf("dummy-%d-%d", chain, link) }

// stateDir is where Dummy keeps a file for each resource that runs on n.
func stateDir(n *rig.Node) string { return filepath.Join(n.Dir, "state") }

// awaitOn returns the moment at which all of w's resources run on n.
func (w workload) awaitOn(b *bench, n *rig.Node) time.Time {
	b.Helper()
	end := time.Now().Add(2 * rig.Patience)
	for chain := range w.chains {
		for last := filepath.Join(stateDir(n), dummyName(chain, w.length-1)); !rig.Exists(last); time.Sleep(2 * time.Millisecond) {
			if time.Now().After(end) {
				b.Fatalf("%s never appeared", last)
			}
		}
	}
	return time.Now()
}

// contender is a program with its settings.
type contender struct {
	// key names it in a figure's name, and label in the table.
	key, label string
	// prepare makes a cluster and starts nothing.
	prepare func(*bench, workload) system
}

// system is a contender's cluster. Its first two nodes can run the workload.
type system interface {
	cluster() *rig.Cluster
	// boot starts the program on nodes that are down.
	boot(...*rig.Node)
	// settle waits until the workload runs, and the other node could take over.
	settle()
	// move starts a planned move.
	move(from, to *rig.Node)
}

func (k contender) start(b *bench, w workload) (system, *rig.Cluster) {
	b.Helper()
	s := k.prepare(b, w)
	s.boot(s.cluster().Nodes...)
	s.settle()
	return s, s.cluster()
}

func newCluster(b *bench, opts rig.Options) *rig.Cluster {
	b.Helper()
	opts.PlainPriority = true
	opts.Instant = true
	c := rig.New(b, opts)
	for _, n := range c.Nodes {
		rig.Must(b, os.Mkdir(stateDir(n), 0o755))
	}
	return c
}

// serving returns the node that answers the client now, and the one that could take over.
func serving(c *rig.Cluster, client *rig.Probe) (active, standby *rig.Node) {
	if client.AwaitAnswerFrom(c.Nodes[:2]...).Node == c.Nodes[0].Name {
		return c.Nodes[0], c.Nodes[1]
	}
	return c.Nodes[1], c.Nodes[0]
}

// anyMoment spreads faults over the period of a contender's heartbeats.
func anyMoment(period time.Duration) { time.Sleep(100*time.Millisecond + rand.N(period)) }

var (
	smd     = smdWith("smd", "smd", "default")
	smdFast = smdWith("smd-fast", "smd, timing: fast", "fast")
)

type smdSystem struct {
	c *rig.Cluster
	// command is the last swact's.
	command *rig.Process
}

func smdWith(key, label, timing string) contender {
	return contender{key, label, func(b *bench, w workload) system {
		c := newCluster(b, rig.Options{Config: w.smdConfig(), Timing: timing})
		c.MakeCerts()
		return &smdSystem{c: c}
	}}
}

func (w workload) smdConfig() string {
	if w == web {
		return rig.WebConfig
	}
	var text strings.Builder
	text.WriteString("domains: [{name: controller, assume_stopped_after: 90s}]\ngroups:\n  - name: main\n    services:\n")
	for chain := range w.chains {
		needs := ""
		for link := range w.length {
			name := dummyName(chain, link)
			fmt.Fprintf(&text, `      - {name: %s, needs: [%s], ocf: {agent: "pacemaker:Dummy", monitor: {interval: 10s}, params: {state: "$DIR/${node.name}/state/%s"}}}`+"\n",
				name, needs, name)
			needs = name
		}
	}
	return text.String()
}

func (s *smdSystem) cluster() *rig.Cluster { return s.c }

func (s *smdSystem) boot(nodes ...*rig.Node) {
	for _, n := range nodes {
		n.Boot()
	}
}

func (s *smdSystem) settle() {
	if s.command != nil {
		s.command.MustSucceed()
	}
	s.c.AwaitHealthy()
}

func (s *smdSystem) move(from, to *rig.Node) { s.command = from.SpawnSmd("swact", "--to", to.Name) }
