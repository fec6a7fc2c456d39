// Package statustest builds the stored state of a small cluster, for tests of what is shown of it.
package statustest

import (
	"fmt"
	"testing"
	"time"

	"smd/internal/config"
	"smd/internal/engine"
	"smd/internal/ha"
	"smd/internal/state"
	"smd/internal/status"
)

// Config has three controllers and a witness. Its services are a chain of needs,
// db, vim and api; web, which only starts after api; and log, which runs everywhere.
const Config = `
cluster: edge
nodes:
  - {name: c0, address: 192.0.2.1}
  - {name: c1, address: 192.0.2.2}
  - {name: c2, address: 192.0.2.3}
  - {name: w, address: 192.0.2.4, witness: true}
groups:
  - name: main
    services:
      - {name: db, exec: {command: [db]}}
      - {name: vim, exec: {command: [vim]}, needs: [db]}
      - {name: api, exec: {command: [api]}, needs: [vim]}
      - {name: web, exec: {command: [web]}, after: [api], impact: minor}
  - name: everywhere
    mode: all-active
    services:
      - {name: log, exec: {command: [log]}}
`

// Domain is the one domain of Config.
const Domain = config.DefaultDomain

// A Cluster is what node c0 knows. Tests change its fields, and its store through the methods.
type Cluster struct{ status.Facts }

// New returns a cluster in which all is well, and c0 is active.
func New(t *testing.T) *Cluster {
	t.Helper()
	cfg, err := config.Parse("the test's config", []byte(Config))
	if err != nil {
		t.Fatal(err)
	}
	view := state.NewView()
	c := &Cluster{status.Facts{
		Snapshot: &engine.Snapshot{Node: "c0", Config: cfg, ConfigVersion: 1, Stored: view, View: view, Fresh: true},
		Store:    ha.Status{Quorum: true, Leader: "w"},
		Current:  true,
		Leased:   true,
		Now:      state.Time(time.Hour),
		Wall:     time.Date(2030, 1, 2, 12, 0, 0, 0, time.UTC),
	}}
	c.Write(func(v *state.View, change *state.Change) {
		for i, n := range cfg.Nodes {
			session := ha.SessionID(i + 1)
			v.Sessions.Put(change, n.Name, state.Session{ID: session})
			v.Reports.Put(change, n.Name, state.Report{Session: session, Config: 1})
		}
		v.Domains.Put(change, Domain, state.Domain{Epoch: 7, Holder: "c0", Session: 1, Since: state.Time(time.Minute)})
	})
	for _, group := range cfg.Groups {
		for _, spec := range group.Services {
			for _, node := range cfg.Controllers() {
				report := state.ServiceReport{Desired: state.EnabledStandby, State: state.Disabled, Reason: "c0 is active"}
				if node == "c0" || spec.Domain == "" {
					report = state.ServiceReport{Desired: state.EnabledActive, State: state.EnabledActive, Reason: "running"}
				}
				c.SetService(node, spec.Name, report)
			}
		}
	}
	return c
}

// Write stores a change as the next revision.
func (c *Cluster) Write(fill func(v *state.View, change *state.Change)) {
	change := &state.Change{}
	fill(c.Stored, change)
	// A view stamps the records of a change with its own revision, so that moves first.
	c.Stored = c.Stored.Apply(ha.Update{Rev: c.Stored.Rev + 1}).With(change)
	c.View = c.Stored
}

// SetService stores what a node says of a service.
func (c *Cluster) SetService(node, service string, r state.ServiceReport) {
	c.Write(func(v *state.View, change *state.Change) { v.Services.Put(change, state.OnNode(node, service), r) })
}

// SetLedger stores a service's record of failures on a node.
func (c *Cluster) SetLedger(node, service string, e state.LedgerEntry) {
	c.Write(func(v *state.View, change *state.Change) { v.Ledger.Put(change, state.OnNode(node, service), e) })
}

// SetFitness stores what keeps a controller from taking the domain.
func (c *Cluster) SetFitness(node string, f state.Fitness) {
	c.Write(func(v *state.View, change *state.Change) {
		report := v.Reports.Value(node)
		report.Domains = map[string]state.Fitness{Domain: f}
		v.Reports.Put(change, node, report)
	})
}

// SetLock stores a node's lock.
func (c *Cluster) SetLock(node string, l state.Lock) {
	c.Write(func(v *state.View, change *state.Change) { v.Locks.Put(change, node, l) })
}

// EndSession takes a node offline.
func (c *Cluster) EndSession(node string) {
	c.Write(func(v *state.View, change *state.Change) { v.Sessions.Delete(change, node) })
}

// Log stores an event.
func (c *Cluster) Log(e state.Event) {
	c.Write(func(v *state.View, change *state.Change) { v.Events.Put(change, fmt.Sprint(v.Rev), e) })
}

// LoseQuorum cuts c0 off, until its lease has lapsed.
func (c *Cluster) LoseQuorum() {
	c.Store = ha.Status{Reason: "it hears no peer", Silence: 42 * time.Second}
	c.Current = false
	c.Leased = false
}
