package engine

import (
	"fmt"
	"slices"

	"smd/internal/clock"
	"smd/internal/config"
	"smd/internal/health"
	"smd/internal/services"
	"smd/internal/services/driver"
	"smd/internal/state"
	"smd/internal/swact"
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
	reason          string
}

func (e *Engine) runNodeChecks() {
	for _, name := range e.domainNames() {
		for _, c := range e.domains[name].checks {
			switch {
			case c.ticket != 0:
			case e.now < c.due:
				e.wake(c.due)
			default:
				c.ticket, c.due = e.serial(), e.now.Add(c.Interval)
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
		c.failedAt, c.reason, e.stale = e.now, fmt.Sprintf("a node check fails on %s: %s", e.Node, r.Reason), true
		e.event(state.Event{Kind: "node-check-failed", Subject: e.Node, Reason: c.reason, Output: r.Output})
	case r.OK() && c.failedAt != 0:
		c.failedAt, e.stale = 0, true
	}
}

// cutOff reports whether a check has failed for so long that a peer with the
// same fault, whose attempts fall at other times, would have said so by now.
// When a shared fault ends, the peer may be first to notice: so the wait starts
// again at the moment a peer comes to look better.
func (e *Engine) cutOff(name string, d *domain) bool {
	if !slices.ContainsFunc(d.checks, func(c *nodeCheck) bool { return c.failedAt != 0 }) || !e.peerIsBetterConnected(name) {
		d.outdoneSince = 0
	} else if d.outdoneSince == 0 {
		d.outdoneSince = e.now
	}
	for _, c := range d.checks {
		if c.failedAt != 0 && !e.until(max(c.failedAt, d.outdoneSince).Add(c.Interval+c.Timeout+e.configs.whole.Timing.Renew)) {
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
