package maintenance

import (
	"cmp"
	"strconv"

	"smd/internal/config"
	"smd/internal/state"
	"smd/internal/swact"
)

// Swact asks for a planned swact that waits for jobs and hooks. A zero r.Wait is swact.DefaultWait.
func (c Cluster) Swact(d config.Domain, r swact.Request, by Caller, ch *state.Change) (state.Swact, error) {
	own, err := c.callerJobs(by, ch)
	err = cmp.Or(checkRange("deadline", r.Wait, 0, MaxWait), err)
	if err != nil {
		return state.Swact{}, err
	}
	r.By = by.Name
	r.Jobs = own
	return c.PlanSwact(d, r, ch)
}

// PlanSwact is Swact for one that smd itself asks for.
func (c Cluster) PlanSwact(d config.Domain, r swact.Request, ch *state.Change) (state.Swact, error) {
	hooks := len(c.hookNames(config.BeforeSwact)) > 0
	switch {
	case !hooks && r.Force:
		r.Wait = 0
	case !hooks && c.View.Claims.Len() == 0:
		// With nothing to wait for, the Waiting phase would only cost a commit.
		r.Wait = 0
		c.View.Claims.RequireNoWrites(ch)
	default:
		r.Wait = cmp.Or(r.Wait, swact.DefaultWait+c.hookTime())
	}
	if active := c.View.Active(d.Name); active != "" && !r.Force {
		if err := c.refuseDeadlock(r.Jobs, c.Blockers(active, r.Jobs)); err != nil {
			return state.Swact{}, state.Refuse(state.NotNow, "cannot swact: %v", err)
		}
		c.requireSameWaits(r.Jobs, ch)
	}
	return swact.Plan(c.domain(d), r, ch)
}

// SwactBlocker says what a domain's waiting swact waits for, if anything.
func (c Cluster) SwactBlocker(domain string) string { return c.PrepareSwact(domain, &state.Change{}) }

// PrepareSwact runs a waiting swact's hooks once its jobs have ended, fails it
// if they fail, and returns what it waits for.
func (c Cluster) PrepareSwact(domain string, ch *state.Change) string {
	s, leaving := c.leaving(domain)
	if !leaving || s.Phase != state.Waiting {
		return ""
	}
	if jobs := c.Blockers(s.From, s.Jobs); len(jobs) > 0 && !s.Force {
		return describeJobs(jobs)
	}
	c.View.Swacts.RequireUnchanged(ch, domain)
	run, awaited := c.awaitHooks(swactHooks(config.BeforeSwact, domain, s.From, s), ch)
	if awaited != "" || run.Failure == "" || s.Force {
		return awaited
	}
	s.Phase = state.Failed
	s.Reason = run.Failure
	s.LastStepEnded = c.Now
	c.View.Swacts.Swap(ch, domain, s)
	ch.Log(state.EventSwactFailed, domain, s.Reason)
	return run.Failure
}

// AfterSwact adds the after-swact hooks to a change that ends an activation, so that none is missed.
func (c Cluster) AfterSwact(domain string, ch *state.Change) {
	old := c.View.Swacts.Value(domain)
	if ch == nil || old.Phase != state.Starting || len(c.hookNames(config.AfterSwact)) == 0 {
		return
	}
	if s := c.View.With(ch).Swacts.Value(domain); s.ID == old.ID && !s.Open() {
		c.enqueueHooks(swactHooks(config.AfterSwact, domain, s.To, s), ch)
	}
}

func swactHooks(point config.HookPoint, domain, node string, s state.Swact) state.HookRun {
	return state.HookRun{Point: point, Subject: domain, Of: s.ID, Node: node, Env: []string{
		"SMD_DOMAIN=" + domain, "SMD_FROM=" + s.From, "SMD_TO=" + s.To, "SMD_CAUSE=" + string(s.Cause),
		"SMD_EPOCH=" + strconv.FormatUint(s.Epoch, 10), "SMD_BY=" + s.By, "SMD_REASON=" + s.Reason,
	}}
}
