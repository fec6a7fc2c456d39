//go:build chaos

// Package chaos throws faults at real daemons. Besides what each test asserts,
// the rig fails it if a service or an address was ever in two places at once.
package chaos

import (
	"slices"
	"testing"
	"time"

	"smd/internal/api"
	"smd/test/rig"
)

const (
	// lease is the default timing's.
	lease = 2 * time.Second
	// longEnough is time for a lease to end and a successor to start, if that were going to happen.
	longEnough = 2 * lease
)

// services is an address, a server, a database with a child that would outlive
// it, and one all-active service.
const services = rig.WebConfig + `
      - name: db
        exec: {command: [$STANDIN, -helper]}
  - name: everywhere
    mode: all-active
    services:
      - name: agent
        exec: {command: [$STANDIN, -everywhere]}
`

// site is a healthy cluster under a client's load. Active and standby are as they were at the start.
type site struct {
	*rig.Cluster
	t                        *testing.T
	active, standby, witness *rig.Node
	client                   *rig.Probe
}

func newSite(t *testing.T, opts rig.Options) site {
	t.Helper()
	t.Parallel()
	c := rig.Start(t, opts)
	s := site{c, t, c.Nodes[0], c.Nodes[1], c.Nodes[2], c.Probe(rig.Cheap)}
	s.client.AwaitAnswerFrom(s.active)
	return s
}

func usualSite(t *testing.T) site {
	t.Helper()
	return newSite(t, rig.Options{Config: services})
}

// awaitTakeover waits until n, and n alone, has the address and the services.
func (s site) awaitTakeover(n *rig.Node) {
	s.t.Helper()
	s.client.AwaitAnswerFrom(n)
	s.AwaitRunning("web", n)
	s.AwaitRunning("db", n)
	for _, peer := range n.Peers() {
		if held := peer.Floating(); len(held) > 0 {
			s.t.Fatalf("%s has taken over, but %s has %v", n, peer, held)
		}
	}
}

// undisturbed returns a check that no stand-in has started or ended, and no address has moved, since this call.
func (s site) undisturbed() func() bool {
	state := func() [4]int {
		return [4]int{len(s.Runs("*")), len(s.Running("*")), len(s.AddressSpans()), len(s.active.Floating())}
	}
	before := state()
	return func() bool { return state() == before }
}

// staysPut checks for a good while that the server neither stops nor starts again.
func (s site) staysPut(n *rig.Node) {
	s.t.Helper()
	run := s.AwaitRunning("web", n)
	s.Throughout(longEnough, "the server stays on "+n.Name, func() bool {
		now := s.Running("web")
		return len(now) == 1 && now[0].PID == run.PID
	})
	s.client.AwaitAnswerFrom(n)
}

// moves counts how often a service has changed nodes.
func moves(c *rig.Cluster, service string) int {
	var nodes []string
	for _, r := range c.Runs(service) {
		nodes = append(nodes, r.Node)
	}
	return len(slices.Compact(nodes)) - 1
}

func events(t *testing.T, n *rig.Node) []api.Event {
	t.Helper()
	all, err := n.API.Events(t.Context(), api.EventQuery{})
	if err != nil {
		t.Fatal(err)
	}
	return all
}
