package swact

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"smd/internal/state"
	"smd/internal/text/say"
)

// Alarms returns the alarms about a domain.
func (c Cluster) Alarms() []state.Alarm {
	var alarms []state.Alarm
	alarms = append(alarms, c.copyAlarms()...)
	if a, ok := c.redundancyAlarm(); ok {
		alarms = append(alarms, a)
	}
	name := c.Domain.Name
	if c.Domain.Swact.Budget > 0 && c.SwactsLeft() == 0 {
		alarms = append(alarms, c.budgetAlarm())
	}
	if a, ok := c.misplacedAlarm(); ok {
		alarms = append(alarms, a)
	}
	controllers := c.nodes()
	for _, node := range controllers {
		s := c.Standing(node)
		if s.HeldDown && len(controllers) > 1 {
			alarms = append(alarms, state.AlarmNodeHeldDown.Raise(node,
				fmt.Sprintf("%s %s soon after it became active, and is now the last choice for domain %s", node, c.describeDeaths(node), name)))
		}
		if s.FailingChecks > 0 {
			a := state.AlarmNodeCheckFailing.Raise(node, s.Unreachable)
			a.Said = s.Said
			a.Next = cmp.Or(s.Probe, a.Next)
			alarms = append(alarms, a)
		}
	}
	return alarms
}

func (c Cluster) budgetAlarm() state.Alarm {
	name := c.Domain.Name
	a := state.AlarmSwactBudgetSpent.Raise(name, fmt.Sprintf("domain %s has had %s within %s, and gets no more until the first is %[3]s old",
		name, say.Count(len(c.recoveries()), "recovery swact"), say.Duration(c.Domain.Swact.Window)))
	if len(c.Config.Domains) == 1 {
		a.Next = "smd swact"
	}
	active := c.View.Active(name)
	others := c.Ranking(active)
	if len(others) == 0 {
		return a
	}
	// The swact would be refused or would not help, so what stands in its way comes first.
	if best := others[0]; best.Barred != "" || best.Score.Lost > 0 || best.refusesSwact(c.Standing(active)) != "" {
		a.Causes = append([]string{best.Node}, best.Score.Causes...)
	}
	a.Next += "   # if what failed on " + others[0].Node + " is mended; this also refills the budget"
	return a
}

// blame raises an alarm about the domain, whose way out is that of some nodes' own alarms, or else of its services'.
func (c Cluster) blame(kind state.AlarmKind, reason string, nodes ...string) state.Alarm {
	if len(c.Config.Domains) > 1 {
		reason = "domain " + c.Domain.Name + ": " + reason
	}
	a := kind.Raise(c.Domain.Name, reason, nodes[0])
	a.Causes = nodes
	for s := range c.Config.Services() {
		if s.Domain == c.Domain.Name && (s.Promotable() || c.View.Services.Value(state.OnNode(nodes[0], s.Name)).Status != "") {
			a.Causes = append(a.Causes, s.Name)
		}
	}
	return a
}

// redundancyAlarm tells of a domain that lacks an active, or a standby.
func (c Cluster) redundancyAlarm() (state.Alarm, bool) {
	name, rec := c.Domain.Name, c.record()
	active := c.View.Active(name)
	others := c.Ranking(active)
	obstacle, obstructed := c.Obstacle()
	_, moving := c.moving()
	leftover, unclean := c.leftoverObstacle()
	switch {
	case obstacle.Blocked && !c.beingFenced(obstacle.Node) && (!rec.Paused || !c.View.Paused()):
		reason := c.Explain() + "; fence it, or power it off and confirm that it is down"
		if obstacle.Replaced {
			reason = c.Explain() + "; make sure that the earlier " + obstacle.Node + " runs nothing, and confirm that it is down"
		}
		a := state.AlarmTakeoverBlocked.Raise(name, reason, rec.Holder, strconv.FormatUint(rec.Epoch, 10))
		if obstacle.Node != rec.Holder || c.holderObstacle().Why == "" {
			a.Next = "smd node confirm-down " + obstacle.Node // a leftover belongs to no epoch
		}
		return a, true
	case active == "" && (obstructed || c.leftover() != "" || len(c.claimants()) == 0 && (!moving || !c.measuring())):
		a := c.blame(state.AlarmNoActive, c.Explain(), cmp.Or(obstacle.Node, c.Ranking("")[0].Node))
		if c.View.Paused() {
			a.Causes = nil
			a.Next = state.AlarmPaused.Info().Next
		}
		return a, true
	case active == "" || c.Confined() || c.swact().Phase == state.Stopping:
	case others[0].Barred != "":
		return c.blame(state.AlarmNoStandby, "no controller could take over from "+active+": "+barred(others), others[0].Node), true
	case unclean:
		return c.blame(state.AlarmNoStandby, "no controller could take over from "+active+": "+leftover.Why, leftover.Node), true
	case others[0].NotReady() != "":
		return c.blame(state.AlarmNoStandby, others[0].Node+" is not ready: "+others[0].NotReady(), others[0].Node), true
	case others[0].FailingChecks > c.Standing(active).FailingChecks:
		return c.blame(state.AlarmNoStandby, others[0].Node+" is not ready: "+others[0].Unreachable, others[0].Node), true
	case c.quorumDiesWith(active, others[0].Node) != "":
		// A cluster that never had a vote to spare promises no failover.
		if _, missing := c.missingVotes(active, others[0].Node); len(missing) > 0 && len(c.Config.Nodes) > 2 {
			return c.blame(state.AlarmNoStandby, "no failover would work: "+c.quorumDiesWith(active, others[0].Node), missing...), true
		}
	}
	return state.Alarm{}, false
}

// NextExpiry is when one of the domain's alarms next ends by time alone.
func (c Cluster) NextExpiry() state.Time {
	var times []state.Time
	for _, at := range c.recoveries() {
		times = append(times, at.Add(c.Domain.Swact.Window))
	}
	for _, d := range c.record().Deaths {
		if end := d.At.Add(holdDown); d.Count >= deathsToHold && end > c.Now {
			times = append(times, end)
		}
	}
	if len(times) == 0 {
		return 0
	}
	return slices.Min(times)
}
