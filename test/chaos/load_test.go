//go:build chaos

package chaos

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"smd/test/rig"
)

// standing gives the nice value of each thread of a process, and its OOM score.
func standing(t *testing.T, pid int) (nices map[int]bool, score int) {
	t.Helper()
	nices = map[int]bool{}
	threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
	for _, thread := range threads {
		id, _ := strconv.Atoi(thread.Name())
		if inverted, err := unix.Getpriority(unix.PRIO_PROCESS, id); err == nil {
			nices[20-inverted] = true
		}
	}
	text := rig.ReadFile(t, fmt.Sprintf("/proc/%d/oom_score_adj", pid))
	score, _ = strconv.Atoi(strings.TrimSpace(text))
	return nices, score
}

func TestSmdComesFirstAndItsServicesDoNot(t *testing.T) {
	s := newSite(t, rig.Options{PlainPriority: true, Config: rig.WebConfig + `
      - {name: minor, impact: minor, exec: {command: [$STANDIN]}}
      - {name: parent, exec: {command: [/bin/sh, -c, 'setsid sleep infinity & echo $! >$DIR/child; wait']}}
      - {name: checked, exec: {command: [$STANDIN]}, health: [{exec: [/bin/sh, -c, 'sleep 0.2; nice >$DIR/check.new; mv $DIR/check.new $DIR/check']}]}
`})
	number := func(file string) int {
		text, _ := os.ReadFile(s.Path(file))
		n, err := strconv.Atoi(strings.TrimSpace(string(text)))
		if err != nil {
			t.Fatal(file, err)
		}
		return n
	}
	var own int
	for _, pid := range []int{s.active.Daemon().PID, s.active.GuardPID()} {
		nices, score := standing(t, pid)
		if len(nices) != 1 || !nices[-20] {
			t.Errorf("the threads of smd have the nice values %v", nices)
		}
		own = score
	}
	scores := map[string]int{}
	for name, pid := range map[string]int{"web": s.AwaitRunning("web", s.active).PID, "minor": s.AwaitRunning("minor", s.active).PID, "child": number("child")} {
		nices, score := standing(t, pid)
		if len(nices) != 1 || !nices[0] || score <= own || score < 0 {
			t.Errorf("%s has inherited the nice values %v, and has the OOM score %d beside smd's %d", name, nices, score, own)
		}
		scores[name] = score
	}
	if scores["minor"] <= scores["web"] || number("check") != 0 {
		t.Errorf("the OOM scores are %v, and a check runs at nice %d", scores, number("check"))
	}
}

// exhaust has a minor service start 600 workers on an active with a limit. Once it has suffered, nothing else may have.
func exhaust(t *testing.T, worker string, limit func(*rig.Node), suffered func(site) bool) {
	hog := "      - {name: hog, impact: minor, exec: {command: [bash, $DIR/hog]}}\n"
	c := rig.New(t, rig.Options{Config: rig.WebConfig + hog})
	c.WriteFile("hog", fmt.Sprintf("until [ -e %s ]; do sleep 0.1; done; for i in {1..600}; do %s & done; wait", c.Path("go"), worker))
	c.Boot()
	c.AwaitHealthy()
	s := site{Cluster: c, t: t, active: c.Nodes[0], standby: c.Nodes[1]}
	// smd counts a program as started before the judge sees it.
	c.AwaitRunning("web", s.active)
	undisturbed, guard := s.undisturbed(), s.active.GuardPID()
	limit(s.active)
	c.WriteFile("go", "")
	c.Eventually("the hog has suffered", func() bool { return suffered(s) })
	if !undisturbed() || !s.active.DaemonRuns() || s.active.GuardPID() != guard {
		t.Errorf("more than the hog has suffered: %s", s.standby.Status())
	}
}

// Each worker is smaller than smd, which the kernel would otherwise pick.
//
// The test runs alone. At the limit smd waits for memory until a worker has been killed, which is work done at the
// workers' own priority, and the daemons of other tests would take the processor from them.
//
// The workers' program is read before the limit is set. If its pages counted against the limit, the kernel would drop
// and reread them for seconds before it killed anything, and smd does not keep its lease through that.
func TestAMinorServiceThatExhaustsTheMemorySuffersAlone(t *testing.T) {
	const hold = `$held = "x" x 3e6`
	limit := func(n *rig.Node) {
		n.MustRun("perl", "-e", hold+"; sleep 0")
		n.LimitMemory(150 << 20)
	}
	exhaust(t, "(perl -e '"+hold+"; sleep' || echo >>$DIR/killed)", limit, func(s site) bool {
		killed, _ := os.ReadFile(s.Path("killed"))
		return len(killed) >= 20
	})
}

func TestAMinorServiceThatExhaustsThePIDsSuffersAlone(t *testing.T) {
	t.Parallel()
	exhaust(t, "sleep infinity", func(n *rig.Node) { n.LimitPIDs(300) }, func(s site) bool {
		return strings.Count(s.standby.MustSmd("events"), "as its node has run out") >= 2
	})
}

func TestAFarWitnessStillGivesAFailover(t *testing.T) {
	s := usualSite(t)
	undisturbed := s.undisturbed()
	s.witness.Delay(300 * time.Millisecond)
	s.Throughout(3*lease, "the delay stops nothing", undisturbed)
	s.AwaitHealthy()
	s.active.Kill()
	s.awaitTakeover(s.standby)
}

func TestAFarWitnessThatReturnsStopsNothing(t *testing.T) {
	s := usualSite(t)
	undisturbed := s.undisturbed()
	s.witness.StopDaemon(syscall.SIGINT)
	s.witness.Delay(250 * time.Millisecond)
	s.witness.Boot()
	s.active.Await("the witness is back", rig.Online(s.witness))
	s.Throughout(4*lease, "its return stops nothing", undisturbed)
}

func TestAWitnessThatIsTooFarIsAnAlarm(t *testing.T) {
	s := usualSite(t)
	s.witness.Delay(700 * time.Millisecond)
	status := s.standby.Await("the distance is an alarm", rig.Raised("link-slow"))
	rig.WantText(t, "the alarm", status.AlarmsOf("link-slow")[0].Reason, "witness", "timing: wan")
}
