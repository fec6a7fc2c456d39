package sim

import (
	"fmt"
	"time"

	"smd/internal/state"
	"smd/internal/text/say"
)

// judge checks the promises against what really happens, never against what a node believes.
type judge struct {
	verdict error
	workJudge
	safetyJudge
	dataJudge
	truthJudge
	placementJudge
	linkJudge
	// epochs holds the highest epoch under which each domain has started anything.
	epochs map[string]uint64
	// Recoveries holds the true times of each domain's recovery swacts.
	recoveries map[string][]time.Duration
	steps      int
	stepsAt    time.Duration
}

func (j *judge) fail(format string, args ...any) {
	if j.verdict == nil {
		j.verdict = fmt.Errorf(format, args...)
	}
}

// started checks that epochs work as fencing tokens.
func (j *judge) started(w *World, n *Node, p *program) {
	if j.epochs == nil {
		j.epochs = map[string]uint64{}
	}
	domain := p.spec.Domain
	if w.linkDecides(p) {
		return
	}
	if p.exclusive() && p.epoch < j.epochs[domain] {
		j.fail("%s started %s under epoch %d, after epoch %d", n.Name, p.spec.Name, p.epoch, j.epochs[domain])
	}
	j.epochs[domain] = max(j.epochs[domain], p.epoch)
	// In a pair or a pause the holder outlasts its lease, since only a fence can end its epoch.
	rec := w.Truth().Domains.Value(domain)
	if selfRenews := rec.OutlastsLease && rec.Holder == n.Name && rec.Epoch == p.epoch; p.exclusive() && w.Truth().Active(domain) != n.Name && !selfRenews {
		j.fail("%s started %s without holding domain %s", n.Name, p.spec.Name, domain)
	}
	j.startedApart(n, p)
}

// stepped catches an engine that wakes itself without end.
func (j *judge) stepped(w *World, n *Node) {
	if w.Now > j.stepsAt+time.Second {
		j.steps = 0
		j.stepsAt = w.Now
	}
	j.steps++
	if j.steps > 20000 {
		j.fail("%s spins", n.Name)
	}
}

// stored traces the events of a transaction, and checks what it did.
func (j *judge) stored(w *World, before, after *state.View) {
	w.followConfig(after)
	j.storedClaims(w, before, after)
	j.storedPlacement(w, before, after)
	j.storedTime(w, after)
	if after.Events.Changed() == after.Rev {
		for id, e := range after.Events.All() {
			if before.Events.Rev(id) == 0 {
				firstConfig := e.Kind == state.EventConfig && before.Configs.Len() == 0
				text := fmt.Sprintf("[%s] %s", e.Kind, say.WithWords(e.Reason, e.Said))
				w.trace = append(w.trace, traceLine{at: w.Now, node: e.Node, text: text, detail: firstConfig || e.Kind == state.EventNodeOnline})
			}
		}
	}
	for _, d := range w.Config.Domains {
		old, record := before.Domains.Value(d.Name), after.Domains.Value(d.Name)
		if record.Epoch < old.Epoch || (record.Epoch == old.Epoch && record.Holder != "" && record.Session != old.Session && (!old.OutlastsLease || record.Holder != old.Holder)) {
			j.fail("domain %s changed hands without a new epoch", d.Name)
		}
		if s := after.Swacts.Value(d.Name); s.Cause == state.Recovery && s.ID != before.Swacts.Value(d.Name).ID {
			j.recovery(w, d.Name)
		} else if s.Cause == state.Planned && s.By != "" && record.Epoch > old.Epoch {
			delete(j.recoveries, d.Name) // an operator's swact refills the budget
		}
	}
}

// recovery checks the swact budget by true time, with room for the clocks' drift.
func (j *judge) recovery(w *World, domain string) {
	if j.recoveries == nil {
		j.recoveries = map[string][]time.Duration{}
	}
	spec, _ := w.Config.Domain(domain)
	times := append(j.recoveries[domain], w.Now)
	j.recoveries[domain] = times
	if n := len(times) - 1 - spec.Swact.Budget; n >= 0 && w.Now-times[n] < spec.Swact.Window*9/10 {
		j.fail("domain %s had more than %d recovery swacts within %s", domain, spec.Swact.Budget, spec.Swact.Window)
	}
}

// Recoveries counts a domain's recovery swacts so far.
func (w *World) Recoveries(domain string) int { return len(w.judge.recoveries[domain]) }

// Recovered returns nil if every domain is whole on one node, every all-active
// service runs, and nothing is still waiting. It excuses the named services.
func (w *World) Recovered(excused map[string]bool) error {
	truth := w.Truth()
	for _, d := range w.Config.Domains {
		if s := truth.Swacts.Value(d.Name); truth.Active(d.Name) == "" || s.Open() {
			return fmt.Errorf("domain %s has not settled: active %q, swact %s", d.Name, truth.Active(d.Name), s.Phase)
		}
	}
	if err := w.placedByTheRules(); err != nil {
		return err
	}
	for node, l := range truth.Locks.All() {
		if l.Phase != "" {
			return fmt.Errorf("the lock of %s has not settled: it is in phase %s", node, l.Phase)
		}
	}
	for _, name := range w.Config.Controllers() {
		if w.kubernetes.outOfService[name] || (w.kubernetes.drained[name] && truth.Admin(name) == state.Unlocked) {
			return fmt.Errorf("%s is left cordoned or tainted", name)
		}
		for spec := range w.Config.Services() {
			p, active := w.Node(name).programs[spec.Name], truth.Active(spec.Domain) == name
			runs := spec.AllowedOn(name) && (spec.Domain == "" || spec.Promotable() || active)
			if !excused[spec.Name] && ((p != nil) != runs || (p != nil && p.exclusive() != active)) {
				report := truth.Services.Value(state.OnNode(name, spec.Name))
				return fmt.Errorf("%s is not as it should be on %s, which says: %s, %s", spec.Name, name, report.State, report.Reason)
			}
		}
	}
	return nil
}
