package raftstore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"smd/internal/ha/kv"
	"smd/internal/sys/clock"
)

const noLeaderYet = "no leader has been elected yet"

type greeting struct {
	name  string
	hello hello
	err   error
}

func (n *node) hello() hello {
	s := n.store
	h := hello{Identity: n.disk.identity(), Listed: names(s.members()), Servers: n.servers(), Unfit: n.unfit(), Version: kv.Version}
	h.Committed = n.committedHere()
	if view, inTouch := n.currentLeader(); inTouch {
		h.Leader = nameOf(view.id)
	}
	if m := s.meshes.Load(); m != nil {
		h.Links = m.network.Links()
	}
	return h
}

func (s *Store) greetAll(ctx context.Context, nodes []string) []greeting {
	greetings := make([]greeting, len(nodes))
	var all sync.WaitGroup
	for i, name := range nodes {
		all.Go(func() {
			h, err := s.greet(ctx, name)
			greetings[i] = greeting{name, h, err}
		})
	}
	all.Wait()
	return greetings
}

// discover greets the other nodes while there is no quorum. From their answers it forms
// a new cluster, rejoins one that has shrunk, or else finds out what is wrong.
func (s *Store) discover() {
	lost := time.Now()
	for pause := time.Duration(0); clock.SleepOrWake(s.ctx, pause, s.discoverNow); {
		n := s.node.Load()
		if _, inTouch := n.currentLeader(); inTouch {
			s.reason.Store(new(noLeaderYet))
			pause = time.Hour
			continue
		}
		if pause == time.Hour {
			lost = time.Now()
		}
		pause = min(max(time.Since(lost)/8, 5*time.Millisecond), 100*time.Millisecond)
		reason, err := n.actOnGreetings(s.greetAll(s.ctx, n.peers()))
		if err != nil {
			reason = err.Error()
			pause = time.Second
		}
		if *s.reason.Swap(&reason) != reason {
			s.monitorNow.Raise()
		}
	}
}

// peers names the other nodes, by the goal and by the log.
func (n *node) peers() []string {
	all := slices.Compact(names(slices.Concat(n.store.members(), membersOf(n.servers()))))
	return slices.DeleteFunc(all, func(name string) bool { return name == n.store.opts.Self })
}

func (n *node) actOnGreetings(greetings []greeting) (reason string, err error) {
	own := n.disk.identity()
	if own.ClusterID == "" {
		listed := names(n.store.members())
		if reason := whyNotBootstrap(n.id, listed, greetings); reason != "" {
			return reason, nil
		}
		return noLeaderYet, n.bootstrap(greetings)
	}
	n.store.caution.noteCommitted(own, greetings)
	for _, g := range greetings {
		// Among more voters no peer can have shrunk, unless this node has changes that the peer lacks.
		if g.err == nil && g.hello.Identity.Parent == own.ClusterID && len(votersOf(n.servers())) <= 2 {
			// Nothing is lost: the peer that shrank had every committed entry.
			return "rejoining " + g.name, n.rejoin(g.name + " carried on alone while this node was fenced")
		}
	}
	return whyNoLeader(own, n.servers(), greetings), nil
}

// whyNotBootstrap says why a new node must not form the cluster. Only the first
// by name does, once every listed node has answered that it is new too.
func whyNotBootstrap(self raft.ServerID, listed []string, greetings []greeting) string {
	for _, g := range greetings {
		if g.err == nil && hasServer(g.hello.Servers, self) {
			return noLeaderYet
		}
		if g.err == nil && g.hello.Identity.ClusterID != "" {
			return fmt.Sprintf("%s is in a cluster already: waiting for its leader to add this node, "+
				"which needs a quorum there and this node in its config", g.name)
		}
	}
	for _, g := range greetings {
		if g.err != nil {
			return fmt.Sprintf("a new cluster forms once every node answers, and %s does not (%v)", g.name, g.err)
		}
		if !slices.Equal(g.hello.Listed, listed) {
			return fmt.Sprintf("a new cluster needs the same nodes in every config, and %s lists %s", g.name, strings.Join(g.hello.Listed, ", "))
		}
	}
	if len(listed) > 0 && listed[0] != nameOf(self) {
		return "waiting for " + listed[0] + " to form the cluster"
	}
	return ""
}

func whyNoLeader(own identity, servers []raft.Server, greetings []greeting) string {
	var faults []string
	for _, g := range greetings {
		other := g.hello.Identity
		switch {
		case g.err != nil:
			faults = append(faults, fmt.Sprintf("%s cannot be reached (%v)", g.name, g.err))
		case other.ClusterID != "" && other.ClusterID != own.ClusterID:
			faults = append(faults, fmt.Sprintf("%s is in another cluster (ID %s, not %s): check its address, "+
				"or move away the data directory of whichever node is out of date", g.name, other.ClusterID, own.ClusterID))
		case g.hello.Leader != "" && !hasServer(g.hello.Servers, own.ID):
			return "this node is not a member of the cluster: add it to the config"
		case g.hello.Leader != "":
			faults = append(faults, "the leader is "+g.hello.Leader+", but this node does not hear it")
		case len(servers) > 0 && !hasServer(servers, other.ID):
			faults = append(faults, g.name+" has a new data directory, and cannot vote until a leader adds it")
		}
	}
	if len(faults) == 0 {
		return noLeaderYet
	}
	return strings.Join(slices.Compact(faults), "; ")
}

func (n *node) bootstrap(greetings []greeting) error {
	s := n.store
	servers := []raft.Server{{Suffrage: raft.Voter, ID: n.id, Address: addressOf(n.id, s.members())}}
	for _, g := range greetings {
		id := g.hello.Identity.ID
		servers = append(servers, raft.Server{Suffrage: raft.Voter, ID: id, Address: addressOf(id, s.members())})
	}
	err := s.replace(n, func(from *saved) error {
		if from.header.Identity.ClusterID != "" {
			return errors.New("a cluster has just taken this node in")
		}
		return s.dir.install(seed{identity: from.header.Identity.inNewCluster(), servers: servers}, false)
	})
	if err == nil {
		s.log.Info("formed a new cluster", "members", names(s.members()))
		if len(servers) > 1 {
			s.node.Load().campaign()
		}
	}
	return err
}

// rejoin starts over as a new member.
func (n *node) rejoin(reason string) error {
	s := n.store
	s.log.Warn("setting this node's data aside to rejoin as a new member", "reason", reason)
	return s.replace(n, func(*saved) error {
		return s.dir.install(seed{identity: newIdentity(s.opts.Cluster, s.opts.Self)}, true)
	})
}
