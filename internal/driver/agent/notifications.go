package agent

import (
	"cmp"
	"slices"
	"strings"

	"smd/internal/driver"
)

// transition is what Pacemaker would tell an agent of the copies: how they stand, and what is done to them.
type transition struct {
	// active lists the nodes where a copy runs, and master the one where it is promoted.
	active, master               []string
	start, stop, promote, demote []string
}

// notification is one call of an agent's notify action.
type notification struct {
	// when is "pre" or "post".
	when      string
	operation driver.Action
	transition
}

func (n notification) String() string { return n.when + "-" + string(n.operation) }

// standing is the transition in which nothing happens.
func standing(c driver.Copies) transition {
	t := transition{active: c.Running}
	if c.Promoted {
		t.master = []string{c.Primary}
	}
	return t
}

// localTransition goes with an action on this node's copy. restarts says that a demotion or
// a stop follows a failure, and that the copy may come back in the role that it had.
func localTransition(action driver.Action, self string, c driver.Copies, restarts bool) transition {
	t := standing(c)
	here := []string{self}
	switch action {
	case driver.Start:
		t.start = here
		t.active = without(t.active, here)
	case driver.Promote:
		t = promotion(self, c)
	case driver.Demote:
		t.active = including(t.active, self)
		t.master = here
		t.demote = here
		if restarts {
			t.promote = here
		}
	case driver.Stop:
		t.active = including(t.active, self)
		t.master = without(t.master, here)
		t.stop = here
		if restarts {
			t.start = here
		}
	case driver.Probe, driver.Follow, driver.Reload:
	}
	return t
}

// promotion is the transition that makes a node the primary. Pacemaker demotes and promotes in one
// transition, and by the old primary's place in it an agent tells a switchover from a failover and a restart.
func promotion(node string, c driver.Copies) transition {
	t := transition{active: including(c.Running, node), promote: []string{node}}
	if c.Previous == node || (c.Previous != "" && c.HandedOver) {
		t.active = including(t.active, c.Previous)
		t.master = []string{c.Previous}
		t.demote = t.master
	}
	// An agent would wait for a word from a copy that its demotion has stopped.
	if c.Previous != node && !slices.Contains(c.Running, c.Previous) {
		t.active = without(t.active, []string{c.Previous})
	}
	return t
}

// notifications lists what a copy must hear, in order, to get from what it was told to the present.
func notifications(told, now driver.Copies) []notification {
	var list []notification
	same := told.Primary == now.Primary && told.Promotion == now.Promotion
	if now.Deposes(told) {
		t := standing(told)
		t.demote = t.master
		list = append(list, notification{"post", driver.Demote, t})
	}
	if now.Primary != "" && !now.Promoted && !same {
		list = append(list, notification{"pre", driver.Promote, promotion(now.Primary, now)})
	}
	if now.Promoted && (!same || !told.Promoted) {
		list = append(list, notification{"post", driver.Promote, promotion(now.Primary, now)})
	}
	// The end of the primary has been told as a demotion. Telling more while a copy is chosen would only delay that.
	if !now.Promoted {
		return list
	}
	if stopped := without(told.Running, now.Running); len(stopped) > 0 {
		t := standing(now)
		t.stop = stopped
		list = append(list, notification{"post", driver.Stop, t})
	}
	if started := without(now.Running, told.Running); len(started) > 0 {
		t := standing(now)
		t.start = started
		list = append(list, notification{"post", driver.Start, t})
	}
	return list
}

// toldByStart is what a copy knows from the variables of its start. They name a primary only once it is promoted.
func toldByStart(self string, c driver.Copies) driver.Copies {
	c.Running = without(c.Running, []string{self})
	if !c.Promoted {
		c.Primary = ""
	}
	return c
}

// meta returns the transition as meta attributes. Each list has a twin that names the resource once for each node.
func (t transition) meta(instance string, nodes []string) map[string]string {
	standbys := without(t.active, t.master)
	lists := map[string][]string{
		"active": t.active, "inactive": without(nodes, t.active), "all": nodes, "available": nodes,
		"master": t.master, "promoted": t.master, "slave": standbys, "unpromoted": standbys,
		"start": t.start, "stop": t.stop, "promote": t.promote, "demote": t.demote,
	}
	m := map[string]string{}
	for name, list := range lists {
		// Pacemaker writes an empty list as one space, and pgsql tests for that.
		m["notify_"+name+"_uname"] = cmp.Or(strings.Join(list, " "), " ")
		m["notify_"+name+"_resource"] = cmp.Or(strings.Join(slices.Repeat([]string{instance}, len(list)), " "), " ")
	}
	return m
}

func without(nodes, others []string) []string {
	return slices.DeleteFunc(slices.Clone(nodes), func(node string) bool { return slices.Contains(others, node) })
}

func including(nodes []string, node string) []string {
	if slices.Contains(nodes, node) {
		return nodes
	}
	return append(slices.Clone(nodes), node)
}
