package maintenance

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"smd/internal/ha"
	"smd/internal/ha/kv"
	"smd/internal/state"
	_ "smd/internal/testenv/seeded"
)

// racers is nodes that decide by views of any age.
type racers struct {
	*world
	t *rapid.T
}

func (r racers) behind() int { return rapid.IntRange(0, 3).Draw(r.t, "behind") }

func (r racers) node() string {
	return rapid.SampledFrom(r.cluster(0).Config.NodeNames()).Draw(r.t, "node")
}

// anyJob is a running job, or now and then none.
func (r racers) anyJob() state.Job {
	return rapid.SampledFrom(append(slices.Collect(r.cluster(0).Running()), state.Job{})).Draw(r.t, "job")
}

func (r racers) actions() map[string]func(*rapid.T) {
	return map[string]func(*rapid.T){
		"start": func(t *rapid.T) {
			request := r.request(rapid.SampledFrom([]string{"a", "b", "c", "d"}).Draw(t, "name"))
			if rapid.Bool().Draw(t, "child") {
				request.By.Job = r.anyJob().Token
			}
			if rapid.Bool().Draw(t, "one node") {
				request.Nodes = []string{r.node()}
			}
			_, _ = r.start(r.behind(), request)
		},
		"finish": func(*rapid.T) { _ = r.finish(r.anyJob().Token) },
		"lapse": func(*rapid.T) {
			r.do(kv.Command{Kind: kv.End, Leases: []ha.LeaseID{r.cluster(0).View.Claims.Value(r.anyJob().Name).Lease}})
		},
		"lock": func(*rapid.T) {
			_ = r.lock(r.behind(), LockRequest{Node: r.node(), By: Caller{Name: "root", Job: r.anyJob().Token}})
		},
		"unlock":  func(*rapid.T) { _ = r.unlock(LockRequest{Node: r.node(), By: operator}) },
		"advance": func(*rapid.T) { _ = r.advance(r.behind(), r.node()) },
		"settle":  func(*rapid.T) { r.settle() },
		"":        func(*rapid.T) { r.check(); r.checkCircles() },
	}
}

func (r racers) check() {
	c := r.cluster(0)
	out := 0
	for node, l := range c.View.Locks.All() {
		if l.Admin == state.Unlocked {
			continue
		}
		out++
		for job := range c.Running() {
			own := slices.Contains(l.Jobs, job.Token) || (len(l.Jobs) > 0 && slices.Contains(job.Ancestors, l.Jobs[len(l.Jobs)-1]))
			switch {
			case own || !job.Needs(node):
			case l.Phase != state.LockWaiting && (len(job.Nodes) > 0 || job.Since < l.Since):
				r.t.Fatalf("job %s runs on %s, which a lock has taken", job.Token, node)
			case l.Phase == state.LockWaiting && job.Since > l.Since && len(job.Ancestors) == 0:
				r.t.Fatalf("job %s got in ahead of the lock of %s", job.Token, node)
			}
		}
	}
	if out > 2 {
		r.t.Fatalf("%d of five voters are out of service", out)
	}
}

// checkCircles lets every job end whose locks wait for no job that is left. None may remain.
func (r racers) checkCircles() {
	jobs := slices.Collect(r.cluster(0).Running())
	free := func(job state.Job) bool {
		for node, l := range r.cluster(0).View.Locks.All() {
			blocks := func(other state.Job) bool { return other.Needs(node) && !slices.Contains(l.Jobs, other.Token) }
			if l.Phase == state.LockWaiting && slices.Contains(l.Jobs, job.Token) && slices.ContainsFunc(jobs, blocks) {
				return false
			}
		}
		return true
	}
	for len(jobs) > 0 {
		i := slices.IndexFunc(jobs, free)
		if i < 0 {
			r.t.Fatalf("these wait on each other: %s", describeJobs(jobs))
		}
		jobs = slices.Delete(jobs, i, i+1)
	}
}

func TestNoRaceLetsAJobPastALockOrLeavesThemWaitingOnEachOther(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := racers{newWorld(fiveNodes), t}
		for _, name := range []string{"a", "b", "c"}[:rapid.IntRange(0, 3).Draw(t, "jobs at first")] {
			_, _ = r.start(0, r.request(name))
		}
		t.Repeat(r.actions())
		for job := range r.cluster(0).Running() {
			_ = r.finish(job.Token)
		}
		r.settle()
		for node, l := range r.cluster(0).View.Locks.All() {
			if l.Phase != state.LockEnded {
				t.Fatalf("the lock of %s still waits, for %s", node, r.cluster(0).Awaits(node))
			}
		}
	})
}
