//go:build chaos

package maintenance

import (
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"smd/test/rig"
)

func TestALockTakesNothingWhileAnApplyRuns(t *testing.T) {
	s := newSite(t, rig.Options{Config: services + "hooks:\n  - {name: taint, on: before-lock, command: [touch, $DIR/tainted]}\n"})
	apply := s.work(s.active, "platform-integ-apps", "--progress", "2 of 5 charts")
	s.says(s.witness.MustSmd("lock", s.standby.Name, "--dry-run"), "job platform-integ-apps", "taint", "stop every service")
	lock := s.witness.SpawnSmd("lock", s.standby.Name, "--reason", "new kernel")
	lock.AwaitOutput("job platform-integ-apps of root@controller-0, running for")
	s.says(lock.Output(), "2 of 5 charts")

	s.fails(s.active.Smd("job", "run", "late", "--no-wait", "--", "true"), "controller-1 is being locked", "new kernel")
	s.active.MustSmd("job", "run", "elsewhere", "--node", s.active.Name, "--no-wait", "--", "true")
	late := s.active.SpawnSmd("job", "run", "late", "--node", s.standby.Name, "--", "true")
	s.awaitJob(s.witness, "late", "waiting")
	s.says(s.standby.MustSmd("status"), "locking", "platform-integ-apps")
	s.says(s.standby.MustSmd("why", s.standby.Name), "waiting for job platform-integ-apps")
	s.Throughout(time.Second, "the standby is untouched", func() bool {
		return s.RunsOn("agent", s.standby) && !lock.Ended() && s.active.Run("test", "-e", s.Path("tainted")).Code != 0
	})

	apply.end()
	s.says(lock.MustSucceed(), "controller-1 is locked")
	s.active.MustRun("test", "-e", s.Path("tainted"))
	if s.RunsOn("agent", s.standby) || late.Ended() {
		t.Fatal("something runs on the locked node")
	}
	s.says(s.active.MustSmd("alarms"), "controller-1 is locked by root@witness (new kernel)")
	s.active.MustSmd("job", "run", "others", "--no-wait", "--", "true")

	s.active.MustSmd("unlock", s.standby.Name)
	if st := s.witness.Status(); !st.Settled() {
		t.Fatalf("the unlock returned before the node was ready:\n%s", st)
	}
	late.MustSucceed()
}

func TestWorkOnADeadNodeBlocksNothingAndCannotComeBack(t *testing.T) {
	s := usualSite(t)
	s.work(s.standby, "rollout", "--ttl", "2s")
	s.work(s.standby, "deployer", "--ttl", "10m", "--grace", "100ms")
	stale := s.job(s.active, "rollout").Token
	s.standby.Kill()

	s.says(s.active.MustSmd("job", "cancel", "deployer", "--force"), "cancelled")
	s.active.MustSmd("job", "run", "rollout", "--", "true")
	s.says(s.active.MustSmd("job", "list"), "rollout", "lost")
	s.active.MustSmd("lock", s.standby.Name)

	s.standby.Boot()
	s.standby.Await("it is back", rig.Online(s.standby))
	s.fails(s.standby.Smd("job", "renew", stale), "is dead", "lost")
	s.fails(s.standby.Smd("job", "finish", stale), "is dead")
	s.fails(s.standby.Run("env", "SMD_JOB="+stale, rig.Binary(t), "unlock", "--socket", s.standby.Socket, s.standby.Name), "not running")
	if s.RunsOn("agent", s.standby) {
		t.Fatal("the node started a service although it was locked while it was off")
	}
}

func TestLockingTheActiveSwactsFirstAndAJobMayDoSo(t *testing.T) {
	s := usualSite(t)
	script := s.WriteFile("patch", `#!/bin/sh -e
$SMD lock controller-0
$SMD job run child --node controller-0 --no-wait -- true
$SMD job renew --progress patched
`)
	s.witness.MustSmd("job", "run", "patch", "--", script)
	s.AwaitRunning("web", s.standby)
	s.AwaitRunning("agent", s.standby)
	if job := s.job(s.witness, "patch"); job.Progress != "patched" || job.Notice != "" {
		t.Errorf("the job is %+v", job)
	}
	s.fails(s.witness.Smd("lock", s.standby.Name), "last controller")
	s.fails(s.witness.Smd("swact", "--force"), "it is locked")

	s.standby.Kill()
	s.active.Await("the standby is missed", rig.Offline(s.standby))
	s.Throughout(time.Second, "the locked node runs nothing", func() bool { return len(s.Running("*")) == 0 })
	s.active.MustSmd("unlock", s.active.Name)
	s.AwaitRunning("web", s.active)
}

func TestAWaitingLockCanBeInterruptedTimeOutOrBeForced(t *testing.T) {
	s := usualSite(t)
	backup := s.work(s.active, "backup", "--grace", "2s")
	lock := s.witness.SpawnSmd("lock", s.standby.Name)
	lock.AwaitOutput("job backup")
	lock.Signal(syscall.SIGINT)
	s.fails(lock.Wait(), "took it back", "job backup")
	s.witness.MustSmd("job", "run", "next", "--no-wait", "--", "true")

	s.fails(s.witness.Smd("lock", s.standby.Name, "--deadline", "300ms"), "gave up", "job backup")
	s.fails(s.witness.Smd("lock", s.standby.Name, "--timeout", "300ms"), "was not locked", "job backup")
	s.awaitAdmin(s.active, s.standby, "unlocked")

	s.witness.MustSmd("lock", s.standby.Name, "--force")
	if backup.alive() > 0 {
		t.Error("the forced lock went on before the command had ended")
	}
	if r := backup.Wait(); r.Code != 128+int(syscall.SIGTERM) {
		t.Errorf("the cancelled job ended so: %s", r)
	}
	s.says(backup.Output()+s.active.MustSmd("events"), "ended the command", "who forced the lock of controller-1")
}

func TestAPlannedSwactWaitsForJobsAndAFailoverTellsThem(t *testing.T) {
	s := usualSite(t)
	first := token(s.witness, "first")
	s.fails(s.witness.Smd("swact", "--timeout", "300ms"), "job first")
	swact := s.witness.SpawnSmd("swact")
	swact.AwaitOutput("waiting for job first")
	s.fails(s.witness.Smd("job", "start", "second", "--no-wait"), "planned swact")
	s.Throughout(500*time.Millisecond, "nothing moves", func() bool { return s.RunsOn("web", s.active) })
	s.witness.MustSmd("job", "finish", first)
	swact.MustSucceed()
	s.AwaitHealthy()

	// Nor does a lock that is still waiting keep its node from taking over.
	second := s.work(s.witness, "second")
	s.witness.MustSmd("lock", s.active.Name, "--no-wait")
	s.standby.Kill()
	s.AwaitRunning("web", s.active)
	second.AwaitOutput("failover from controller-1 to controller-0")
	second.end()
	s.witness.Await("the lock waits for another controller", func(st rig.Status) bool {
		return strings.Contains(st.Member(s.active).Lock.WaitingFor, "last controller")
	})
	s.standby.Boot()
	s.awaitAdmin(s.witness, s.active, "locked")
	s.AwaitRunning("web", s.standby)
}

func TestQuorumDecidesWhichNodeMayBeLocked(t *testing.T) {
	s := usualSite(t)
	racers := []*rig.Process{s.active.SpawnSmd("lock", s.witness.Name), s.witness.SpawnSmd("lock", s.standby.Name)}
	if codes := []int{racers[0].Wait().Code, racers[1].Wait().Code}; !slices.Contains(codes, 0) || !slices.Contains(codes, 1) {
		t.Fatalf("exactly one of two locks should win:\n%s\n%s", racers[0].Output(), racers[1].Output())
	}
	s.active.MustSmd("unlock", s.witness.Name)
	s.active.MustSmd("unlock", s.standby.Name)

	s.witness.Kill()
	s.active.Await("the witness is missed", rig.Offline(s.witness))
	s.active.MustSmd("lock", s.standby.Name, "--dry-run")
	s.active.MustSmd("lock", s.witness.Name, "--owner", "rebooter")

	// The lock's owner never comes back to release it.
	s.says(s.standby.MustSmd("why", s.witness.Name), "rebooter asked for the lock")
	s.fails(s.standby.Smd("unlock", s.witness.Name), "only its owner")
	s.standby.MustSmd("unlock", s.witness.Name, "--force")
	s.says(s.active.MustSmd("events"), "root@controller-1 overrode the owner")

	// With the witness down, the standby hands its vote over as it is locked.
	s.active.MustSmd("lock", s.standby.Name)
	s.standby.Kill()
	s.active.Await("the standby is missed", rig.Offline(s.standby))
}

func TestLocksJobsAndDeadlinesSurviveAPowerCut(t *testing.T) {
	s := newSite(t, rig.Options{Config: services, Disks: true})
	apply := token(s.active, "apply")
	s.witness.MustSmd("lock", s.standby.Name, "--no-wait", "--reason", "new kernel")
	s.active.MustSmd("job", "start", "overdue", "--node", s.active.Name, "--ttl", "10m", "--deadline", "4s")
	s.PowerCut()
	s.Boot()
	s.AwaitRunning("web", s.active)
	s.awaitJob(s.witness, "overdue", "cancelling")
	s.says(s.awaitAdmin(s.active, s.standby, "locking").Member(s.standby).Reason, "new kernel", "job apply")
	s.active.MustSmd("job", "finish", apply)
	s.awaitAdmin(s.active, s.standby, "locked")

	starts := len(s.Runs("agent"))
	s.PowerCut()
	s.Boot()
	s.AwaitRunning("web", s.active)
	s.active.Await("the locked node is back", func(st rig.Status) bool { return st.Service("agent", s.standby).Reason == "controller-1 is locked" })
	for _, run := range s.Runs("agent")[starts:] {
		if run.Node == s.standby.Name {
			t.Error("the locked node started a service after the power cut")
		}
	}
}

func TestOnOneNodeALockBarsJobsAndKeepsServices(t *testing.T) {
	s, n := alone(t)
	n.MustSmd("lock", n.Name, "--reason", "by hand")
	s.fails(n.Smd("job", "run", "apply", "--no-wait", "--", "true"), "controller-0 is locked")
	s.fails(n.Smd("unlock", n.Name, "--owner", "upgrade"), "by hand")
	s.fails(n.Smd("lock", n.Name, "--owner", "upgrade"), "by hand")
	n.MustSmd("unlock", n.Name)
	n.MustSmd("job", "run", "apply", "--no-wait", "--", "true")
	if len(s.Runs("*")) != 2 || len(s.Running("*")) != 2 {
		t.Errorf("services were disturbed: %v", s.Runs("*"))
	}
}

func TestBadInputIsRefusedAndChangesNothing(t *testing.T) {
	s, n := alone(t)
	for command, cause := range map[string]string{
		"lock nobody":                                   "the nodes are controller-0",
		"unlock nobody":                                 "there is no node",
		"lock controller-0 --deadline -1s":              "must be between",
		"lock controller-0 --reason " + longWord:        "may have 512",
		"job start a --node nobody":                     "there is no node",
		"job start a --ttl 1ms":                         "must be between 1s and 24h",
		"job start a --ttl 0s":                          "at least 1s",
		"job start a --ttl 2000000h":                    "must be between 1s and 24h",
		"job start a/b":                                 "no name for a job",
		"job renew a@12345678":                          "no job has the token",
		"job finish a":                                  "no job has the token",
		"job cancel a":                                  "there is no job",
		"job run a --grace 1h -- touch " + s.Path("no"): "must be between",
	} {
		s.fails(n.Smd(strings.Fields(command)...), cause)
	}
	if events := n.MustSmd("events"); strings.Contains(events, "job-") || strings.Contains(events, "lock-") || n.Run("test", "-e", s.Path("no")).Code == 0 {
		t.Errorf("something changed:\n%s", events)
	}
}

var longWord = strings.Repeat("x", 600)
