package core

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"smd/internal/config"
	"smd/internal/driver"
	"smd/internal/guard/wire"
	"smd/internal/ha"
	"smd/internal/sys/clock"
)

const (
	domain = "main"
	lease  = 2 * time.Second
)

// services has one of each sort that the core tells apart.
var services = map[string]config.Service{
	"db":   {Name: "db", Domain: domain, Exec: &config.Exec{}, StopTimeout: 10 * time.Second},
	"vip":  {Name: "vip", Domain: domain, IP: &config.IP{}},
	"fs":   {Name: "fs", Domain: domain, OCF: &config.OCF{}},
	"drbd": {Name: "drbd", Domain: domain, OCF: &config.OCF{Promotable: true}},
	"ldap": {Name: "ldap", Exec: &config.Exec{}},
}

// results names what a driver can answer.
var results = map[string]driver.Result{
	"running":  {Presence: driver.Running, Health: driver.Healthy},
	"promoted": {Presence: driver.Promoted, Health: driver.Healthy},
	"absent":   {Presence: driver.Absent, Health: driver.Healthy},
	"crashed":  {Presence: driver.Absent, Health: driver.Failed, Reason: "crashed"},
	"failed":   {Presence: driver.Unknown, Health: driver.Failed, Reason: "busy"},
}

// shell drives a core by lines of text, and describes its effects in the same way.
type shell struct {
	t       *testing.T
	g       *Guard
	now     clock.Instant
	wake    clock.Instant
	session ha.SessionID
	epoch   uint64
	// requests holds each request's line, by its ID less one.
	requests []string
	// These hold the latest ID for each service or task, and names the way back.
	actions, kills, instances, tasks map[string]ID
	names                            map[ID]string
	said                             []string
}

// newShell returns a guard with a daemon, armed for epoch 1.
func newShell(t *testing.T, o Options) *shell {
	o.Patience = DefaultPatience
	s := &shell{
		t: t, g: New(o), now: clock.Instant(time.Hour),
		actions: map[string]ID{}, kills: map[string]ID{}, instances: map[string]ID{}, tasks: map[string]ID{}, names: map[ID]string{},
	}
	s.step(Started{})
	s.step(DaemonConnected{})
	s.do("new-lease")
	return s
}

func (s *shell) step(event Event) {
	for _, effect := range s.g.Step(s.now, event) {
		s.note(effect)
	}
}

func (s *shell) say(format string, args ...any) {
	s.said = append(s.said, fmt.Sprintf(format, args...))
}

func (s *shell) remember(ids map[string]ID, name string, id ID) {
	ids[name] = id
	s.names[id] = name
}

func (s *shell) note(effect Effect) {
	switch e := effect.(type) {
	case Send:
		s.noteEvent(e.Event)
	case Wake:
		s.wake = e.At
	case OpenInstance:
		s.instances[e.Service.Name] = e.ID
	case RunAction:
		s.remember(s.actions, e.Unit.Service.Name, e.ID)
		s.say("run %s %s", e.Action, e.Unit.Service.Name)
	case CancelAction:
		s.say("cancel %s", s.names[e.ID])
	case Kill:
		s.kills[e.Service] = e.ID
		s.say("kill %s", e.Service)
	case StartTask:
		s.remember(s.tasks, e.Task.ID, e.ID)
		s.say("start task %s", e.Task.ID)
	case KillTask:
		s.say("kill task %s", s.names[e.ID])
	case Exit:
		s.say("exit %v", e.Err)
	}
}

func (s *shell) noteEvent(e wire.Event) {
	switch {
	case e.Kind == wire.Protected:
		s.say("protected %s", describeProtection(e.Protection))
	case e.Kind != wire.Reply:
		s.say("%s", strings.TrimSpace(string(e.Kind)+" "+e.Service))
	case e.Refused != "":
		s.say("refuse %s (%s)", s.requests[e.ID-1], e.Refused)
	case e.Result.Health == driver.Failed:
		s.say("fail %s (%s)", s.requests[e.ID-1], e.Result.Reason)
	default:
		s.say("ok %s", s.requests[e.ID-1])
	}
}

// wait lets time pass, with a Tick only where the core has asked for one.
func (s *shell) wait(d time.Duration) {
	end := s.now.Add(d)
	for s.wake != 0 && s.wake <= end {
		s.now = max(s.now, s.wake)
		s.wake = 0
		s.step(Tick{})
	}
	s.now = end
}

// do carries out one line, and returns what came of it.
func (s *shell) do(line string) string {
	s.said = nil
	words := append(strings.Fields(line), "", "")
	verb, name, detail := words[0], words[1], words[2]
	ask := func(r wire.Request) {
		s.requests = append(s.requests, line)
		r.ID = uint64(len(s.requests))
		s.step(Request{r})
	}
	span, _ := time.ParseDuration(name)
	switch verb {
	case "start", "stop", "promote", "demote", "probe", "reload":
		ask(wire.Request{Op: wire.Act, Action: driver.Action(verb), Unit: &driver.Unit{Service: services[name], Epoch: s.epoch}})
	case "up":
		s.do("start " + name)
		s.do("done " + name + " running")
		if service := services[name]; service.Promotable() {
			s.do("promote " + name)
			s.do("done " + name + " promoted")
		}
		return ""
	case "done":
		s.step(ActionDone{ID: s.actions[name], Result: results[detail]})
	case "armed":
		s.step(WatchdogUpdated{wire.Protection{For: &config.Watchdog{Device: name}, ResetWithin: time.Minute}})
	case "cannot-arm":
		s.step(WatchdogUpdated{wire.Protection{For: &config.Watchdog{Device: name}, Fault: "missing"}})
	case "protection":
		return describeProtection(s.g.Hello().Protection)
	case "hears-epoch":
		epoch, _ := strconv.ParseUint(name, 10, 64)
		s.step(Superseded{Domain: domain, Epoch: epoch})
	case "survivors-gone":
		s.step(SurvivorsGone{})
	case "killed":
		s.step(KillDone{ID: s.kills[name]})
	case "ends":
		s.step(ServiceEnded{Service: name, Instance: s.instances[name], Result: results["crashed"]})
	case "new-lease":
		s.session++
		s.epoch++
		s.do("extend")
		s.do("arm")
		return ""
	case "extend":
		ask(wire.Request{Op: wire.Extend, Grant: ha.Grant{Session: s.session, Deadline: s.now.Add(lease)}})
	case "arm":
		ask(wire.Request{Op: wire.Arm, Session: s.session, Domain: domain, Epoch: s.epoch})
	case "disarm":
		ask(wire.Request{Op: wire.Disarm, Domain: domain, Epoch: s.epoch})
	case "configure":
		settings := &wire.Settings{Node: "one"}
		if name != "" {
			settings.Watchdog = &config.Watchdog{Device: name}
		}
		ask(wire.Request{Op: wire.Configure, Settings: settings})
	case "task":
		ask(wire.Request{Op: wire.Run, Task: &wire.Task{ID: name, Timeout: time.Minute, Session: s.session}})
	case "free-task":
		ask(wire.Request{Op: wire.Run, Task: &wire.Task{ID: name, Timeout: time.Minute}})
	case "forget":
		ask(wire.Request{Op: wire.Forget, Task: &wire.Task{ID: name}})
	case "task-done":
		s.step(TaskDone{ID: s.tasks[name], Killed: detail == "killed"})
	case "quit":
		ask(wire.Request{Op: wire.Quit})
	case "signal":
		s.step(StopSignal{})
	case "disconnect":
		s.step(DaemonGone{})
	case "connect":
		s.step(DaemonConnected{})
	case "wait":
		s.wait(span)
	case "freeze":
		s.now = s.now.Add(span)
	case "upgrade":
		if !s.g.Idle(time.Second, s.now) {
			return "busy"
		}
		saved := s.g.Save()
		s.g = New(s.g.opts)
		s.wake = 0
		s.step(Resumed{Saved: saved})
	case "replace":
		left := s.g.Journal()
		s.g = New(s.g.opts)
		s.step(Started{Left: left, Swept: name == "swept", Survivors: name == "survivors"})
	case "watchdog":
		if s.g.Watchdog(s.now, true).Starve {
			return "starve"
		}
		return "feed"
	case "hello":
		u, held := s.g.Hello().Units[name]
		if !held {
			return "not held"
		}
		return strings.TrimSpace(fmt.Sprintf("epoch %d %s %s", u.Unit.Epoch, u.Last.Presence, u.Busy))
	case "may-proceed":
		return fmt.Sprint(s.g.MayProceed(s.actions[name], s.now))
	default:
		s.t.Fatalf("cannot do %q", line)
	}
	return strings.Join(s.said, "; ")
}

func describeProtection(p wire.Protection) string {
	return strings.TrimSpace(fmt.Sprint(p.For.Device, " ", p.ResetWithin, " ", p.Fault))
}

// play checks a script. Each line is an input, and after "=>" all that must come of it.
func (s *shell) play(script string) {
	s.t.Helper()
	for line := range strings.Lines(strings.TrimSpace(script)) {
		input, want, _ := strings.Cut(line, "=>")
		input = strings.TrimSpace(input)
		want = strings.TrimSpace(want)
		if got := s.do(input); got != want {
			s.t.Fatalf("after %q:\n got: %s\nwant: %s", input, got, want)
		}
	}
}
