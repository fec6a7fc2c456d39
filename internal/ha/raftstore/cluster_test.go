package raftstore

import (
	"cmp"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"smd/internal/ha"
	"smd/internal/ha/peer"
	"smd/internal/ha/peer/peertest"
	"smd/internal/ha/storetest"
)

// cluster is real stores with real disks and TLS, in one process.
type cluster struct {
	t    *testing.T
	site *peertest.Site
	dir  string
	// The rest can be set before a node starts.
	members       []ha.Member
	election      time.Duration
	snapshotEvery int64

	stores   map[string]*Store
	networks map[string]*peer.Network
	faults   sync.Map // a node's name to its disk's func() error
	syncs    atomic.Int64
}

func newCluster(t *testing.T, nodes ...string) *cluster {
	t.Helper()
	c := &cluster{
		t: t, site: peertest.New(t, "a", "b", "c", "d", "e"), dir: t.TempDir(),
		stores: map[string]*Store{}, networks: map[string]*peer.Network{},
	}
	for _, name := range nodes {
		c.members = append(c.members, c.site.Member(name, 1))
	}
	t.Cleanup(func() {
		c.faults.Clear()
		for name, s := range c.stores {
			if t.Failed() {
				t.Logf("%s: %+v", name, s.Status())
			}
		}
		for name := range c.stores {
			c.kill(name)
		}
	})
	return c
}

func running(t *testing.T, nodes ...string) *cluster {
	t.Helper()
	c := newCluster(t, nodes...)
	c.start(nodes...)
	c.leader()
	return c
}

func (c *cluster) options(name string) Options {
	return Options{
		Dir: filepath.Join(c.dir, name), Cluster: peertest.Cluster, Self: name, Members: c.members,
		Election: cmp.Or(c.election, 300*time.Millisecond), Network: c.networks[name], snapshotEvery: c.snapshotEvery,
		Logger: slog.New(slog.NewTextHandler(&untilEnd{t: c.t}, nil)).With("node", name),
		OnSync: func(time.Duration) { c.syncs.Add(1) },
		diskFault: func() error {
			if fault, ok := c.faults.Load(name); ok {
				return fault.(func() error)()
			}
			return nil
		},
	}
}

// untilEnd is the test's log, for as long as the test runs.
type untilEnd struct{ t *testing.T }

func (u *untilEnd) Write(p []byte) (int, error) {
	if u.t.Context().Err() != nil {
		return len(p), nil
	}
	return u.t.Output().Write(p)
}

func (c *cluster) start(nodes ...string) {
	c.t.Helper()
	for _, name := range nodes {
		c.networks[name] = c.site.Listen(c.t, name, c.members)
		s, err := Open(c.options(name))
		if err != nil {
			c.t.Fatal(err)
		}
		c.stores[name] = s
	}
}

// kill stops a node with no handover.
func (c *cluster) kill(name string) {
	c.t.Helper()
	if n := c.networks[name]; n != nil {
		_ = n.Close()
	}
	if err := c.stores[name].Close(); err != nil {
		c.t.Error(err)
	}
	delete(c.stores, name)
	delete(c.networks, name)
}

// leader waits until the nodes, or all of them, agree on one among them.
func (c *cluster) leader(among ...string) (name string) {
	c.t.Helper()
	if len(among) == 0 {
		among = c.others()
	}
	storetest.Eventually(c.t, fmt.Sprint(among, " agree on a leader"), func() bool {
		name = c.stores[among[0]].Status().Leader
		return slices.Contains(among, name) && c.stores[name].node.Load().leadership.Load() != nil &&
			!slices.ContainsFunc(among, func(o string) bool { return c.stores[o].Status().Leader != name })
	})
	return name
}

func (c *cluster) others(except ...string) []string {
	var list []string
	for name := range c.stores {
		if !slices.Contains(except, name) {
			list = append(list, name)
		}
	}
	slices.Sort(list)
	return list
}

func (c *cluster) steer(avoid ...string) {
	for _, s := range c.stores {
		s.Steer(ha.Goal{Members: c.members, AvoidLeader: avoid})
	}
}

// settled waits until every wanted node shows just the wanted members, as voters that are in step.
func (c *cluster) settled() {
	c.t.Helper()
	var want []ha.MemberStatus
	for _, m := range c.members {
		want = append(want, ha.MemberStatus{Name: m.Name, Address: m.Addresses[0], Voter: true, Reachable: true})
	}
	slices.SortFunc(want, func(a, b ha.MemberStatus) int { return cmp.Compare(a.Name, b.Name) })
	for _, m := range c.members {
		storetest.Eventually(c.t, fmt.Sprint(m.Name, " shows the members ", want), func() bool {
			s := c.stores[m.Name]
			n := s.node.Load()
			return s.Status().Quorum && slices.Equal(s.Status().Members, want) && slices.Contains(votersOf(n.servers()), n.id)
		})
	}
}

func (c *cluster) reasonHas(name, words string) {
	c.t.Helper()
	storetest.Eventually(c.t, fmt.Sprintf("%s gives the reason %q", name, words), func() bool {
		status := c.stores[name].Status()
		return !status.Quorum && strings.Contains(status.Reason, words)
	})
}

func (c *cluster) Stores() []ha.Store { return []ha.Store{c.stores["a"], c.stores["b"], c.stores["c"]} }

func (c *cluster) Leader(*testing.T) int { return int(c.leader()[0] - 'a') }

func (c *cluster) Isolate(_ *testing.T, node int) func() {
	c.site.Isolate(c.members[node].Name)
	return func() { c.site.Hold(nil) }
}

func TestConformance(t *testing.T) {
	t.Parallel()
	storetest.Run(t, func(t *testing.T) storetest.Cluster {
		c := newCluster(t, "a", "b", "c")
		c.snapshotEvery = 100
		c.start("a", "b", "c")
		return c
	})
}

func alone(t *testing.T, dir string) *Store {
	t.Helper()
	s, err := Open(Options{Dir: dir, Cluster: peertest.Cluster, Self: "a"})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func TestOneNodeAloneKeepsKeysAndLeasesAcrossRestarts(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s := alone(t, dir)
	lease := storetest.Grant(t, s, time.Minute, "held")
	rev := storetest.Put(t, s, "key", "value")
	id := s.Status().NodeID
	if err := s.Close(); err != nil {
		t.Fatal(err)
	}
	s = alone(t, dir)
	if m := storetest.Watch(t, s, ""); m.Rev != rev || !m.Has("held") {
		t.Fatalf("the first update after a restart has %v", m.Entries)
	}
	if _, err := s.Renew(storetest.Context(t), lease.ID); err != nil {
		t.Fatal(err)
	}
	if status := s.Status(); !status.Quorum || status.Leader != "a" || status.NodeID != id {
		t.Fatalf("status %+v", status)
	}
}
