package swact

import (
	"cmp"
	"slices"

	"smd/internal/replica"
	"smd/internal/state"
)

func (c Cluster) copies() []replica.Set { return replica.InDomain(c.Config, c.View, c.Domain.Name) }

// judgeCopies adds up the verdicts on a node's copies. A lasting bar comes before one that ends with an answer.
func (c Cluster) judgeCopies(node string) (sum replica.Verdict) {
	for _, set := range c.copies() {
		v := set.Judge(node)
		if v.Bar != "" && (sum.Bar == "" || sum.Measuring && !v.Measuring) {
			sum.Bar = v.Bar
			sum.Stale = v.Stale
			sum.Measuring = v.Measuring
		}
		sum.Down = cmp.Or(sum.Down, v.Down)
		sum.Better += v.Better
		sum.Worse = cmp.Or(sum.Worse, v.Worse)
	}
	return sum
}

// barredByData reports whether nothing but its copies keeps the node from taking the domain.
func (s Standing) barredByData() bool { return s.Barred != "" && s.Barred == s.data.Bar }

// measuring reports whether the node may take the domain as soon as its copies have been measured.
func (s Standing) measuring() bool { return s.Barred == "" && s.data.Measuring }

// awaitsCopies holds a claim back, for a bounded time, while another node may turn out to have newer data.
func (d *decider) awaitsCopies() bool {
	for _, set := range d.copies() {
		awaited := set.Awaits(d.Node)
		if until := cmp.Or(d.FreeSince, d.Now).Add(awaited.For); d.Now < until {
			d.Why = awaited.Why
			d.wakeAt(until)
			return true
		}
	}
	return false
}

// RecoveryTargets lists the nodes that the active could hand the domain to now without an operator, the best first.
func (c Cluster) RecoveryTargets() []string {
	if _, unclean := c.leftoverObstacle(); unclean || c.View.Paused() || c.SwactsLeft() == 0 || c.record().Stuck != "" {
		return nil
	}
	return c.Standbys()
}

// yield starts a recovery swact to a node that has a better copy, and reports whether it did.
func (d *decider) yield() bool {
	if !slices.Contains(d.RecoveryTargets(), d.YieldTo) {
		return false
	}
	d.startRecovery(d.YieldTo, d.YieldWhy)
	return true
}

// checkLoss refuses a swact to a node whose copies are not fit, unless the request accepts the loss.
func (s Standing) checkLoss(r Request) error {
	if !s.barredByData() || r.AcceptDataLoss {
		return nil
	}
	return state.Refuse(state.NotNow, "cannot swact to %s: %s; see 'smd replica list', or give up what it lacks with --to %[1]s --accept-data-loss", s.Node, s.Barred)
}

func (c Cluster) copyAlarms() []state.Alarm {
	var alarms []state.Alarm
	sets, blocked := c.copies(), false
	for _, set := range sets {
		alarms = append(alarms, set.Alarms()...)
		blocked = blocked || set.Blocked() != ""
	}
	if blocked || len(sets) < 2 || c.View.Active(c.Domain.Name) != "" || len(c.Standbys()) > 0 {
		return alarms
	}
	// Each service has a copy that could be promoted, but no node has them all.
	if ranking := c.Ranking(""); slices.ContainsFunc(ranking, Standing.barredByData) {
		alarms = append(alarms, state.AlarmNoCurrentCopy.Raise(c.Domain.Name,
			"no node has all the data of domain "+c.Domain.Name+": "+barred(ranking)+"; "+sets[0].WaysOn("bring back "+c.previous())))
	}
	return alarms
}
