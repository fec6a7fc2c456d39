package engine

import (
	"fmt"
	"slices"
	"time"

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

const (
	// carrierGrace is how long a card may lack its carrier before that counts. The kernel tells of each change, so
	// carrierAudit is only for news that was lost.
	carrierGrace = 150 * time.Millisecond
	carrierAudit = 10 * time.Second
)

// nodeCheck is one check of whether clients can reach this node.
type nodeCheck struct {
	config.Check
	health.Tracker
	// carrier is set for the check that an address brings along.
	carrier config.Carrier
	// ticket is the attempt under way; without one, the next is at due.
	ticket uint64
	due    clock.Instant
	// since is when its grace began, and failedAt when it began to count as failed.
	since, failedAt clock.Instant
	// said is the last line that it printed when it failed.
	reason, said string
}

func (e *Engine) nodeChecksOf(spec config.Domain) (checks []*nodeCheck) {
	carriers := e.configs.local.Carriers(spec)
	for _, carrier := range carriers {
		check := config.Check{Link: carrier.Interface, Interval: carrierAudit, Timeout: time.Second, Failures: 1, Grace: carrierGrace}
		checks = append(checks, &nodeCheck{Check: check, carrier: carrier, due: e.now})
	}
	for _, check := range spec.Checks {
		if i := slices.IndexFunc(carriers, func(c config.Carrier) bool { return c.Interface == check.Link }); i >= 0 {
			checks[i].carrier.MadeByService = false // the config says that every node should have it up
		} else {
			checks = append(checks, &nodeCheck{Check: check, due: e.now, since: e.now})
		}
	}
	return checks
}

// InterfaceChanged says that the kernel has news of an interface, or with "" that some was lost.
func (e *Engine) InterfaceChanged(name string) {
	e.queue(func() {
		for _, d := range e.domains {
			for _, c := range d.checks {
				if c.isCarrier() && (name == "" || name == c.Link) {
					c.due = e.now
				}
			}
		}
	})
}

func (c *nodeCheck) isCarrier() bool { return c.carrier.Interface != "" }

// noticeTime is the longest that the check takes to find a fault, from one node to another.
func (c *nodeCheck) noticeTime() time.Duration {
	if c.isCarrier() {
		return carrierGrace
	}
	return c.Interval + c.Timeout
}

func (e *Engine) runNodeChecks() {
	for _, name := range e.domainNames {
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
	if c.carrier.MadeByService && r.Presence == driver.Absent {
		r.Health = driver.Healthy
	}
	if c.isCarrier() {
		c.since = e.trueSince(!r.OK(), c.since)
		if confirmAt := c.since.Add(carrierGrace); !r.OK() && e.now < confirmAt {
			c.due = min(c.due, confirmAt)
		}
	}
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
		if c.failedAt != 0 && !e.waitsUntil(max(c.failedAt, d.peerBetterSince).Add(c.noticeTime()+e.configs.whole.Timing.Renew)) {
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
