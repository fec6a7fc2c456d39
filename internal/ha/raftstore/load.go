package raftstore

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"runtime/debug"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"

	"smd/internal/ha/kv"
)

// saved is all that a data directory holds, read and checked.
type saved struct {
	header header
	state  *kv.State // the snapshot's
	// snapshot is where the snapshot ends, and mark where the log is known to be committed.
	snapshot, mark position
	snapshotConfig uint64 // the index of the snapshot's membership
	logs           []*raft.Log
	// obsolete says that the file has entries from before an installed snapshot.
	obsolete bool
}

type position struct{ Index, Term uint64 }

func openDB(path string, readOnly bool) (*raftboltdb.BoltStore, error) {
	return raftboltdb.New(raftboltdb.Options{
		Path:                    path,
		MsgpackUseNewTimeFormat: true,
		BoltOptions:             &bbolt.Options{ReadOnly: readOnly, PreLoadFreelist: true, Timeout: time.Second},
	})
}

// load changes no data. Whatever would make the library panic later is an error here.
func (d *dataDir) load(cluster, self string) (*saved, error) {
	s := &saved{state: kv.New(), mark: readCommitMark(d.file(liveDir, markFile))}
	err := s.readDB(d.file(liveDir, dbFile))
	if err == nil {
		err = s.readSnapshot(d.file(liveDir))
	}
	if err == nil {
		err = s.checkLogFollowsSnapshot()
	}
	if err != nil {
		return nil, fmt.Errorf("data directory %s: %w", d.path, damaged(err))
	}
	if id := s.header.Identity; id.Cluster != cluster || nameOf(id.ID) != self {
		return nil, fmt.Errorf("data directory %s belongs to node %s of cluster %s, not to %s of %s: check --node and --data-dir",
			d.path, nameOf(id.ID), id.Cluster, self, cluster)
	}
	return s, nil
}

func (s *saved) readDB(path string) (err error) {
	// Bolt trusts its file: a bad page is a panic, and a short file a fault.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("%s: %v", dbFile, p)
		}
	}()
	db, err := openDB(path, true)
	if err != nil {
		return fmt.Errorf("%s: %w", dbFile, err)
	}
	// A panic can leave a transaction open, and Close would wait for it.
	err = s.readRecords(db)
	return errors.Join(err, db.Close())
}

func (s *saved) readRecords(db *raftboltdb.BoltStore) error {
	data, err := db.Get(headerKey)
	if err == nil {
		s.header, err = unseal[header](data)
	}
	if err != nil {
		return fmt.Errorf("the node's identity: %w", err)
	}
	first, errFirst := db.FirstIndex()
	last, errLast := db.LastIndex()
	if err := errors.Join(errFirst, errLast); err != nil {
		return err
	}
	if first > last {
		return errors.New("the log is out of order")
	}
	for index := max(first, 1); index <= last; index++ {
		entry := new(raft.Log)
		if err := db.GetLog(index, entry); err != nil {
			return fmt.Errorf("log entry %d: %w", index, err)
		}
		if entry.Index != index || !bytes.Equal(entry.Extensions, sealed(entry).Extensions) {
			return fmt.Errorf("log entry %d: %w", index, errChecksum)
		}
		entry.Extensions = nil
		s.logs = append(s.logs, entry)
	}
	return nil
}

func (s *saved) readSnapshot(dir string) error {
	if len(finishedSnapshots(filepath.Join(dir, "snapshots"))) == 0 {
		return nil // checkLogFollowsSnapshot notices a snapshot that is missing
	}
	snapshots, err := openSnapshots(dir)
	if err != nil {
		return err
	}
	meta, state, err := snapshots.newest()
	if meta == nil {
		return err
	}
	s.snapshot = position{meta.Index, meta.Term}
	s.snapshotConfig = meta.ConfigurationIndex
	s.state = state
	return nil
}

func readState(r io.Reader) (*kv.State, error) {
	data, err := io.ReadAll(r)
	if err != nil {
		return nil, err
	}
	return kv.Load(data)
}

// checkLogFollowsSnapshot checks that the log carries on where the snapshot ends.
func (s *saved) checkLogFollowsSnapshot() error {
	if len(s.logs) > 0 && s.logs[0].Index > s.snapshot.Index+1 {
		return fmt.Errorf("the entries before %d are missing", s.logs[0].Index)
	}
	if len(s.logs) > 0 && s.logs[0].Index <= s.snapshot.Index && !s.holds(s.snapshot) {
		s.logs = nil
		s.obsolete = true
	}
	if last := s.last(); (len(s.logs) > 0 && last.Term > s.header.Term) || last.Index < s.mark.Index {
		return errors.New("the end of the log is missing")
	}
	if s.last().Index == 0 && s.header.Identity.Parent != "" {
		return errors.New("the snapshot is missing")
	}
	return nil
}

func (s *saved) holds(p position) bool {
	return len(s.logs) > 0 && p.Index >= s.logs[0].Index && p.Index <= s.last().Index &&
		p.Index-s.logs[0].Index < uint64(len(s.logs)) && s.logs[p.Index-s.logs[0].Index].Term == p.Term
}

func (s *saved) last() position {
	if len(s.logs) == 0 {
		return s.snapshot
	}
	last := s.logs[len(s.logs)-1]
	return position{last.Index, last.Term}
}

// committedState is the state as far as the log is known to be committed.
func (s *saved) committedState() *kv.State {
	if !s.holds(s.mark) {
		return s.state
	}
	return s.replay(s.mark.Index)
}

func (s *saved) replay(through uint64) *kv.State {
	for _, entry := range s.logs {
		if entry.Type == raft.LogCommand && entry.Index <= through {
			s.state.Apply(entry.Index, entry.Term, entry.Data)
		}
	}
	return s.state
}
