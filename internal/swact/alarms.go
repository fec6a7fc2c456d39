package swact

import (
	"fmt"
	"slices"
	"strings"

	"smd/internal/state"
)

// redundancyAlarm is StarlingX's ID for a group with too few active or standby members.
const redundancyAlarm = "400.002"

// Explain says in one sentence how the domain stands.
func (c Cluster) Explain() string {
	active, s := c.View.Active(c.Domain.Name), c.swact()
	if o, ok := c.Obstacle(); ok {
		if c.beingFenced() {
			return "the takeover waits for a fence: " + o.Why
		}
		if o.Blocked {
			return "the takeover is blocked: " + o.Why
		}
		return "the takeover waits: " + o.Why
	}
	heirs := c.heirs()
	switch {
	case active != "" && s.Open():
		return fmt.Sprintf("%s (%s)", Describe(s), s.Phase)
	case active != "" && s.Phase == state.Done:
		return fmt.Sprintf("%s is active after the %s", active, Describe(s))
	case active != "":
		return active + " is active; the last swact failed: " + s.Reason
	case c.leftover() != "":
		return "no node is active, and none may be until " + c.leftover()
	case len(heirs) > 0:
		return "no node is active; " + heirs[0] + " is next in line"
	case c.View.Paused() && len(c.Standbys()) > 0:
		return "no node is active, and automatic recovery is paused"
	}
	return "no node is active, and none can be: " + barred(c.Ranking(""))
}

// beingFenced reports whether the first attempt to fence the last holder is under way.
func (c Cluster) beingFenced() bool {
	f := c.View.Fences.Value(c.record().Holder)
	return f.Phase == state.Stopping && f.Failures == 0
}

func (c Cluster) leftover() string {
	for _, n := range c.Ranking("") {
		if n.Leftover && c.View.Online(n.Node) {
			return n.Node + " is clean: " + n.Unclean
		}
	}
	return ""
}

func barred(nodes []Standing) string {
	var reasons []string
	for _, n := range nodes {
		reasons = append(reasons, fmt.Sprintf("%s, as %s", n.Node, n.Barred))
	}
	return "not " + strings.Join(reasons, "; not ")
}

// Alarms returns the alarms about a domain.
func (c Cluster) Alarms() []state.Alarm {
	var alarms []state.Alarm
	add := func(kind, subject string, severity state.Severity, id, next, reason string) {
		alarms = append(alarms, state.Alarm{Kind: kind, Subject: subject, Severity: severity, ID: id, Next: next, Reason: reason})
	}
	name, rec := c.Domain.Name, c.record()
	active := c.View.Active(name)
	others := c.Ranking(active)
	obstacle, obstructed := c.Obstacle()
	switch {
	case obstacle.Blocked && !c.beingFenced():
		add("takeover-blocked", name, state.Critical, redundancyAlarm,
			fmt.Sprintf("smd node confirm-down %s --epoch %d", rec.Holder, rec.Epoch),
			c.Explain()+"; fence it, or power it off and confirm that it is down")
	case active == "" && (obstructed || c.leftover() != "" || len(c.heirs()) == 0):
		next := "smd status"
		if c.View.Paused() {
			next = "smd resume"
		}
		add("no-active", name, state.Critical, redundancyAlarm, next, c.Explain())
	case active == "" || len(others) == 0 || c.swact().Phase == state.Stopping:
	case others[0].Barred != "":
		add("no-standby", name, state.Major, redundancyAlarm, "smd status", "no controller could take over from "+active+": "+barred(others))
	case others[0].Behind != "":
		add("no-standby", name, state.Major, redundancyAlarm, "smd status", others[0].noBetter(Standing{}))
	}
	if c.Domain.Swact.Budget > 0 && c.SwactsLeft() == 0 {
		add("swact-budget-spent", name, state.Major, "", "smd events",
			fmt.Sprintf("domain %s has had %d recovery swacts within %s, and gets no more for now", name, len(c.recoveries()), c.Domain.Swact.Window))
	}
	if active != "" {
		others = append(others, c.Standing(active))
	}
	for _, n := range others {
		if n.HeldDown && len(others) > 1 {
			add("node-held-down", n.Node, state.Major, "", "smd events",
				fmt.Sprintf("%s died %d times soon after it became active, and is now the last choice for domain %s", n.Node, rec.Deaths[n.Node].Count, name))
		}
		if n.FailingChecks > 0 {
			add("node-check-failing", n.Node, state.Major, "", "smd status", n.Unreachable)
		}
	}
	return alarms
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
