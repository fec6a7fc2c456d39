package raftstore

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"smd/internal/ha/kv"
	"smd/internal/sys/clock"
	"smd/internal/sys/durable"
)

var errDiverged = errors.New("this node has committed other entries")

// replica is all that a leader has: its state at a committed position, and its log from there on.
type replica struct {
	State       []byte
	At          position
	Servers     []raft.Server
	ConfigIndex uint64
	Log         []*raft.Log
}

// overwritesCommitted reports whether a leader's entries differ from some that this node knows to be committed.
// The library would replace those in the log, and leave their effects in the state.
func (n *node) overwritesCommitted(req *raft.AppendEntriesRequest) bool {
	committed := max(n.committedHere().Index, n.raft.CommitIndex())
	return req.Term >= n.disk.term() && slices.ContainsFunc(req.Entries, func(e *raft.Log) bool {
		term := n.disk.termAt(e.Index)
		return e.Index <= committed && term != 0 && term != e.Term
	})
}

// healFrom replaces this node's state and log with a leader's, in the background.
func (n *node) healFrom(leader raft.ServerID, term uint64) {
	inBackground(&n.healing, func() {
		if err := n.heal(leader, term); err != nil && n.ctx.Err() == nil {
			n.store.log.Warn("this node's copy of the store differs from the leader's, and cannot be replaced yet", "error", err)
			clock.Sleep(n.ctx, compareInterval)
		}
	})
}

// heal keeps the node's ID, term and vote, so it costs the cluster no voter. The node takes no
// entry while it asks, so the leader's answer holds every entry that it has acknowledged to that leader.
func (n *node) heal(leader raft.ServerID, term uint64) error {
	s := n.store
	ctx, cancel := context.WithTimeout(n.ctx, forwardedTimeout)
	defer cancel()
	release, err := n.lockLog(ctx)
	if err != nil {
		return err
	}
	defer release()
	theirs, err := ask[replica](ctx, n, leader, callReplica, term)
	if err != nil {
		return err
	}
	state, err := theirs.check(term)
	if err != nil {
		return err
	}
	return s.replace(n, func(from *saved) error {
		if from.header.Term != term {
			return errOtherTerm
		}
		reason := fmt.Sprintf("at %s its copy of the store differed from that of the leader, %s, and was replaced",
			time.Now().UTC().Format(time.RFC3339), nameOf(leader))
		if err := durable.WriteFile(s.dir.file(divergedFile), []byte(reason), 0o600); err != nil {
			return err
		}
		err := s.dir.install(seed{
			identity: from.header.Identity, kept: &from.header, servers: theirs.Servers,
			state: state, index: theirs.At.Index, term: theirs.At.Term, configIndex: theirs.ConfigIndex, log: theirs.Log,
		}, true)
		if err == nil || s.dir.has(readyDir) {
			s.machine.overwrite(state)
			s.log.Error("this node has diverged; its old data is set aside", "reason", reason)
		}
		return err
	})
}

func (r replica) check(term uint64) (*kv.State, error) {
	if r.At.Term == 0 || r.At.Term > term || r.ConfigIndex == 0 || r.ConfigIndex > r.At.Index || len(r.Servers) == 0 {
		return nil, errors.New("the description of the leader's state is wrong")
	}
	if err := checkEntries(&raft.AppendEntriesRequest{Term: term, PrevLogEntry: r.At.Index, Entries: r.Log}); err != nil {
		return nil, err
	}
	return kv.Load(r.State)
}

// copyReplica answers a follower that heals.
func (n *node) copyReplica(ctx context.Context, term uint64) (r replica, err error) {
	lead := n.leadership.Load()
	if lead == nil || lead.term != term {
		return r, errNotLeading
	}
	ctx, cancel := either(ctx, lead.ctx)
	defer cancel()
	select {
	case <-lead.ready:
	case <-ctx.Done():
		return r, errNotLeading
	}
	committed := n.raft.CommitIndex()
	r = replica{At: position{committed, n.disk.termAt(committed)}, Servers: n.servers()}
	r.ConfigIndex = n.disk.lastConfig.Load()
	var image kv.Snapshot
	if err := n.store.machine.read(ctx, committed, func(state *kv.State) { image = state.Snapshot() }); err != nil {
		return r, err
	}
	r.State = image.Encode()
	for index, last := committed+1, n.raft.LastIndex(); index <= last; index++ {
		entry := new(raft.Log)
		if err := n.disk.GetLog(index, entry); err != nil {
			return r, err
		}
		r.Log = append(r.Log, entry)
	}
	if r.ConfigIndex > committed || !slices.Equal(r.Servers, n.servers()) {
		return r, errors.New("the membership is changing")
	}
	return r, lead.confirm(ctx)
}

// Diverged says when this node's copy was found to differ and was replaced, or nothing.
// It does so until the operator deletes the file that it names.
func (s *Store) Diverged() (reason, file string) {
	file = s.dir.file(divergedFile)
	text, _ := os.ReadFile(file) // it is missing on most nodes
	return string(text), file
}
