package sim

import (
	"slices"
	"strings"
	"time"

	"smd/internal/maintenance"
	"smd/internal/state"
)

// slack is how late a deadline may fire in a cluster that has been free of faults for that long.
const slack = 5 * time.Second

// workJudge is the judge's memory of maintenance.
type workJudge struct {
	// calmSince is when a fault was last in force.
	calmSince time.Duration
	// due holds the true time by which each stored deadline has passed.
	due map[state.Time]time.Duration
	// hook is the last that started.
	hook *task
	ran  map[string]bool
}

// needs reports whether real work is under way that a lock or a swact for some jobs must wait for.
func (k *worker) needs(node string, own []string) bool {
	asked := k.request.Nodes
	mine := slices.Contains(own, k.token) || (len(own) > 0 && slices.Contains(k.ancestors, own[len(own)-1]))
	return k.working() && !k.cancelled && !mine && (slices.Contains(asked, node) || (len(asked) == 0 && !slices.Contains(k.spared, node)))
}

// lookAtWork checks that no work goes on where a lock has got past its wait, and that no wait is overdue.
func (j *judge) lookAtWork(w *World) {
	truth := w.Truth()
	if truth.Locks.Len() > 0 {
		for _, n := range w.Nodes {
			l := truth.Locks.Value(n.Name)
			taken := l.Admin == state.Locked || (l.Admin == state.Locking && l.Phase != state.LockWaiting)
			if i := slices.IndexFunc(w.workers, func(k *worker) bool { return taken && k.needs(n.Name, l.Jobs) }); i >= 0 {
				j.fail("job %s works on %s, which a lock has taken", w.workers[i].token, n.Name)
			}
		}
	}
	if !w.calm() {
		j.calmSince = w.Now
	}
	for deadline, at := range j.due {
		if w.Now > max(at, j.calmSince)+slack && at > j.calmSince {
			j.fail("the deadline %s was not kept", time.Duration(deadline))
		}
	}
	if truth.Claims.Len() == 0 {
		return
	}
	for _, k := range w.workers {
		claimed := truth.Claims.Rev(k.request.Name) != 0 && truth.Jobs.Value(k.request.Name).Token == k.token
		if claimed && !k.working() && w.Now > max(k.asked+k.request.TTL/5, k.until, j.calmSince)+k.request.TTL*3/2+slack {
			j.fail("job %s still blocks, long after its owner went silent", k.token)
		}
	}
}

func (w *World) calm() bool {
	if len(w.net.cut) > 0 || w.net.loss > 0 || w.net.delay > 0 || w.store.leader == nil {
		return false
	}
	return !slices.ContainsFunc(w.Nodes, func(n *Node) bool {
		// A node that lost power during a restart can store nothing until the restart's long lease has run out.
		away := w.Truth().Sessions.Value(n.Name).Away
		return away || !n.running() || n.daemon.ending || n.guard == nil || n.guard.frozen || n.slowDisk > 0
	})
}

// storedWork checks what a transaction did to jobs, locks and swacts.
func (j *judge) storedWork(w *World, before, after *state.View) {
	forcing := slices.ContainsFunc(w.Nodes, func(n *Node) bool { return after.Locks.Value(n.Name).Force })
	for _, k := range w.workers {
		job := after.Jobs.Value(k.request.Name)
		if job.Token == k.token && before.Jobs.Value(job.Name).Token != k.token {
			j.admitted(w, k, job, before)
		}
		told := after.Past.Value(k.token).State == state.JobCancelled || (job.Token == k.token && job.State == state.JobCancelling)
		k.cancelled = k.cancelled || (told && forcing)
		k.spared = slices.DeleteFunc(k.spared, func(node string) bool { return after.Admin(node) == state.Unlocked })
	}
	for name, s := range after.Swacts.All() {
		old := before.Swacts.Value(name)
		begins := s.Phase == state.Stopping && (old.ID != s.ID || old.Phase == state.Waiting) && before.Active(name) != ""
		if begins && s.By != "" && !s.Force && slices.ContainsFunc(w.workers, func(k *worker) bool { return k.needs(s.From, s.Jobs) }) {
			j.fail("a planned swact takes %s from under a job", s.From)
		}
		record := after.Domains.Value(name)
		lock := after.Locks.Value(record.Holder)
		spec, _ := w.Config.Domain(name)
		// A forced lock stops a domain that has nowhere to go, before it counts as locked.
		stopping := lock.Force && lock.Admin == state.Locking && (spec.Nodes != nil || spec.ApartFrom != nil) && w.Config.DomainTolerates(spec) == 0
		if lock.Evict && after.Active(name) != "" && !stopping {
			j.fail("%s is active and locked", record.Holder)
		}
	}
	unlocked := func(node string) bool { return after.Admin(node) == state.Unlocked }
	if controllers := w.Config.Controllers(); len(controllers) > 1 && !slices.ContainsFunc(controllers, unlocked) {
		j.fail("every controller is locked")
	}
	j.noteDeadlines(w, after)
}

// admitted checks that a new job cannot starve a lock.
func (j *judge) admitted(w *World, k *worker, job state.Job, v *state.View) {
	k.ancestors = job.Ancestors
	for _, n := range w.Nodes {
		switch admin := v.Admin(n.Name); {
		case admin == state.Locking && job.Needs(n.Name) && len(job.Ancestors) == 0:
			j.fail("job %s was admitted while %s was being locked", k.token, n.Name)
		case admin == state.Locked || admin == state.Unlocking:
			k.spared = append(k.spared, n.Name)
		}
	}
}

// storedDeadlines lists those of locks, jobs and swacts. Zero is none.
func storedDeadlines(v *state.View) []state.Time {
	var deadlines []state.Time
	for _, l := range v.Locks.All() {
		deadlines = append(deadlines, l.Deadline)
	}
	for _, job := range v.Jobs.All() {
		deadlines = append(deadlines, job.Deadline)
	}
	for name, s := range v.Swacts.All() {
		if s.Phase == state.Waiting && v.Active(name) != "" {
			deadlines = append(deadlines, s.Deadline)
		}
	}
	return deadlines
}

// noteDeadlines works out when each deadline passes in true time, by the last checkpoint.
func (j *judge) noteDeadlines(w *World, v *state.View) {
	deadlines := storedDeadlines(v)
	_, now := v.LastTime()
	due := map[state.Time]time.Duration{}
	for _, deadline := range slices.DeleteFunc(deadlines, func(t state.Time) bool { return t == 0 }) {
		due[deadline] = j.due[deadline]
		if due[deadline] <= j.calmSince {
			// Cluster time may have stood still during a fault.
			due[deadline] = w.Now + max(0, deadline.Sub(now))*102/100
		}
	}
	j.due = due
}

// hookStarted checks that hooks run one at a time, in order, and once.
func (j *judge) hookStarted(w *World, n *Node, t *task) {
	w.note(n.Name, "runs %s", t.ID)
	run := func(t *task) string {
		return strings.Split(strings.TrimPrefix(t.ID, maintenance.TaskPrefix), "/")[0]
	}
	switch last := j.hook; {
	case last == nil:
		j.ran = map[string]bool{}
	case j.ran[t.ID]:
		j.fail("%s ran twice", t.ID)
	case run(t) < run(last):
		j.fail("%s ran after %s", t.ID, last.ID)
	case last.running() && !last.killed && !last.guard.frozen:
		j.fail("%s began while %s was running", t.ID, last.ID)
	}
	j.hook = t
	j.ran[t.ID] = true
}
