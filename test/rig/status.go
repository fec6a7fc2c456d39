package rig

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"smd/internal/api"
)

// Status is what smd status reports, with ways to look things up.
type Status struct{ api.Status }

// Active is the active node of the first domain, or "".
func (s Status) Active() string {
	if len(s.Domains) == 0 {
		return ""
	}
	return s.Domains[0].Active
}

// Service returns a service on a node, or the zero value.
func (s Status) Service(name string, n *Node) api.Service {
	return find(s.Services, func(v api.Service) bool { return v.Name == name && v.Node == n.Name })
}

// Member returns a node's entry, or the zero value.
func (s Status) Member(n *Node) api.Node {
	return find(s.Nodes, func(v api.Node) bool { return v.Name == n.Name })
}

// AlarmsOf lists the alarms of one kind.
func (s Status) AlarmsOf(kind string) []api.Alarm {
	return slices.DeleteFunc(slices.Clone(s.Alarms), func(a api.Alarm) bool { return a.Kind != kind })
}

// Settled reports whether every node is online, every domain has an active and all
// other controllers standing by, and every service is as desired. Alarms do not count.
func (s Status) Settled() bool {
	controllers := 0
	for _, n := range s.Nodes {
		if !n.Online {
			return false
		}
		if n.Role != "witness" && n.Admin == "unlocked" {
			controllers++
		}
	}
	return s.Quorum &&
		!slices.ContainsFunc(s.Domains, func(d api.Domain) bool {
			return d.Active == "" || inLine(d)+ruledOut(d) < controllers-1 || d.Swact != nil && !d.Swact.Ended()
		}) &&
		!slices.ContainsFunc(s.Services, unsettled)
}

// inLine counts the controllers that a swact could go to. The last release gives no ranking.
func inLine(d api.Domain) int {
	count := len(d.Standbys)
	for _, s := range d.Ranking {
		count = max(count, s.Place)
	}
	return count
}

func ruledOut(d api.Domain) int {
	return len(slices.DeleteFunc(slices.Clone(d.Ranking), func(s api.Standing) bool { return !s.RuledOut }))
}

// On a healthy standby, an ordinary service is disabled although its desired state is enabled-standby.
func unsettled(v api.Service) bool {
	return v.Status != "" || (v.State != v.Desired && (v.State != "disabled" || v.Desired != "enabled-standby"))
}

func (s Status) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s says: %s (quorum %t, leader %q)\n", s.Node, s.Summary, s.Quorum, s.Leader)
	for _, d := range s.Domains {
		fmt.Fprintf(&text, "domain %s: active %q, epoch %d, standbys %v: %s\n", d.Name, d.Active, d.Epoch, d.Standbys, d.Reason)
	}
	for _, n := range s.Nodes {
		fmt.Fprintf(&text, "node %s: online %t, %s, %s: %s\n", n.Name, n.Online, n.Admin, n.Role, n.Reason)
	}
	for _, v := range s.Services {
		if len(s.Services) <= 12 || unsettled(v) {
			fmt.Fprintf(&text, "service %s on %s: wants %s, is %s %s: %s\n", v.Name, v.Node, v.Desired, v.State, v.Status, v.Reason)
		}
	}
	for _, a := range s.Alarms {
		fmt.Fprintf(&text, "alarm %s %s: %s\n", a.Kind, a.Subject, a.Reason)
	}
	return text.String()
}

func find[T any](list []T, match func(T) bool) (found T) {
	if i := slices.IndexFunc(list, match); i >= 0 {
		return list[i]
	}
	return found
}

// TryStatus asks the node's daemon, which may be dead or frozen.
func (n *Node) TryStatus() (Status, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	s, err := n.API.Status(ctx, api.StatusQuery{})
	return Status{s}, err
}

// Status returns the node's status, as soon as its daemon answers.
func (n *Node) Status() Status {
	n.c.tb.Helper()
	return n.Await("it answers", func(Status) bool { return true })
}

// Await polls the node's status until it meets the condition, and returns it.
func (n *Node) Await(what string, condition func(Status) bool) Status {
	n.c.tb.Helper()
	var s Status
	var err error
	if !Poll(Patience, func() bool { s, err = n.TryStatus(); return err == nil && condition(s) }) {
		if err != nil {
			n.c.tb.Fatalf("%s: waited in vain until %s: %v", n, what, err)
		}
		n.c.tb.Fatalf("%s: waited in vain until %s\n%s", n, what, s)
	}
	return s
}

// AwaitHealthy waits until every node's status is Settled, and returns the last one's.
func (c *Cluster) AwaitHealthy() (s Status) {
	c.tb.Helper()
	for _, n := range c.Nodes {
		s = n.Await("the cluster has settled", Status.Settled)
	}
	c.fencesCount.Do(func() {
		if c.opts.Fences {
			s = c.Nodes[0].Await("the fence devices count", Cleared("fence-device"))
		}
	})
	return s
}

// Active waits until a node with quorum says that it is the first domain's active, and returns it.
func (c *Cluster) Active() *Node {
	c.tb.Helper()
	return c.named("a node is active", Status.Active)
}

// Leader waits until a node with quorum says that it leads Raft, and returns it.
func (c *Cluster) Leader() *Node {
	c.tb.Helper()
	return c.named("a node leads", func(s Status) string { return s.Leader })
}

// named finds the node that has quorum and gives its own name as the answer.
func (c *Cluster) named(what string, answer func(Status) string) (found *Node) {
	c.tb.Helper()
	c.Eventually(what, func() bool {
		found = find(c.Nodes, func(n *Node) bool {
			s, err := n.TryStatus()
			return err == nil && s.Quorum && answer(s) == n.Name
		})
		return found != nil
	})
	return found
}

// Standby returns the first controller that is not the active.
func (c *Cluster) Standby() *Node {
	c.tb.Helper()
	active := c.Active()
	return find(c.Controllers(), func(n *Node) bool { return n != active })
}
