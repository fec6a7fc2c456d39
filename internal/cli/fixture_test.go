package cli

import (
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"smd/internal/api"
	"smd/internal/status"
)

var noon = time.Date(2030, 1, 2, 12, 0, 0, 0, time.UTC)

// A fakeDaemon serves a canned cluster through the real API. It has only what these tests call.
type fakeDaemon struct {
	api.Backend
	socket  string
	mu      sync.Mutex
	status  api.Status
	events  []api.Event
	swacts  []api.SwactRequest
	outcome api.Swact
	// cancelled lists the swacts that were taken back.
	cancelled []uint64
}

func serveStatus(t *testing.T, s api.Status) *fakeDaemon {
	t.Helper()
	d := &fakeDaemon{status: s}
	d.serve(t, d)
	return d
}

func (d *fakeDaemon) serve(t *testing.T, backend api.Backend) {
	t.Helper()
	d.socket = filepath.Join(t.TempDir(), "smd.sock")
	ln, err := api.Listen(d.socket, "")
	if err != nil {
		t.Fatal(err)
	}
	server := api.NewServer(backend, d.status.Node, slog.New(slog.DiscardHandler))
	go func() { _ = server.Serve(ln) }()
	t.Cleanup(func() { _ = server.Close() })
}

func (d *fakeDaemon) Changed() <-chan struct{}                  { return nil }
func (d *fakeDaemon) Events(context.Context, int64) []api.Event { return d.events }

func (d *fakeDaemon) Status(context.Context) api.Status {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.status
}

func (d *fakeDaemon) Logs(_ context.Context, q api.LogQuery) (api.LogPage, error) {
	if q.Node == "controller-1" {
		return api.LogPage{}, api.Errorf(api.Unavailable, "controller-1 does not answer")
	}
	return api.LogPage{Node: "controller-0", Lines: []api.LogLine{{Time: noon, Text: "\x1b[2Jlogin with password=hunter2\u009b1m"}}}, nil
}

func (d *fakeDaemon) Config(context.Context, api.Caller, api.ConfigQuery) (api.Config, error) {
	return api.Config{Source: "{cluster: edge, nodes: [{name: a}], groups: [{name: g, services: [{name: vim, exec: {command: [vim, --token, stored-only]}}]}]}"}, nil
}

func (d *fakeDaemon) Swact(_ context.Context, _ api.Caller, req api.SwactRequest) (api.Swact, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !req.DryRun {
		d.swacts = append(d.swacts, req)
		d.status.Domains = slices.Clone(d.status.Domains)
		d.status.Domains[0].Swact = &d.outcome
	}
	return api.Swact{ID: 5, Domain: "controller", From: "controller-0", To: "controller-1", Phase: "waiting"}, nil
}

func (d *fakeDaemon) CancelSwact(_ context.Context, _ api.Caller, _ string, id uint64) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.cancelled = append(d.cancelled, id)
	return nil
}

func (d *fakeDaemon) Control(_ context.Context, _ api.Caller, req api.ControlRequest) (api.Order, error) {
	return api.Order{Service: req.Service, Action: req.Action, Serial: 1}, nil
}

func (d *fakeDaemon) Progress(context.Context, api.Order) (api.Progress, error) {
	return api.Progress{}, nil
}

type transcript struct {
	code     int
	out, err string
}

// smd runs a command whose output is a pipe.
func (d *fakeDaemon) smd(args ...string) transcript { return d.smdAs(func(*app) {}, args...) }

func (d *fakeDaemon) smdAs(adjust func(*app), args ...string) transcript {
	var out, err strings.Builder
	a := &app{in: strings.NewReader(""), out: &printer{w: &out}, err: &printer{w: &err}, now: func() time.Time { return noon }, api: api.NewClient(d.socket)}
	adjust(a)
	code := a.main(context.Background(), args)
	return transcript{code, out.String(), err.String()}
}

func smallTerminal(a *app) { a.out.width, a.out.height = 80, 24 }

// healthyCluster has a chain of services, each of which needs the one before.
func healthyCluster(names ...string) api.Status {
	s := api.Status{
		Cluster: "edge", Node: "controller-0", Healthy: true, Summary: "all is well", Quorum: true, Leader: "witness", Revision: 9,
		Domains: []api.Domain{{Name: "controller", Active: "controller-0", Epoch: 7, Since: noon.Add(-3 * time.Hour), Standbys: []string{"controller-1"}}},
		Groups:  []api.Group{{Name: "main", Node: "controller-0", Domain: "controller"}},
		Nodes: []api.Node{
			{Name: "controller-0", Online: true, Admin: "unlocked", Role: "active", Reason: "it holds domain controller"},
			{Name: "controller-1", Online: true, Admin: "unlocked", Role: "standby", Reason: "it is ready to take over"},
			{Name: "witness", Online: true, Admin: "unlocked", Role: "witness", Reason: "it only votes"},
		},
	}
	for i, name := range names {
		active := api.Service{
			Name: name, Node: "controller-0", Desired: "enabled-active", State: "enabled-active", Reason: "it runs", Group: "main",
			Driver: "exec", Impact: "critical", Budget: 3, BudgetLeft: 3, Needs: names[max(0, i-1):i], Since: noon.Add(-time.Minute),
		}
		standby := active
		standby.Node = "controller-1"
		standby.Desired = "enabled-standby"
		standby.State = "disabled"
		standby.Reason = "this node is standby"
		s.Services = append(s.Services, active, standby)
	}
	return s
}

func numbered(n int) []string {
	var names []string
	for i := range n {
		names = append(names, fmt.Sprintf("service-%d", i))
	}
	return names
}

// inCrashLoop quarantines one service of a healthyCluster. Those after it wait.
func inCrashLoop(s api.Status, name string) api.Status {
	alarm := api.Alarm{
		Kind: "crash-loop", Subject: name, Severity: "critical", ID: "400.001", Next: "smd why " + name, Since: noon.Add(-90 * time.Second),
		Reason: name + " keeps failing on controller-0 and controller-1 and is quarantined: on controller-0 it exited with status 1; on controller-1 it exited with status 1",
	}
	for i := range s.Services {
		switch v := &s.Services[i]; {
		case v.Name == name:
			v.Marked = true
			v.BudgetLeft = 0
			v.LastFailure = &api.Failure{Node: v.Node, At: noon.Add(-time.Minute), Reason: "exited with status 1", Output: "Traceback:\n\x1b[31mKeyError: 'upgrade'\x1b[0m\n"}
			alarm.Failures = append(alarm.Failures, *v.LastFailure)
			if v.Node == "controller-0" {
				v.State = "disabled"
				v.Status = "failed"
				v.Quarantined = true
				v.NextTry = noon.Add(45 * time.Second)
				v.Reason = "quarantined: no controller is better"
			}
		case len(alarm.Failures) > 0 && v.Node == "controller-0":
			v.State = "disabled"
			v.Reason = "waiting for " + v.Needs[0] + ", which it needs"
		}
	}
	s.Healthy = false
	s.Summary = alarm.Reason
	s.Alarms = append(s.Alarms, alarm)
	return s
}

func (d *fakeDaemon) Why(ctx context.Context, q api.WhyQuery) (api.Why, error) {
	s := d.Status(ctx)
	return status.Explain(q, s, d.events, s.Jobs)
}
