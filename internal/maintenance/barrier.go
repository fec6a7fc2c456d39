package maintenance

import (
	"cmp"
	"fmt"
	"slices"

	"smd/internal/state"
)

// barrier is a lock or a planned swact, as jobs see it.
type barrier struct {
	name, node, why string
	// own holds the tokens of the job that asked for it and of its ancestors.
	own []string
	// waiting says that it still waits for jobs to end.
	waiting bool
	// taken says that the node is out of service already.
	taken bool
}

func (c Cluster) barriers() []barrier {
	var all []barrier
	for _, n := range c.Config.Nodes {
		admin := c.View.Admin(n.Name)
		l := c.View.Locks.Value(n.Name)
		if admin == state.Unlocked {
			continue
		}
		all = append(all, barrier{
			name: fmt.Sprintf("lock/%s/%d", n.Name, l.ID), node: n.Name, why: c.Holder(n.Name), own: l.Jobs,
			waiting: l.Phase == state.LockWaiting, taken: admin != state.Locking,
		})
	}
	for _, d := range c.Config.Domains {
		if s, leaving := c.leaving(d.Name); leaving {
			all = append(all, barrier{
				name: fmt.Sprintf("swact/%s/%d", d.Name, s.ID), node: s.From, own: s.Jobs, waiting: s.Phase == state.Waiting && !s.Force,
				why: fmt.Sprintf("a planned swact is moving domain %s away from %s", d.Name, s.From),
			})
		}
	}
	return all
}

// leaving returns the planned swact that is taking a domain from its active, if there is one.
func (c Cluster) leaving(domain string) (state.Swact, bool) {
	s := c.View.Swacts.Value(domain)
	return s, s.Cause == state.Planned && (s.Phase == state.Waiting || s.Phase == state.Stopping) &&
		s.Epoch == c.View.Domains.Value(domain).Epoch && c.View.Active(domain) != ""
}

// Blockers returns the jobs that need a node, except the caller's own.
func (c Cluster) Blockers(node string, own []string) []state.Job {
	var jobs []state.Job
	for job := range c.Running() {
		if job.Needs(node) && !slices.Contains(own, job.Token) {
			jobs = append(jobs, job)
		}
	}
	return jobs
}

// obstacle is what keeps a job from starting.
type obstacle struct {
	why string
	// jobs must end first.
	jobs []state.Job
	// passed names the barriers that the job's ancestors let it past.
	passed []string
}

func (c Cluster) obstacle(job state.Job) obstacle {
	o := c.barrierObstacle(job)
	if other, ok := c.runningByName(job.Name); ok {
		o.why = cmp.Or(o.why, describeJobs([]state.Job{other})+" is running")
		o.jobs = append(o.jobs, other)
	}
	if o.why != "" {
		return o
	}
	for token, other := range c.View.Queue.All() {
		// Nodes agree on the time only roughly, so a newcomer goes last whatever its clock says.
		earlier := c.View.Queue.Rev(job.Token) == 0 || byTurn(other, job) < 0
		if other.Name == job.Name && token != job.Token && earlier && c.barrierObstacle(other).why == "" {
			o.why = describeJobs([]state.Job{other}) + " was waiting first"
			break
		}
	}
	return o
}

// barrierObstacle is the part of an obstacle that locks and swacts make.
func (c Cluster) barrierObstacle(job state.Job) obstacle {
	var o obstacle
	barriers := c.barriers()
	everyNodeTaken := !slices.ContainsFunc(c.Config.NodeNames(), func(node string) bool {
		return c.View.Admin(node) == state.Unlocked || c.View.Admin(node) == state.Locking
	})
	for _, b := range barriers {
		switch {
		case !job.Needs(b.node):
		case len(job.Nodes) == 0 && b.taken && !everyNodeTaken:
			// A job that names no nodes does without a locked one, if another is left.
		case c.letsPast(b, job.Ancestors):
			o.passed = append(o.passed, b.name)
		default:
			o.why = cmp.Or(o.why, b.why)
			if b.waiting && len(job.Ancestors) > 0 {
				o.jobs = append(o.jobs, c.Blockers(b.node, b.own)...)
			}
		}
	}
	return o
}

// letsPast reports whether a barrier admits a job with these ancestors. It does if the job
// that asked for the barrier is one of them, or if the barrier waits for one of them anyway. A
// job that was itself let past cannot let another past, so a chain of children cannot starve a
// lock.
func (c Cluster) letsPast(b barrier, ancestors []string) bool {
	return slices.ContainsFunc(ancestors, func(token string) bool {
		job, live := c.runningByToken(token)
		if i := slices.Index(b.own, token); i >= 0 {
			return live && i == len(b.own)-1
		}
		return live && b.waiting && job.Needs(b.node) && !slices.Contains(job.Passed, b.name)
	})
}

// awaited returns the jobs that a job waits for, through a lock, a swact or a child that it has asked for.
func (c Cluster) awaited(token string, barriers []barrier) []state.Job {
	var jobs []state.Job
	for _, b := range barriers {
		if b.waiting && slices.Contains(b.own, token) {
			jobs = append(jobs, c.Blockers(b.node, b.own)...)
		}
	}
	for _, child := range c.View.Queue.All() {
		if slices.Contains(child.Ancestors, token) {
			jobs = append(jobs, c.obstacle(child).jobs...)
		}
	}
	return jobs
}

// refuseDeadlock refuses a wait for jobs that themselves wait for the caller's own.
func (c Cluster) refuseDeadlock(own []string, awaited []state.Job) error {
	if len(own) == 0 {
		return nil
	}
	barriers := c.barriers()
	seen := map[string]bool{}
	for _, first := range awaited {
		if slices.Contains(own, first.Token) {
			return state.Refuse(state.NotNow, "this would wait for job %s, which it runs in", first.Name)
		}
		for queue := []state.Job{first}; len(queue) > 0; queue = queue[1:] {
			job := queue[0]
			if slices.Contains(own, job.Token) {
				return state.Refuse(state.NotNow, "this would wait for job %s, which waits for job %s, which it runs in; let one of them end first", first.Name, job.Name)
			}
			if !seen[job.Token] {
				seen[job.Token] = true
				queue = append(queue, c.awaited(job.Token, barriers)...)
			}
		}
	}
	return nil
}

// requireSameWaits makes the change fail if any other wait was stored meanwhile. Without that,
// two jobs could each pass refuseDeadlock and then wait for each other.
func (c Cluster) requireSameWaits(own []string, ch *state.Change) {
	if len(own) > 0 {
		c.View.Locks.RequireNoWrites(ch)
		c.View.Swacts.RequireNoWrites(ch)
		c.View.Queue.RequireNoWrites(ch)
	}
}
