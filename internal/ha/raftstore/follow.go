package raftstore

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/hashicorp/raft"

	"smd/internal/ha/kv"
)

func (n *node) report() report {
	return report{
		Applied: n.store.machine.position().Index, Roster: n.roster.Load().Stamp, BadDisk: n.disk.health.state().fault != "",
	}
}

// handleHeartbeat never waits, so a node with a stuck disk still knows its leader.
func (n *node) handleHeartbeat(from raft.ServerID, term uint64) (report, error) {
	n.support.note(term)
	if term < n.disk.term() || n.noteLeader(from, term, time.Now()).term > term {
		return report{}, errNewerTerm
	}
	request := &raft.AppendEntriesRequest{
		RPCHeader: raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(from), Addr: []byte(from)},
		Term:      term,
	}
	if term == n.raft.CurrentTerm() && n.raft.State() == raft.Follower {
		(*n.transport.fastPath.Load())(raft.RPC{Command: request, RespChan: make(chan raft.RPCResponse, 1)})
	} else {
		// Only Raft's main loop may change the term or the state.
		inBackground(&n.deliveringHeartbeat, func() { _, _ = deliver[raft.AppendEntriesResponse](n.ctx, n, request, nil) })
	}
	return n.report(), nil
}

// handlePush applies what the leader has committed, whether or not this node has stored it yet.
func (n *node) handlePush(p *push) (report, error) {
	m := n.store.machine
	if p.After <= m.position().Index && len(p.Commands) > 0 {
		for _, c := range p.Commands {
			m.apply(c.Index, c.Term, c.Data)
		}
		n.markNow.Raise()
	}
	if p.Roster != nil && p.Roster.Stamp.Term >= n.roster.Load().Stamp.Term {
		n.roster.Store(p.Roster)
		n.store.monitorNow.Raise()
	}
	return n.report(), nil
}

// lockLog waits until no other message from a leader is changing the log.
func (n *node) lockLog(ctx context.Context) (release func(), err error) {
	select {
	case n.appending <- struct{}{}:
		return func() { <-n.appending }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (n *node) handleEntries(ctx context.Context, from raft.ServerID, req *raft.AppendEntriesRequest) (*raft.AppendEntriesResponse, error) {
	if err := checkEntries(req); err != nil {
		return nil, err
	}
	n.support.note(req.Term)
	if req.Term >= n.disk.term() {
		n.noteLeader(from, req.Term, time.Now())
	}
	release, err := n.lockLog(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	if n.overwritesCommitted(req) {
		n.healFrom(from, req.Term)
		return nil, errDiverged
	}
	// What the snapshot covers is committed, so it matches. The library would
	// look for it in the log, and refuse a repeated request for ever.
	if n.disk.termAt(req.PrevLogEntry) == 0 {
		if covered := n.snapshotIndex(); req.PrevLogEntry <= covered {
			req.PrevLogEntry, req.PrevLogTerm = 0, 0
			req.Entries = slices.DeleteFunc(req.Entries, func(e *raft.Log) bool { return e.Index <= covered })
		}
	}
	if slices.ContainsFunc(req.Entries, func(e *raft.Log) bool { return e.Type == raft.LogConfiguration }) {
		defer n.store.monitorNow.Raise()
	}
	return deliver[raft.AppendEntriesResponse](ctx, n, req, nil)
}

// checkEntries refuses what would make the library panic, now and after every restart.
func checkEntries(req *raft.AppendEntriesRequest) error {
	next := req.PrevLogEntry + 1
	for _, entry := range req.Entries {
		if entry == nil || entry.Index != next || entry.Term > req.Term {
			return errors.New("the entries are out of order")
		}
		next++
		if entry.Type == raft.LogConfiguration {
			if err := checkConfiguration(entry.Data); err != nil {
				return err
			}
		} else if entry.Type != raft.LogCommand && entry.Type != raft.LogNoop {
			return fmt.Errorf("entry %d has the unknown type %d", entry.Index, entry.Type)
		}
	}
	if req.LeaderCommitIndex >= next {
		return errors.New("the commit index is past the entries")
	}
	return nil
}

func checkConfiguration(data []byte) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("%v", p)
		}
	}()
	raft.DecodeConfiguration(data)
	return nil
}

func (n *node) snapshotIndex() uint64 {
	index, _ := strconv.ParseUint(n.raft.Stats()["last_snapshot_index"], 10, 64) // the library wrote it
	return index
}

func (n *node) handleSnapshot(ctx context.Context, in *installation) (*raft.InstallSnapshotResponse, error) {
	req := &in.Request
	n.support.note(req.Term)
	_, err := kv.Load(in.Data)
	err = errors.Join(err, checkConfiguration(req.Configuration), n.disk.file.inPlace())
	if err != nil {
		return nil, err
	}
	if req.SnapshotVersion != raft.SnapshotVersionMax || req.LastLogTerm == 0 || req.LastLogTerm > req.Term {
		return nil, errors.New("the snapshot's description is wrong")
	}
	release, err := n.lockLog(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	// Installing drops the log, so a late copy would drop entries that were acknowledged.
	if req.LastLogIndex <= n.snapshotIndex() || n.disk.termAt(req.LastLogIndex) == req.LastLogTerm {
		return &raft.InstallSnapshotResponse{Term: n.disk.term(), Success: req.Term >= n.disk.term()}, nil
	}
	resp, err := deliver[raft.InstallSnapshotResponse](ctx, n, req, func(rpc *raft.RPC) { rpc.Reader = bytes.NewReader(in.Data) })
	if ctx.Err() == nil {
		n.disk.health.snapshotEnded(err)
	}
	if err != nil || !resp.Success {
		return resp, err
	}
	n.disk.lastConfig.Store(req.ConfigurationIndex)
	n.disk.lastTerm.Store(req.LastLogTerm)
	if n.raft.LastIndex() > req.LastLogIndex {
		// The library still counts the dropped entries, and would never take new ones.
		go func() { _ = n.store.replace(n, func(*saved) error { return nil }) }()
	}
	return resp, err
}
