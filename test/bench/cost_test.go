//go:build chaos

package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"smd/test/rig"
)

const (
	idleMemory = "Idle with 70 OCF services: the active's daemons, PSS"
	// Each service is monitored once in this time.
	idleWindow = 10 * time.Second
)

func init() {
	charted = append(charted, idleMemory)
	compare(70, "idle", "the active's cost with 70 services", smd, 2, measureIdle)
	compare(71, "idle", "the active's cost with 70 services", pacemaker, 2, measureIdle)
	register(figure{name: "scale", about: "100 and 1,000 services on 3 and 7 nodes", order: 90, samples: 3, measure: measureScale})
}

func measureIdle(b *bench, k contender) {
	s := k.prepare(b, tenChains)
	c := s.cluster()
	active := c.Nodes[0]
	if k.key == smd.key {
		giveOwnBinary(b, active)
	}
	s.boot(c.Nodes...)
	s.settle()
	tenChains.awaitOn(b, active)
	time.Sleep(3 * time.Second) // for the last writes of the start
	daemons := processesNamed(active, "smd", "corosync", "pacemaker")
	for range b.samples {
		cpu := cpuTime(daemons)
		written := sum(daemons, "io", "write_bytes:")
		start := time.Now()
		time.Sleep(idleWindow)
		b.add(idleMemory, k.label, mebibytes(daemons, "Pss:"), "MiB")
		b.add("Idle with 70 OCF services: the active's daemons, RSS", k.label, mebibytes(daemons, "Rss:"), "MiB")
		b.add("Idle with 70 OCF services: the active's daemons, share of a core", k.label, 100*(cpuTime(daemons)-cpu).Seconds()/time.Since(start).Seconds(), "%")
		b.add("Idle with 70 OCF services: written to disk in 10 s", k.label, (sum(daemons, "io", "write_bytes:")-written)/1024, "KiB")
	}
}

// giveOwnBinary keeps PSS from sharing the program's pages with the other nodes, which a real host cannot.
func giveOwnBinary(b *bench, n *rig.Node) {
	n.Binary = filepath.Join(n.Dir, "smd")
	n.MustRun("cp", rig.Binary(b), n.Binary)
	n.MustRun("sync", n.Binary)
}

// processesNamed lists the node's processes whose program's name starts with one of the prefixes.
func processesNamed(n *rig.Node, prefixes ...string) []int {
	var pids []int
	for _, pid := range n.PIDs() {
		program, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid))
		for _, prefix := range prefixes {
			if strings.HasPrefix(filepath.Base(program), prefix) {
				pids = append(pids, pid)
			}
		}
	}
	return pids
}

// sum adds up the number after key in one /proc file of each process.
func sum(pids []int, file, key string) (total float64) {
	for _, pid := range pids {
		text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
		_, rest, _ := strings.Cut(string(text), "\n"+key)
		total += firstNumber(rest)
	}
	return total
}

func firstNumber(text string) float64 {
	for field := range strings.FieldsSeq(text) {
		number, _ := strconv.ParseFloat(field, 64)
		return number
	}
	return 0
}

func mebibytes(pids []int, key string) float64 { return sum(pids, "smaps_rollup", key) / 1024 }

// cpuTime leaves out the processes' children, which are the agents.
func cpuTime(pids []int) (total time.Duration) {
	for _, pid := range pids {
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))
		for _, thread := range threads {
			text, _ := os.ReadFile(thread)
			total += time.Duration(firstNumber(string(text)))
		}
	}
	return total
}

// sleepers is a config of that many idle processes, in chains of ten.
func sleepers(count int) string {
	var text strings.Builder
	text.WriteString("groups:\n  - name: main\n    services:\n")
	for i := range count {
		needs := ""
		if i%10 > 0 {
			needs = fmt.Sprint("service-", i-1)
		}
		fmt.Fprintf(&text, "      - {name: service-%d, needs: [%s], exec: {command: [/bin/sleep, infinity]}}\n", i, needs)
	}
	return text.String()
}

func measureScale(b *bench) {
	for _, size := range [][2]int{{100, 3}, {1000, 3}, {100, 7}, {1000, 7}} {
		label := fmt.Sprintf("%d services, %d nodes", size[0], size[1])
		b.part(label, func(b *bench) {
			nodes := []string{"witness"}
			for i := range size[1] - 1 {
				nodes = append(nodes, fmt.Sprint("controller-", i))
			}
			c := newCluster(b, rig.Options{Config: sleepers(size[0]), Nodes: nodes})
			from, to := c.Nodes[1], c.Nodes[2]
			giveOwnBinary(b, from)
			giveOwnBinary(b, to)
			c.Boot()
			c.AwaitHealthy()
			for range b.samples {
				start := time.Now()
				from.MustSmd("swact", "--to", to.Name)
				b.addTime("Growth: smd swact from start to end", label, time.Since(start))
				b.add("Growth: the active's daemon and guard, PSS", label, mebibytes(processesNamed(to, "smd"), "Pss:"), "MiB")
				from.Await("the cluster has settled", rig.Status.Settled)
				from, to = to, from
			}
		})
	}
}
