package health

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"smd/internal/config"
	"smd/internal/state"
	"smd/internal/text/say"
)

// DownPatience is how long a service may be down before that is an alarm. A restart or a swact is usually over by then.
const DownPatience = 5 * time.Second

// An Outage is a service that should run, and does not.
type Outage struct {
	// Key stays the same for as long as the outage lasts, through swacts too.
	Key     string
	service *config.Service
	// node is where it should run. It is empty while its domain has no active.
	node   string
	report state.ServiceReport
}

// Outages lists the services that are down, in the config's order.
func Outages(cfg *config.Config, v *state.View) (outages []Outage) {
	add := func(key string, s *config.Service, node string) {
		r := v.Services.Value(state.OnNode(node, s.Name))
		if v.Sessions.Value(node).Away {
			// The node may have died since, and the lease of a restart is long.
			r = state.ServiceReport{State: state.Unknown, Reason: "the daemon there has ended, and is not back"}
		}
		if r.State != state.EnabledActive {
			outages = append(outages, Outage{Key: key, service: s, node: node, report: r})
		}
	}
	notReady := func(node string) bool { return v.NotReady(node) != "" }
	gated := slices.ContainsFunc(cfg.Controllers(), notReady)
	working := slices.DeleteFunc(cfg.Controllers(), func(node string) bool { return !v.AtWork(node) || v.Locks.Value(node).Evict || notReady(node) })
	for s := range cfg.Services() {
		if s.Domain != "" {
			add(s.Name, s, v.Active(s.Domain))
			continue
		}
		if (s.Nodes != nil || gated) && !slices.ContainsFunc(working, s.AllowedOn) {
			add(s.Name, s, "")
		}
		for _, node := range working {
			if s.AllowedOn(node) {
				add(state.OnNode(node, s.Name), s, node)
			}
		}
	}
	return outages
}

// An incident is the outages that have one cause, and so one alarm.
type incident struct {
	subject string
	root    Outage
	members []Outage
}

// DownAlarms tells of the outages that have lasted, by their keys, unless one of the raised alarms does.
func DownAlarms(cfg *config.Config, v *state.View, lasting map[string]bool, raised []state.Alarm) (alarms []state.Alarm) {
	for _, in := range incidents(cfg, v) {
		// A daemon that has just started has timed nothing, and must not take a stored alarm back.
		if !stored(v, state.AlarmServiceDown, in.subject) && !slices.ContainsFunc(in.members, func(o Outage) bool { return lasting[o.Key] }) {
			continue
		}
		if a := in.alarm(cfg, v); !slices.ContainsFunc(raised, func(other state.Alarm) bool { return in.toldBy(other, a.Severity) }) {
			alarms = append(alarms, a)
		}
	}
	return alarms
}

func stored(v *state.View, kind state.AlarmKind, subject string) bool {
	return v.Alarms.Rev(state.Alarm{Kind: kind, Subject: subject}.Name()) != 0
}

func incidents(cfg *config.Config, v *state.View) (all []*incident) {
	outages := Outages(cfg, v)
	causes := causes{down: map[string]Outage{}, roots: map[string]Outage{}}
	for _, o := range outages {
		causes.down[o.Key] = o
	}
	bySubject := map[string]*incident{}
	for _, o := range outages {
		root := causes.rootOf(o)
		if v.StoppedBy(root.node, root.service.Name) != "" || v.StoppedBy(o.node, o.service.Name) != "" {
			continue
		}
		subject := root.subject(v)
		if bySubject[subject] == nil {
			bySubject[subject] = &incident{subject: subject, root: root}
			all = append(all, bySubject[subject])
		}
		bySubject[subject].members = append(bySubject[subject].members, o)
	}
	return all
}

// causes holds the outages by key, and the roots that have been found so far.
type causes struct{ down, roots map[string]Outage }

// rootOf follows what a service waits for, to one that waits for no other.
func (c causes) rootOf(o Outage) Outage {
	if root, known := c.roots[o.Key]; known {
		return root
	}
	c.roots[o.Key] = o // reports of two configs could make a cycle
	for _, name := range slices.Concat(o.service.Needs, []string{o.report.WaitsFor}) {
		for _, key := range []string{name, state.OnNode(o.node, name)} {
			if blocker, down := c.down[key]; down {
				c.roots[o.Key] = c.rootOf(blocker)
				return c.roots[o.Key]
			}
		}
	}
	return o
}

// subject is the domain while that moves, since each of its services is then down in turn through no fault of its own.
func (o Outage) subject(v *state.View) string {
	name, domain := o.service.Name, o.service.Domain
	moving := o.report.Desired != state.EnabledActive || v.Swacts.Value(domain).Open()
	if domain == "" || !moving || v.Entry(o.node, name).Failures > 0 || stored(v, state.AlarmServiceDown, name) {
		return name
	}
	return domain
}

func (o Outage) severity(cfg *config.Config, v *state.View) state.Severity {
	runsOn := func(node string) bool {
		return v.Online(node) && v.Services.Value(state.OnNode(node, o.service.Name)).State == state.EnabledActive
	}
	if o.service.Domain == "" && o.service.Impact == config.Critical && slices.ContainsFunc(cfg.Controllers(), runsOn) {
		return state.Major
	}
	return state.Severity(o.service.Impact)
}

func (in incident) alarm(cfg *config.Config, v *state.View) state.Alarm {
	name, node := in.root.service.Name, in.root.node
	reason := fmt.Sprintf("%s is down on %s: %s", name, node, cmp.Or(in.root.report.Reason, "the node has yet to report on it"))
	if node == "" && in.root.service.Domain == "" {
		reason = name + " is down: none of its nodes is online, unlocked and ready"
	} else if node == "" {
		reason = name + " is down: no node is active"
	} else if !v.Online(node) {
		reason = fmt.Sprintf("%s may be down on %s: %s", name, node, in.root.report.Reason)
	}
	severity := state.Minor
	others := map[string]bool{}
	for _, o := range in.members {
		if s := o.severity(cfg, v); s.Rank() > severity.Rank() {
			severity = s
		}
		others[o.service.Name] = true
	}
	a := state.AlarmServiceDown.Raise(in.subject, reason, name, cmp.Or(node, cfg.NodesFor(in.root.service)[0]))
	a.Severity = severity
	a.Said = in.root.report.Said
	if entry := v.Entry(node, name); entry.Failures > 0 {
		a.Reason += "; before that it " + entry.Last.Reason
		a.Failures = []state.NodeFailure{{Node: node, Failure: entry.Last}}
	}
	delete(others, name)
	if len(others) > 0 {
		a.Reason += "; down with it: " + say.Count(len(others), "more service")
	}
	if node != "" && !v.Online(node) {
		a.Next = "systemctl start smd   # on " + node
	}
	return a
}

// toldBy reports whether another alarm says that these services are down, and says it as loudly.
func (in incident) toldBy(other state.Alarm, severity state.Severity) bool {
	switch other.Kind {
	case state.AlarmNoActive, state.AlarmTakeoverBlocked:
		return other.Subject == in.root.service.Domain
	case state.AlarmCrashLoop, state.AlarmStopFailed, state.AlarmNoCurrentCopy:
		return other.Subject == in.root.service.Name && other.Severity.Rank() >= severity.Rank()
	}
	return false
}
