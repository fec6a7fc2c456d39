//go:build chaos

package monitoring

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"smd/test/rig"
)

// pasteNext runs an alarm's next command in a shell, as it is printed.
func pasteNext(t *testing.T, n *rig.Node, kind string) {
	t.Helper()
	alarm := n.Await("the alarm "+kind+" is raised", rig.Raised(kind)).AlarmsOf(kind)[0]
	n.MustRun("sh", "-c", `smd() { "$0" "$@"; }; `+alarm.Next, rig.Binary(t))
	n.Await("the alarm "+kind+" has gone", rig.Cleared(kind))
}

func TestAServiceThatFailsItsCheckIsAnAlarmLongBeforeItsBudgetIsSpent(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: rig.WebConfig + `
        health: [{exec: [sh, -c, '! ls $DIR/sick'], interval: 200ms}]
`})
	n := c.Active()
	c.WriteFile("sick", "")
	s := n.Await("the service is down", rig.Raised("service-down"))
	if a := s.AlarmsOf("service-down")[0]; a.Severity != "critical" || a.Subject != "web" || s.Service("web", n).Restarts > 1 {
		t.Errorf("the status is %s", s)
	}
	rig.WantText(t, "the output", n.MustSmd("status"), "next: smd why web")
	rig.WantText(t, "the output", n.MustSmd("why", "web"), "next: smd logs web --node "+n.Name)
	rig.WantText(t, "the output", n.MustSmd("why", s.Domains[0].Name), "web on "+n.Name, "first in line")
	if r := n.Smd("wait", "--timeout", "300ms"); r.Code != 3 {
		t.Errorf("while the service is down: %s", r)
	}
	waiting := n.SpawnSmd("wait")
	_ = os.Remove(c.Path("sick"))
	rig.WantText(t, "the output", waiting.MustSucceed(), "all is well")
}

func TestAProgramThatIsDeletedOnAStandbyIsFoundAndItsNodePassedOver(t *testing.T) {
	t.Parallel()
	c := rig.New(t, rig.Options{Nodes: rig.ThreeControllers, Config: rig.WebConfig + `
      - name: tool
        exec: {command: ["$DIR/tool@${node.name}", infinity]}
`})
	sleep, _ := exec.LookPath("sleep")
	for _, n := range c.Nodes {
		if err := os.Symlink(sleep, c.Path("tool@"+n.Name)); err != nil {
			t.Fatal(err)
		}
	}
	c.Boot()
	c.AwaitHealthy()
	first, lacking, able := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	_ = os.Remove(c.Path("tool@" + lacking.Name))
	s := first.Await("the lack is found", rig.Raised("cannot-run"))
	rig.WantText(t, "the output", s.Member(lacking).Reason, "no failover can happen", "tool")
	rig.WantText(t, "the output", s.AlarmsOf("cannot-run")[0].Next, "scp -p "+first.IP+":", "# on "+lacking.Name)
	c.Eventually("only one node is a standby", func() bool { return !answers(c, lacking, "/standby") && answers(c, able, "/standby") })
	first.Kill()
	c.AwaitRunning("web", able)
}

func TestStatusSaysWhyNoFailoverCanHappenAndListsAnOutage(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: rig.WebConfig})
	active, standby, witness := c.Active(), c.Standby(), c.Node("witness")
	says := func(words string) {
		t.Helper()
		c.Eventually("status says "+words, func() bool { return strings.Contains(active.MustSmd("status"), words) })
	}
	active.MustSmd("pause")
	says("no failover can happen: automatic recovery is paused")
	pasteNext(t, active, "paused")

	witness.Isolate()
	says("no quorum would outlive " + active.Name + ", as witness is offline")
	says("next: ping -c 3 " + witness.IP)
	witness.StopDaemon(syscall.SIGINT)
	c.Heal()
	says("next: systemctl start smd   # on witness")
	if answers(c, standby, "/standby") {
		t.Error("/standby says that a failover would work")
	}

	standby.Kill()
	active.Await("the outage is an alarm", rig.Raised("service-down"))
	if screen := active.MustSmd("status"); strings.Contains(screen, "nothing to report") || !strings.Contains(screen, "down") {
		t.Errorf("the status is:\n%s", screen)
	}
	lost := active.Status().AgeSeconds
	active.RestartDaemon()
	if age := active.Status().AgeSeconds; age < lost {
		t.Errorf("data that was %.1f s old is called %.1f s old after a restart", lost, age)
	}
	c.Boot()
	c.AwaitHealthy()
	c.Eventually("the end of the outage is in the history", func() bool {
		return strings.Contains(witness.MustSmd("events"), "the no-quorum alarm for test has cleared")
	})
}

func TestALostQuorumIsRecordedInItsPlace(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: rig.WebConfig})
	alone, active := c.Standby(), c.Active()
	alone.Isolate()
	c.Eventually("the node has noted it", func() bool { return strings.Contains(alone.Log(), "no-quorum: ") })
	active.MustSmd("service", "reset", "web", "--reason", "meanwhile")
	c.Heal()
	var history []string
	place := func(words string) int {
		return slices.IndexFunc(history, func(line string) bool { return strings.Contains(line, words) })
	}
	c.Eventually("its end is in the history", func() bool {
		history = strings.Split(active.MustSmd("events", "--since", "1h"), "\n")
		return place("no-quorum alarm for test has cleared") >= 0
	})
	if began := place("no-quorum: " + alone.Name); began < 0 || began > place("meanwhile") {
		t.Errorf("the history is:\n%s", strings.Join(history, "\n"))
	}
}

func TestTheNextCommandEndsItsAlarm(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: "domains: [{name: controller, swact: {budget: 1}}]" + vimConfig})
	n := c.Nodes[0]
	for kind, cause := range map[string][]string{
		"service-stopped": {"service", "stop", "vim"}, "unmanaged": {"service", "unmanage", "vim"},
		"node-locked": {"lock", "controller-1"}, "no-standby": {"lock", "controller-1"},
	} {
		n.MustSmd(cause...)
		pasteNext(t, n, kind)
		n.MustSmd("wait")
	}

	// The fault follows the service, and then passes. The mark that it leaves refuses a swact, so status must not be content.
	c.Break("vim", 100*time.Millisecond)
	n.Await("it is quarantined", rig.Raised("crash-loop"))
	rig.WantText(t, "the output", n.MustSmd("why", "vim"), "next: smd service reset vim", "'smd logs vim'")
	c.Mend("vim")
	pasteNext(t, n, "failed-on-standby")
	pasteNext(t, n, "swact-budget-spent")
	n.MustSmd("wait")

	for kind, plan := range map[string]string{
		"strategy-paused":       "{name: a, run: [ls, $DIR/mended], on_failure: pause}",
		"strategy-abort-failed": `{name: a, run: ["false"], undo: [ls, $DIR/mended]}`,
		"strategy-failed":       `{name: a, run: ["false"]}`,
	} {
		_ = os.Remove(c.Path("mended"))
		n.Smd("strategy", "delete", "--force")
		n.MustSmd("strategy", "create", c.WriteFile("plan.yaml", strings.ReplaceAll("name: p\nstages: [{name: s, steps: ["+plan+"]}]", "$DIR", c.Dir)))
		n.Smd("strategy", "apply")
		n.Await("the step has failed", rig.Raised(kind))
		c.WriteFile("mended", "")
		alarm := n.Status().AlarmsOf(kind)[0]
		n.Run("sh", "-c", `smd() { "$0" "$@"; }; `+alarm.Next, rig.Binary(t))
		n.Await("the alarm "+kind+" has gone", rig.Cleared(kind))
	}
}

func TestTheHistoryHasTheLoginUserAndTheReason(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: rig.WebConfig})
	n := c.Active()
	n.MustRun("env", "SUDO_USER=operator1", rig.Binary(t), "swact", "--reason", "new kernel")
	rig.WantText(t, "the output", n.MustSmd("events", "--since", "5m"), "requested by root@"+n.Name+" (operator1): new kernel")
	for _, args := range [][]string{{"events", "--since", "2999-01-01"}, {"events", "-f", "-n", "0", "--kind", "swact", "--timeout", "300ms"}} {
		if old := n.MustSmd(args...); strings.Contains(old, "new kernel") {
			t.Errorf("%v gave %s", args, old)
		}
	}
	rig.WantText(t, "the output", n.Smd("pause", "--reason", strings.Repeat("x", 513)).String(), "may have 512")
}

func TestAPlanIsCheckedAndListedInItsTrueOrder(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Config: rig.WebConfig})
	n := c.Active()
	create := func(top, program string, flags ...string) rig.Result {
		plan := c.WriteFile("plan.yaml", "name: p\n"+top+"stages: [{name: s, nodes: controllers, steps: [{name: a, run: ['"+program+"']}]}]")
		return n.Smd(append([]string{"strategy", "create", plan, "--dry-run"}, flags...)...)
	}
	listed := create("", "true").Stdout
	if standbyAt := strings.LastIndex(listed, c.Standby().Name); standbyAt < 0 || strings.LastIndex(listed, n.Name) < standbyAt {
		t.Errorf("the active is not the last in:\n%s", listed)
	}
	rig.WantText(t, "the output", create("ignore_alarms: [node-lcoked]\n", "true").String(), "node-locked")
	rig.WantText(t, "the output", create("", "/no/such/program").String(), "no node has the program /no/such/program")
	_ = os.Symlink("/bin/true", c.Path("only@"+c.Standby().Name))
	for _, r := range []rig.Result{create("", "/no/such/program", "--force"), create("", c.Path("only@${node.name}"))} {
		if r.Code != 0 {
			t.Error(r)
		}
	}
}

func TestOutputOutlastsAPowerCutAndWaitsForNoDisk(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.Options{Disks: true, Config: rig.WebConfig + `
      - name: app
        exec: {command: [sh, -c, 'echo run $SMD_EPOCH begins; exec sleep infinity']}
`})
	first, second := c.Active(), c.Standby()
	c.Eventually("the output is saved", func() bool {
		saved, _ := os.ReadFile(first.DataDir + "/output/app.log")
		return strings.Contains(string(saved), "run 1 begins")
	})
	first.MustSmd("service", "restart", "app") // its commits come after the file's sync has begun
	first.Kill()
	c.AwaitRunning("web", second)
	first.Boot()
	c.AwaitHealthy()
	rig.WantText(t, "the output", second.MustSmd("logs", "app", "--node", first.Name), "run 1 begins")

	second.MustSmd("swact")
	c.Eventually("old and new lines are shown once each", func() bool {
		lines := strings.Split(strings.TrimSpace(second.MustSmd("logs", "app")), "\n")
		return lines[0] == "run 1 begins" && slices.Index(lines, "run 3 begins") == len(lines)-1
	})

	first.HangDisk()
	c.Crash("web")
	run := c.AwaitRunning("web", first)
	c.Throughout(3*time.Second, "the guard answers and keeps the lease", func() bool {
		return strings.Contains(first.MustSmd("logs", "app"), "run 3 begins") && c.AwaitRunning("web", first).Epoch == run.Epoch
	})
	first.MendDisk()
}
