package raftstore

import (
	"context"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"sync"
	"sync/atomic"
	"time"

	"smd/internal/sys/clock"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
)

const diskRetry = 100 * time.Millisecond

var (
	headerKey   = []byte("header")
	errChecksum = errors.New("wrong checksum")
)

// header is all that a node must remember besides its log.
type header struct {
	Identity       identity
	Term, VoteTerm uint64
	VoteFor        []byte
	// Warned is where the log ended when a leader said that it would take this node's vote.
	Warned position
}

// disk is Raft's log and stable store. It reads from memory, and repeats a
// write until it succeeds: the library panics on some errors, and a failing
// disk is then the same case as a hung one.
type disk struct {
	*raft.InmemStore // the log's copy in memory
	ctx              context.Context
	db               *raftboltdb.BoltStore
	file             *dbFileWatch
	health           health
	opts             *Options
	stored           func() // called when the log has grown
	// entries and bytes count what was stored since the last snapshot.
	entries, bytes atomic.Int64

	// lastConfig is the index of the last change of membership, and lastTerm the term of the last entry.
	lastConfig, lastTerm atomic.Uint64

	header   atomic.Pointer[header] // as on disk
	voteTerm uint64                 // held back until Set brings the candidate, so that both are stored in one write
	writing  sync.Mutex
}

var _ raft.MonotonicLogStore = (*disk)(nil)

func openDisk(ctx context.Context, path string, from *saved, opts *Options, stored func()) (*disk, error) {
	db, err := openDB(path, false)
	if err != nil {
		return nil, err
	}
	if from.obsolete {
		if err := db.DeleteRange(0, 1<<63); err != nil {
			return nil, errors.Join(err, db.Close())
		}
	}
	file, err := watchDBFile(path)
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	d := &disk{InmemStore: raft.NewInmemStore(), ctx: ctx, db: db, file: file, opts: opts, stored: stored}
	d.header.Store(&from.header)
	d.entries.Store(int64(len(from.logs)))
	d.lastConfig.Store(from.snapshotConfig)
	d.lastTerm.Store(from.snapshot.Term)
	d.note(from.logs)
	return d, d.InmemStore.StoreLogs(from.logs)
}

func (d *disk) close() error { return errors.Join(d.db.Close(), d.file.file.Close()) }

// lookLost reports whether the file is lost. It leaves that to a write, if one is under way.
func (d *disk) lookLost() bool {
	if !d.writing.TryLock() {
		return false
	}
	defer d.writing.Unlock()
	return errors.Is(d.file.check(), errDirLost)
}

func (d *disk) write(do func() error) error {
	d.writing.Lock()
	defer d.writing.Unlock()
	for d.ctx.Err() == nil {
		var err error
		began := d.health.begin()
		if d.opts.diskFault != nil {
			err = d.opts.diskFault()
		}
		if err == nil {
			err = d.file.guard(do)
		}
		took := d.health.end(began, err)
		if err == nil {
			if d.opts.OnSync != nil {
				d.opts.OnSync(took)
			}
			return nil
		}
		clock.Sleep(d.ctx, diskRetry)
	}
	return errClosed
}

func (d *disk) changeHeader(change func(*header)) error {
	return d.write(func() error {
		next := *d.header.Load()
		change(&next)
		if err := d.db.Set(headerKey, seal(next)); err != nil {
			return err
		}
		d.header.Store(&next)
		return nil
	})
}

// probe writes, to see whether the disk takes it.
func (d *disk) probe() error { return d.changeHeader(func(*header) {}) }

func (d *disk) note(entries []*raft.Log) {
	for _, entry := range entries {
		d.lastTerm.Store(entry.Term)
		if entry.Type == raft.LogConfiguration {
			d.lastConfig.Store(entry.Index)
		}
	}
}

func (d *disk) warn(at position) error {
	return d.changeHeader(func(h *header) {
		if at.Term > h.Warned.Term || (at.Term == h.Warned.Term && at.Index > h.Warned.Index) {
			h.Warned = at
		}
	})
}

// voteInDoubt says that a leader warned this node that it would lose its vote,
// and that the log does not yet show whether it did. See warnOfLastVote.
func (d *disk) voteInDoubt() bool {
	warned := d.header.Load().Warned
	return warned.Term != 0 && d.lastTerm.Load() <= warned.Term && d.lastConfig.Load() <= warned.Index
}

// term is never below a term in which this node has voted.
func (d *disk) term() uint64 { return d.header.Load().Term }

func (d *disk) identity() identity { return d.header.Load().Identity }

// IsMonotonic makes Raft drop the whole log when it installs a snapshot.
func (d *disk) IsMonotonic() bool { return true }

func (d *disk) StoreLog(entry *raft.Log) error { return d.StoreLogs([]*raft.Log{entry}) }

func (d *disk) StoreLogs(entries []*raft.Log) error {
	onDisk, inMemory := make([]*raft.Log, len(entries)), make([]*raft.Log, len(entries))
	for i, entry := range entries {
		onDisk[i] = sealed(entry)
		inMemory[i] = new(*entry)
		d.bytes.Add(int64(len(entry.Data)))
	}
	if err := d.write(func() error { return d.db.StoreLogs(onDisk) }); err != nil {
		return err
	}
	d.entries.Add(int64(len(entries)))
	d.note(entries)
	defer d.stored()
	return d.InmemStore.StoreLogs(inMemory)
}

func (d *disk) DeleteRange(from, to uint64) error {
	if err := d.write(func() error { return d.db.DeleteRange(from, to) }); err != nil {
		return err
	}
	return d.InmemStore.DeleteRange(from, to)
}

// termAt returns the term of a stored entry, or zero.
func (d *disk) termAt(index uint64) uint64 {
	var entry raft.Log
	if d.GetLog(index, &entry) != nil {
		return 0
	}
	return entry.Term
}

// The library keeps only three keys: the term, and the term and name of its last vote.
const termKey = "CurrentTerm"

func (d *disk) GetUint64(key []byte) (uint64, error) {
	if string(key) == termKey {
		return d.term(), nil
	}
	return d.header.Load().VoteTerm, nil
}

func (d *disk) Get([]byte) ([]byte, error) { return d.header.Load().VoteFor, nil }

func (d *disk) SetUint64(key []byte, value uint64) error {
	if string(key) != termKey {
		d.voteTerm = value
	} else if value > d.term() {
		// The library panics on an error here. The write fails only once the node has stopped,
		// and a stopped node answers nobody, so the term that it did not store is never used.
		_ = d.changeHeader(func(h *header) { h.Term = max(h.Term, value) })
	}
	return nil
}

func (d *disk) Set(_, candidate []byte) error {
	return d.changeHeader(func(h *header) {
		h.VoteTerm = d.voteTerm
		h.VoteFor = candidate
	})
}

// sealed returns a copy of an entry with a checksum, since bolt has none for data.
func sealed(entry *raft.Log) *raft.Log {
	head := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64([]byte{byte(entry.Type)}, entry.Index), entry.Term)
	sum := crc32.Update(crc32.ChecksumIEEE(head), crc32.IEEETable, entry.Data)
	return &raft.Log{
		Index: entry.Index, Term: entry.Term, Type: entry.Type, Data: entry.Data,
		Extensions: binary.BigEndian.AppendUint32(nil, sum),
	}
}

func seal[T header | position](v T) []byte {
	data := encode(v)
	return append(binary.BigEndian.AppendUint32(nil, crc32.ChecksumIEEE(data)), data...)
}

func unseal[T header | position](data []byte) (v T, err error) {
	if len(data) < crc32.Size || binary.BigEndian.Uint32(data) != crc32.ChecksumIEEE(data[crc32.Size:]) {
		return v, errChecksum
	}
	return decode[T](data[crc32.Size:])
}
