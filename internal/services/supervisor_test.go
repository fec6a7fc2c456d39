package services

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"smd/internal/config"
	"smd/internal/driver"
	"smd/internal/guard/wire"
	"smd/internal/state"
	"smd/internal/sys/clock"
)

var (
	isAbsent  = driver.Result{Presence: driver.Absent, Health: driver.Healthy, Inspected: true}
	isRunning = driver.Result{Presence: driver.Running, Health: driver.Healthy, Inspected: true}
)

func lingering(r driver.Result) driver.Result {
	r.Lingers = "it works elsewhere"
	return r
}

// bench plays the guard to the supervisor of an active node.
type bench struct {
	*Supervisor
	t    *testing.T
	now  clock.Instant
	role Role
	acts map[string]Act
	// asking is World.Asking.
	asking bool
}

func newBench(t *testing.T, specs ...*config.Service) *bench {
	b := &bench{Supervisor: NewSupervisor("a"), t: t, now: clock.Instant(time.Hour), role: Role{Epoch: 1, Run: true}, acts: map[string]Act{}}
	b.Configure(specs, 0)
	return b
}

func (b *bench) expect(want string) {
	b.t.Helper()
	out := b.Step(World{Now: b.now, View: state.NewView(), Roles: map[string]Role{"d": b.role}, Informed: true, Asking: b.asking})
	var got []string
	for _, act := range out.Acts {
		b.acts[act.Unit.Service.Name] = act
		got = append(got, fmt.Sprint(act.Action, " ", act.Unit.Service.Name))
	}
	for _, event := range out.Events {
		got = append(got, event.Reason)
	}
	if strings.Join(got, "; ") != want {
		b.t.Fatalf("got %q, want %q", got, want)
	}
}

func (b *bench) answer(service string, r driver.Result, want string) {
	b.t.Helper()
	b.Done(b.acts[service].Ticket, r, "")
	b.expect(want)
}

func unitService(name, unit string) *config.Service {
	return &config.Service{Name: name, Domain: "d", Systemd: &config.Systemd{Unit: unit}}
}

func TestAUnitFoundToLingerAtItsStartWaitsForTheRecordAndHasItsStopConfirmed(t *testing.T) {
	b := newBench(t, unitService("db", "db.service"))
	b.expect("probe db")
	b.answer("db", isAbsent, "start db")
	if !b.acts["db"].Unit.TrustsKill {
		t.Error("the driver was not told that a takeover counts on a kill")
	}
	b.answer("db", lingering(driver.Result{Presence: driver.Absent, Health: driver.Unsure, Inspected: true, Withheld: true}), "")
	if !b.Summary("d").Lingers {
		t.Error("the summary does not show that it lingers")
	}
	b.role.Covered = true
	b.expect("start db")
	b.answer("db", lingering(isRunning), "")
	b.role = Role{Epoch: 1, Why: "a swact"}
	b.expect("stop db")
	b.answer("db", lingering(isAbsent), "probe db")
	if b.Summary("d").Stopped() {
		t.Error("it counts as stopped before a probe agrees")
	}
}

func TestARestartedDaemonLearnsThatARunningUnitLingers(t *testing.T) {
	spec := unitService("db", "db.service")
	fromOldGuard := driver.Result{Presence: driver.Running, Health: driver.Healthy}
	b := newBench(t, spec)
	b.Adopt(map[string]wire.UnitState{"db": {Unit: driver.Unit{Service: *spec, Epoch: 1}, Last: fromOldGuard}})
	b.expect("probe db")
	b.answer("db", fromOldGuard, "")
	b.now = b.now.Add(inspectInterval)
	b.expect("probe db")
	b.answer("db", lingering(isRunning), "")
	if !b.Summary("d").Lingers {
		t.Error("the summary does not show that it lingers")
	}
}

func TestAReplacementIsNeitherProbedNorStartedUntilTheOldServiceHasStopped(t *testing.T) {
	kept := &config.Service{Name: "kept", Domain: "d", Exec: &config.Exec{}}
	added := &config.Service{Name: "added", Domain: "d", Exec: &config.Exec{}}
	b := newBench(t, unitService("old", "db.service"), kept)
	b.expect("probe old; probe kept")
	b.answer("old", isAbsent, "start old")
	b.answer("old", isRunning, "")
	b.Configure([]*config.Service{unitService("new", "db.service"), kept, added}, 0)
	b.expect("probe added; stop old")
	b.answer("added", isAbsent, "")
	b.answer("kept", isAbsent, "start kept")
	b.answer("old", isAbsent, "probe new; start added")
	b.answer("new", isAbsent, "start new")
}

func TestTheNextDaemonHoldsASuccessorBackToo(t *testing.T) {
	old := unitService("old", "db.service")
	last := newBench(t, old, unitService("changed", "web.service"))
	last.expect("probe old; probe changed")
	next := []*config.Service{unitService("new", "db.service"), unitService("changed", "app.service")}
	last.Configure(next, 0)

	b := newBench(t, next...)
	b.Recall(last.Unfinished(), true)
	b.Adopt(map[string]wire.UnitState{"old": {Unit: driver.Unit{Service: *old, Epoch: 1}, Last: isRunning}})
	b.expect("stop old")
	b.answer("old", isAbsent, "probe new; probe changed")
}

func TestTheWaitForChecksGoesByTheAgentsStartTimeout(t *testing.T) {
	b := newBench(t, &config.Service{
		Name: "db", Domain: "d", OCF: &config.OCF{Monitor: config.Monitor{Interval: time.Hour}},
		StartTimeout: 30 * time.Second, Health: []config.Check{{TCP: "127.0.0.1:1"}},
	})
	b.role.Covered = true
	b.expect("probe db")
	b.answer("db", isAbsent, "start db")
	b.now = b.now.Add(time.Minute)
	slow := isRunning
	slow.StartTimeout = 2 * time.Minute
	b.answer("db", slow, "")
	b.now = b.now.Add(time.Minute)
	out := b.Step(World{Now: b.now, View: state.NewView(), Roles: map[string]Role{"d": b.role}, Informed: true})
	if len(out.Events) == 0 || !strings.Contains(out.Events[0].Reason, "not ready within 2m") {
		t.Errorf("got %+v", out.Events)
	}
}

// A copy that is down would cost its node the domain, even if that is the preferred one or had the last primary.
func TestACopyWaitsForThePeersWordWithoutCountingAsDown(t *testing.T) {
	b := newBench(t, &config.Service{Name: "db", Domain: "d", OCF: &config.OCF{Promotable: true}})
	b.role = Role{}
	b.asking = true
	b.expect("probe db")
	b.answer("db", isAbsent, "")
	if r := b.Copy("db").Reading; r.Role != state.CopyStarting {
		t.Errorf("the waiting copy is %+v", r)
	}
	b.asking = false
	b.expect("start db")
}
