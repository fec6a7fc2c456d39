package raftstore

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"

	"github.com/hashicorp/raft"

	"smd/internal/ha"
	"smd/internal/ha/kv"
)

// Offline names the data directory of a daemon that is not running.
type Offline struct {
	Dir, Cluster, Self string
}

// Recover makes a node the only member of a new cluster that has all its
// data, writes that were never acknowledged included. Old members are shut
// out until their data directories are moved away; Steer then adds them again.
//
// rewrite, if not nil, returns the entries to keep. Leases live on for one more length.
func Recover(at Offline, rewrite func(entries []ha.Entry) ([]ha.Entry, error)) error {
	return at.with(false, func(dir *dataDir) error {
		from, state, err := at.loadAll(dir)
		if err != nil {
			return err
		}
		entries := state.List("")
		if rewrite != nil {
			entries, err = rewrite(entries)
			if err != nil {
				return err
			}
		}
		state, err = state.Rewritten(entries)
		if err != nil {
			return err
		}
		id := newIdentity(at.Cluster, at.Self).inNewCluster()
		return dir.install(soleSeed(id, addressOf(id.ID, nil), state, from.last().Index, from.header.Term), true)
	})
}

// Restore makes a new data directory in which a node is the only member of a
// new cluster. Entries under a lease are left out, since their leases are over.
func Restore(at Offline, entries []ha.Entry) error {
	state, err := kv.New().Rewritten(slices.DeleteFunc(slices.Clone(entries), func(e ha.Entry) bool { return e.Lease != 0 }))
	if err != nil {
		return err
	}
	return at.with(true, func(dir *dataDir) error {
		if !dir.empty() {
			return fmt.Errorf("data directory %s holds data already: move it away first", at.Dir)
		}
		id := newIdentity(at.Cluster, at.Self).inNewCluster()
		return dir.install(soleSeed(id, addressOf(id.ID, nil), state, 0, 0), false)
	})
}

func (at Offline) with(create bool, do func(*dataDir) error) error {
	if at.Dir == "" || at.Cluster == "" || at.Self == "" {
		return errors.New("a data directory, a cluster and a node must be named")
	}
	if _, err := os.Stat(at.Dir); err != nil && !create {
		return fmt.Errorf("no data directory: %w", err)
	}
	dir, err := openDataDir(at.Dir)
	if err != nil {
		return err
	}
	return errors.Join(do(dir), dir.close())
}

func (at Offline) loadAll(dir *dataDir) (*saved, *kv.State, error) {
	if dir.empty() {
		return nil, nil, fmt.Errorf("data directory %s holds no data", at.Dir)
	}
	from, err := dir.load(at.Cluster, at.Self)
	if err != nil {
		return nil, nil, err
	}
	if from.last().Index == 0 {
		return nil, nil, fmt.Errorf("data directory %s holds no data: this node never joined the cluster", at.Dir)
	}
	state := from.replay(math.MaxUint64)
	if state.Halted() {
		return nil, nil, kv.ErrTooNew
	}
	return from, state, nil
}

// Shrink makes this node the only voter of a pair, under a new generation,
// and returns once it leads. Watches and leases carry on. The caller must
// know that the peer is powered off, and has not itself shrunk.
//
// With two voters every committed entry is on both, so none is lost. The peer
// can form no quorum without this node, and rejoins as a new member when it returns.
func (s *Store) Shrink(ctx context.Context) error {
	n := s.node.Load()
	if err := n.canShrink(); err != nil {
		return err
	}
	if len(votersOf(n.servers())) > 1 {
		result := make(chan error, 1)
		go func() { result <- s.replace(n, func(from *saved) error { return n.shrink(from) }) }()
		select {
		case err := <-result:
			if err != nil {
				return fmt.Errorf("cannot carry on alone: %w", err)
			}
		case <-ctx.Done():
			return fmt.Errorf("the store is still shrinking: %w", ctx.Err())
		}
		s.log.Warn("carrying on as the only voter", "generation", s.Generation())
	}
	_, _, err := s.Get(ctx, formatFile) // any read waits for the leader's barrier
	return err
}

func (n *node) canShrink() error {
	switch voters := votersOf(n.servers()); {
	case !slices.Contains(voters, n.id) || n.disk.voteInDoubt():
		return fmt.Errorf("%w: this node is not a voter, so it may lack committed data", ha.ErrInvalid)
	case len(voters) > 2:
		return fmt.Errorf("%w: only one of two voters can carry on alone, and there are %d", ha.ErrInvalid, len(voters))
	case len(voters) == 2 && len(n.servers()) > 2:
		// Both voters had to store that it was added, but the peer and it can commit its promotion alone.
		return fmt.Errorf("%w: a third member is joining, and the peer may have given it a vote", ha.ErrInvalid)
	case len(voters) == 2 && n.removalInDoubt():
		return fmt.Errorf("%w: the peer may not know that a third member was removed", ha.ErrInvalid)
	}
	return nil
}

// removalInDoubt says that only this node may have the entry that left two members.
// The peer and the third could then have elected a leader, and committed without it.
func (n *node) removalInDoubt() bool {
	index := n.disk.lastConfig.Load()
	h := n.disk.header.Load()
	fromPeer := n.disk.termAt(index) == h.Term && (h.VoteTerm != h.Term || string(h.VoteFor) != string(n.id))
	if fromPeer || index <= max(n.raft.CommitIndex(), n.store.machine.position().Index, n.loaded.Index) {
		return false
	}
	var entry raft.Log
	for before := index - 1; n.disk.GetLog(before, &entry) == nil; before-- {
		if entry.Type == raft.LogConfiguration {
			return len(raft.DecodeConfiguration(entry.Data).Servers) > 2
		}
	}
	list, err := n.snapshots.List()
	return err != nil || (len(list) > 0 && len(list[0].Configuration.Servers) > 2)
}

func (n *node) shrink(from *saved) error {
	s := n.store
	if err := n.canShrink(); err != nil {
		return err
	}
	state := from.replay(math.MaxUint64)
	if state.Halted() {
		return kv.ErrTooNew
	}
	old := from.header.Identity
	id := old.inNewCluster()
	id.Parent = old.ClusterID
	id.Generation = old.Generation + 1
	return s.dir.install(soleSeed(id, addressOf(id.ID, s.members()), state, from.last().Index, from.header.Term), false)
}

// Generation counts how often the cluster has shrunk to one of two voters.
func (s *Store) Generation() uint64 { return s.node.Load().disk.identity().Generation }
