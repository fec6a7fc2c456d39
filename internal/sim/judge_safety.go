package sim

import (
	"cmp"
	"time"

	"smd/internal/state"
)

const (
	// reportTime is how long a healthy node may take to tell the cluster of a leftover.
	reportTime = time.Second
	// earlyBy is how far a deadline may be off through the delays of commits, beyond the drift of clocks.
	earlyBy = 5 * time.Second
)

// safetyJudge is the judge's memory of who ran what, and until when. Its times are true ones.
type safetyJudge struct {
	// lostAt holds when each domain's holder lost its session.
	lostAt map[string]time.Duration
	// notBefore holds the earliest time at which each stored deadline may pass.
	notBefore map[state.Time]time.Duration
	// fencedBy holds who has powered each node off in its last boot.
	fencedBy map[*Node]fenceRecord
}

type fenceRecord struct {
	by   *Node
	boot int
}

// look checks that no domain runs on two machines, which covers each of its services.
func (j *judge) look(w *World) {
	machines := w.machines()
	for i, a := range machines {
		for _, p := range a.programs {
			j.lookAtLeftover(w, a, p)
			if p.epoch == 0 || p.assumedStopped {
				continue
			}
			for _, b := range machines[:i] {
				for _, q := range b.programs {
					rival := q.epoch != 0 && !q.assumedStopped && q.spec.Domain == p.spec.Domain
					if rival && q.exclusive() && p.exclusive() && !w.linkDecides(p) {
						j.fail("two actives: domain %s runs on %s and on %s", p.spec.Domain, b.machine, a.machine)
					}
				}
			}
		}
	}
}

func (j *judge) lookAtLeftover(w *World, n *Node, p *program) {
	switch {
	case p.foundAt == 0 || p.reportable:
	case !w.calm() || len(w.twins) > 0:
		p.foundAt = w.Now
	case w.Now > max(p.foundAt, j.calmSince+2*w.Config.Timing.Lease)+reportTime:
		p.reportable = n.on
	}
}

// storedClaims checks each new epoch against what really runs on the other machines.
func (j *judge) storedClaims(w *World, before, after *state.View) {
	for _, d := range w.Config.Domains {
		if before.Active(d.Name) != "" && after.Active(d.Name) == "" {
			j.lostAt[d.Name] = w.Now
		}
		record := after.Domains.Value(d.Name)
		if record.Holder == "" || record.Epoch == before.Domains.Value(d.Name).Epoch {
			continue
		}
		assumed := d.AssumeStoppedAfter > 0 && w.Now-j.lostAt[d.Name] >= d.AssumeStoppedAfter*98/100
		for _, n := range w.machines() {
			for _, p := range n.programs {
				switch {
				case p.spec.Domain != d.Name || !p.exclusive():
				case p.epoch != 0:
					p.assumedStopped = p.assumedStopped || (assumed && !p.spec.Traits().Undo.Sure())
				case p.reportable && n.Name != record.Holder:
					j.fail("two actives: %s claims domain %s, though %s has found %s running", record.Holder, d.Name, n.Name, p.spec.Name)
				}
			}
		}
	}
}

// storedTime checks that cluster time reaches no stored deadline before true time does.
func (j *judge) storedTime(w *World, v *state.View) {
	var now state.Time
	era, _ := v.LastTime()
	for node, c := range v.Clocks.All() {
		if v.Clocks.Rev(node) == v.Rev && !c.Asking && c.In(era) {
			now = c.Time
		}
	}
	if now == 0 {
		return
	}
	for deadline, at := range j.notBefore {
		if now >= deadline && w.Now < at && w.slowestCommit < earlyBy/2 {
			j.fail("a deadline passes %s early", at-w.Now)
		}
	}
	deadlines := storedDeadlines(v)
	for _, d := range v.Domains.All() {
		if d.LostAt != 0 && d.Protection != 0 {
			deadlines = append(deadlines, d.LostAt.Add(d.Protection))
		}
	}
	pending := map[state.Time]time.Duration{}
	for _, deadline := range deadlines {
		if deadline > now {
			pending[deadline] = cmp.Or(j.notBefore[deadline], w.Now+deadline.Sub(now)*97/100-earlyBy)
		}
	}
	j.notBefore = pending
}

// fencing checks that a node with a witness is fenced only by one that the majority still counts.
func (j *judge) fencing(w *World, by, target *Node) {
	if !w.Config.Pair() && w.Truth().Sessions.Rev(by.Name) == 0 {
		j.fail("%s fenced %s without a lease", by.Name, target.Name)
	}
}

// fenced checks that two nodes never power each other off.
func (j *judge) fenced(w *World, by, target *Node) {
	if last := j.fencedBy[by]; w.Config.Pair() && last.by == target && last.boot == by.boots && target.on {
		j.fail("%s and %s have powered each other off", by.Name, target.Name)
	}
	j.fencedBy[target] = fenceRecord{by: by, boot: target.boots}
}
