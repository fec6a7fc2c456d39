//go:build chaos

package maintenance

import (
	"syscall"
	"testing"
	"time"

	"smd/internal/api"
	"smd/test/rig"
)

func TestJobRunIsTransparent(t *testing.T) {
	s, n := alone(t)
	r := n.Run("sh", "-c", `echo in | "$0" --socket "$1" job run echo -- sh -c 'cat; echo $SMD_JOB; echo err >&2; echo more >&3; exit 7' 3>&1`, rig.Binary(t), n.Socket)
	if job := s.job(n, "echo"); r.Code != 7 || r.Stdout != "in\n"+job.Token+"\nmore\n" || r.Stderr != "err\n" || job.State != "failed" {
		t.Errorf("the job is %+v, and the command ended so: %s", job, r)
	}
	if r := n.Smd("job", "run", "missing", "--", "/no/such/program"); r.Code != 127 {
		t.Errorf("a missing program ended so: %s", r)
	}
	for _, sig := range []syscall.Signal{syscall.SIGTERM, syscall.SIGUSR1} {
		p := n.SpawnSmd("job", "run", "trap", "--", "sh", "-c", `trap 'exit 42' TERM USR1; echo ready; sleep 100 & wait`)
		p.AwaitOutput("ready")
		p.Signal(sig)
		if p.Wait().Code != 42 {
			t.Errorf("after %s the command ended so: %s", sig, p.Wait())
		}
	}
}

func TestJobsOfOneNameTakeTurnsAndCirclesAreRefused(t *testing.T) {
	s, n := alone(t)
	first := token(n, "a")
	s.fails(n.Smd("job", "start", "a", "--no-wait"), "job a of root@controller-0 is running")
	s.fails(n.Smd("job", "start", "a", "--timeout", "200ms"), "stopped waiting")
	var waiters []*rig.Process
	for i, word := range []string{"one", "two", "three"} {
		waiters = append(waiters, n.SpawnSmd("job", "run", "a", "--", "sh", "-c", "echo "+word+" >> "+s.Path("turns")))
		n.Await(word+" waits", func(st rig.Status) bool { return len(st.Jobs) == i+2 })
	}
	n.MustSmd("job", "finish", first)
	for _, p := range waiters {
		p.MustSucceed()
	}
	if got := s.Written("turns"); got != "one\ntwo\nthree\n" {
		t.Errorf("the turns went %q", got)
	}

	inside := func(job string, args ...string) *rig.Process {
		return n.Spawn("env", append([]string{"SMD_JOB=" + job, rig.Binary(t), "--socket", n.Socket}, args...)...)
	}
	a, b := token(n, "a"), token(n, "b")
	s.fails(inside(a, "job", "start", "a").Wait(), "which it runs in")
	lock := inside(a, "lock", n.Name)
	lock.AwaitOutput("job b")
	s.fails(inside(b, "job", "start", "a").Wait(), "job a, which waits for job b")
	inside(b, "job", "run", "child", "--no-wait", "--", "true").MustSucceed()
	n.MustSmd("job", "finish", b)
	lock.MustSucceed()
}

// awaitEndBeforeLoss checks that the command is gone by the time that anyone sees its job ended.
func (s site) awaitEndBeforeLoss(asked *rig.Node, w work) {
	s.t.Helper()
	job := s.job(asked, w.name)
	s.Eventually("job "+w.name+" ends", func() bool {
		if now, err := asked.API.AwaitJob(s.t.Context(), api.Job{Token: job.Token, State: "running", Notice: job.Notice}, time.Second); err == nil {
			job = now
		}
		return job.State != "running"
	})
	if w.alive() > 0 {
		s.t.Errorf("job %s is %s, but its command still runs", w.name, job.State)
	}
}

func TestTheCommandNeverOutlivesItsClaim(t *testing.T) {
	s := usualSite(t)
	for name, fault := range map[string]func(work){
		"killed":            func(w work) { w.Signal(syscall.SIGKILL) },
		"frozen":            func(w work) { w.Signal(syscall.SIGSTOP) },
		"supervisor-killed": func(w work) { _ = syscall.Kill(w.pid("supervisor"), syscall.SIGKILL) },
	} {
		w := s.work(s.standby, name, "--ttl", "3s")
		fault(w)
		s.awaitEndBeforeLoss(s.active, w)
	}
	w := s.work(s.standby, "cut-off", "--ttl", "3s")
	s.standby.Isolate()
	s.awaitEndBeforeLoss(s.active, w)
	if r := w.Wait(); r.Code == 0 {
		t.Errorf("the command was cut short, but job run ended so: %s", r)
	}
	s.says(w.Output(), "could not be renewed")
}

func TestAJobRidesOutARestartAndAnElection(t *testing.T) {
	s := usualSite(t)
	w := s.work(s.standby, "long", "--ttl", "6s")
	s.standby.RestartDaemon()
	s.AwaitHealthy()
	leader := s.Leader()
	leader.StopDaemon(syscall.SIGKILL)
	leader.Boot()
	s.Throughout(6*time.Second, "the command runs", func() bool { return w.alive() == 2 })
	w.end()
	s.awaitJob(s.active, "long", "finished")
}

func TestTimeWithoutQuorumDoesNotCountAgainstAJob(t *testing.T) {
	s := usualSite(t)
	apply := token(s.active, "apply", "--ttl", "4s")
	s.active.Isolate()
	s.standby.Isolate()
	s.active.Await("quorum is lost", func(st rig.Status) bool { return !st.Quorum })
	s.Throughout(5*time.Second, "the job is listed", func() bool { return s.job(s.active, "apply").State == "running" })
	s.Heal()
	s.active.Await("quorum is back", func(st rig.Status) bool { return st.Quorum })
	s.active.MustSmd("job", "renew", apply)
}
