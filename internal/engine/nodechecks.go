package engine

import (
	"fmt"
	"slices"

	"al.essio.dev/pkg/shellescape"

	"smd/internal/config"
	"smd/internal/driver"
	"smd/internal/health"
	"smd/internal/services"
	"smd/internal/state"
	"smd/internal/swact"
	"smd/internal/sys/clock"
	"smd/internal/text/say"
)

// nodeCheck is one check of whether clients can reach this node.
type nodeCheck struct {
	config.Check
	health.Tracker
	// ticket is the attempt under way; without one, the next is at due.
	ticket uint64
	due    clock.Instant
	// since is when the check was configured, and failedAt when it began to count as failed.
	since, failedAt clock.Instant
	// said is the last line that it printed when it failed.
	reason, said string
}

func (e *Engine) runNodeChecks() {
	for _, name := range e.domainNames() {
		for _, c := range e.domains[name].checks {
			switch {
			case c.ticket != 0:
			case e.now < c.due:
				e.wake(c.due)
			default:
				c.ticket = e.serial()
				c.due = e.now.Add(c.Interval)
				e.out.Checks = append(e.out.Checks, services.CheckRun{Ticket: c.ticket, Check: c.Check})
			}
		}
	}
}

func (e *Engine) nodeChecked(ticket uint64, r driver.Result) {
	for _, d := range e.domains {
		for _, c := range d.checks {
			if c.ticket == ticket {
				e.judgeNodeCheck(c, r)
			}
		}
	}
}

func (e *Engine) judgeNodeCheck(c *nodeCheck, r driver.Result) {
	c.ticket = 0
	c.Observe(r, health.Limits{Failed: c.Failures, Unsure: c.Failures, Grace: c.Grace}, e.now.Sub(c.since))
	switch failed := c.Verdict == driver.Failed; {
	case failed && c.failedAt == 0:
		c.failedAt = e.now
		c.reason = fmt.Sprintf("a node check fails on %s: %s", e.Node, r.Reason)
		c.said = say.LastLine(r.Output)
		e.stale = true
		e.event(state.Event{Kind: state.EventNodeCheckFailed, Subject: e.Node, Reason: c.reason, Output: r.Output})
	case r.OK() && c.failedAt != 0:
		c.failedAt = 0
		e.stale = true
	}
}

// probeOf gives a command that looks at what a check does, unless the check's settings can be secret.
func probeOf(c config.Check, node string) string {
	switch {
	case c.Link != "":
		return "ip link show " + shellescape.Quote(c.Link) + "   # on " + node + ", and check its cable"
	case c.Gateway != "":
		return "ping -c 3 " + shellescape.Quote(c.Gateway) + "   # on " + node
	}
	return ""
}

// cutOff reports whether a check has failed for so long that a peer with the
// same fault, whose attempts fall at other times, would have said so by now.
// When a shared fault ends, the peer may be first to notice: so the wait starts
// again at the moment a peer comes to look better.
func (e *Engine) cutOff(name string, d *domain) bool {
	if !slices.ContainsFunc(d.checks, func(c *nodeCheck) bool { return c.failedAt != 0 }) || !e.peerIsBetterConnected(name) {
		d.peerBetterSince = 0
	} else if d.peerBetterSince == 0 {
		d.peerBetterSince = e.now
	}
	for _, c := range d.checks {
		if c.failedAt != 0 && !e.waitsUntil(max(c.failedAt, d.peerBetterSince).Add(c.Interval+c.Timeout+e.configs.whole.Timing.Renew)) {
			return true
		}
	}
	return false
}

func (e *Engine) peerIsBetterConnected(name string) bool {
	spec, _ := e.configs.whole.Domain(name)
	cluster := e.cluster(spec)
	own := cluster.Standing(e.Node)
	return slices.ContainsFunc(cluster.Ranking(e.Node), func(peer swact.Standing) bool {
		return peer.Barred == "" && peer.FailingChecks < own.FailingChecks
	})
}
