package agent

import (
	"fmt"
	"strings"
	"testing"

	"smd/internal/driver"
)

// sketch shows the lists that are not empty, each with its nodes' letters.
func sketch(t transition) string {
	var parts []string
	m := t.meta("db", strings.Fields("a b c"))
	for _, name := range []string{"master", "slave", "start", "stop", "demote", "promote"} {
		if list := m["notify_"+name+"_uname"]; list != " " {
			parts = append(parts, name+"="+strings.ReplaceAll(list, " ", ""))
		}
	}
	return strings.Join(parts, " ")
}

func nodes(letters string) []string { return strings.Split(letters, "") }

func TestNotifications(t *testing.T) {
	onA := driver.Copies{Running: nodes("abc"), Primary: "a", Promotion: 1, Promoted: true}
	choosing := driver.Copies{Running: nodes("bc"), Promotion: 1, Previous: "a"}
	toB := driver.Copies{Running: nodes("bc"), Primary: "b", Promotion: 2, Previous: "a"}
	onB := driver.Copies{Running: nodes("bc"), Primary: "b", Promotion: 2, Previous: "a", Promoted: true}
	with := func(c driver.Copies, change func(*driver.Copies)) driver.Copies { change(&c); return c }
	for name, c := range map[string]struct {
		told, now driver.Copies
		want      string
	}{
		"nothing new":            {onA, with(onA, func(c *driver.Copies) { c.Current = nodes("a") }), ""},
		"the primary is gone":    {onA, choosing, "post-demote master=a slave=bc demote=a"},
		"a failover is chosen":   {choosing, toB, "pre-promote slave=bc promote=b"},
		"it has succeeded":       {toB, onB, "post-promote slave=bc promote=b"},
		"the choice was missed":  {onA, toB, "post-demote master=a slave=bc demote=a; pre-promote slave=bc promote=b"},
		"all of it was missed":   {onA, onB, "post-demote master=a slave=bc demote=a; post-promote slave=bc promote=b; post-stop master=b slave=c stop=a"},
		"the promotion failed":   {toB, choosing, ""},
		"the old primary is in":  {onB, with(onB, func(c *driver.Copies) { c.Running = nodes("abc") }), "post-start master=b slave=ac start=a"},
		"a standby has stopped":  {onB, with(onB, func(c *driver.Copies) { c.Running = nodes("b") }), "post-stop master=b stop=c"},
		"a start with a primary": {toldByStart("c", onB), onB, "post-start master=b slave=c start=c"},
		"a start in a promotion": {toldByStart("c", toB), toB, "pre-promote slave=bc promote=b"},
		"a planned swact": {
			choosing, with(toB, func(c *driver.Copies) { c.HandedOver = true }), "pre-promote master=a slave=bc demote=a promote=b",
		},
		"the same node again": {
			onB, with(toB, func(c *driver.Copies) { c.Promotion = 3; c.Previous = "b" }),
			"post-demote master=b slave=c demote=b; pre-promote master=b slave=c demote=b promote=b",
		},
	} {
		var got []string
		for _, n := range notifications(c.told, c.now) {
			got = append(got, fmt.Sprint(n, " ", sketch(n.transition)))
		}
		if strings.Join(got, "; ") != c.want {
			t.Errorf("%s: got %q, want %q", name, strings.Join(got, "; "), c.want)
		}
	}
}

func TestAPromotionNeverWaitsForAPrimaryThatHasStopped(t *testing.T) {
	c := driver.Copies{Running: nodes("bc"), Primary: "b", Previous: "a", HandedOver: true}
	if m := promotion("b", c).meta("db", nodes("abc")); m["notify_active_uname"] != "b c" || m["notify_active_resource"] != "db db" || m["notify_inactive_uname"] != "a" {
		t.Errorf("got %v", m)
	}
}

func TestVariablesOfLocalActions(t *testing.T) {
	onA := driver.Copies{Running: nodes("ab"), Primary: "a", Promoted: true}
	for _, c := range []struct {
		action   driver.Action
		self     string
		copies   driver.Copies
		restarts bool
		want     string
	}{
		{driver.Start, "c", onA, false, "master=a slave=b start=c"},
		{driver.Start, "c", driver.Copies{Running: nodes("a"), Primary: "a"}, false, "slave=a start=c"},
		{driver.Probe, "b", onA, false, "master=a slave=b"},
		{driver.Demote, "a", onA, false, "master=a slave=b demote=a"},
		{driver.Demote, "a", onA, true, "master=a slave=b demote=a promote=a"},
		{driver.Demote, "a", driver.Copies{}, false, "master=a demote=a"},
		{driver.Stop, "a", onA, false, "slave=ab stop=a"},
		{driver.Stop, "c", onA, true, "master=a slave=bc start=c stop=c"},
	} {
		if got := sketch(localTransition(c.action, c.self, c.copies, c.restarts)); got != c.want {
			t.Errorf("%s on %s: got %q, want %q", c.action, c.self, got, c.want)
		}
	}
}
