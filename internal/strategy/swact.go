package strategy

import (
	"cmp"

	"smd/internal/state"
	"smd/internal/swact"
)

func (a action) domain() (swact.Cluster, bool) {
	domain, ok := a.d.Config.Domain(a.spec.Domain)
	return swact.Cluster{Config: a.d.Config, View: a.d.View, Now: a.d.Now, Domain: domain}, ok
}

// swact moves the domain to the step's target, or else away from its node, or else away from where it is.
func (a action) swact() {
	c, ok := a.domain()
	if !ok {
		a.fail("the domain " + a.spec.Domain + " has left the config")
		return
	}
	active := c.View.Active(c.Domain.Name)
	last := c.View.Swacts.Value(c.Domain.Name)
	switch from := cmp.Or(a.Node, a.pinnedNode()); {
	case a.Try.Asked && last.ID == a.Try.Request && last.Phase == state.Failed:
		a.fail("the swact failed: " + last.Reason)
	case last.Open():
		a.wait("%s", cmp.Or(a.d.maintenance().SwactBlocker(c.Domain.Name), swact.Describe(last)))
	case active == "":
		a.wait("no controller is active")
	case arrived(c.Config.NodesOf(c.Domain), active, from, a.spec.To):
		a.succeed("%s is active", active)
	case a.Try.Asked:
		a.fail("after another swact, " + active + " is active")
	case !a.pastDeadline():
		a.requestSwact(c, active)
	}
}

// arrived reports whether the domain is where the step wants it.
func arrived(nodes []string, active, from, to string) bool {
	if to != "" {
		return active == to
	}
	return len(nodes) == 1 || from != "" && active != from
}

// requestSwact asks for the swact. After a refusal it waits and asks again, since the standby
// may be about to be ready.
func (a action) requestSwact(c swact.Cluster, active string) {
	d := a.d
	s, err := d.maintenance().Swact(c.Domain, swact.Request{From: active, To: a.spec.To, Wait: a.requestTimeout()}, d.caller(), d.change)
	if err != nil {
		a.wait("%v", err)
		return
	}
	a.Node = active
	a.Try.Asked = true
	a.Try.Request = s.ID
	d.asked = true
	a.wait("%s", swact.Describe(s))
}

// cancelSwact takes the try's swact back if it is still waiting. One that has begun runs to its end.
func (a action) cancelSwact() {
	if c, ok := a.domain(); ok && a.Try.Asked && a.spec.Kind == state.SwactAction && swact.Cancel(c, a.Try.Request, a.d.owner(), a.d.change) == nil {
		a.d.asked = true
	}
}
