package raftstore

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/raft"

	"smd/internal/ha/kv"
	"smd/internal/sys/durable"
)

// Format is the version of the data directory's layout.
const Format = 1

// The names in a data directory. A replacement for liveDir is built as
// buildDir, and becomes readyDir once it is whole.
const (
	formatFile  = "format"
	liveDir     = "raft"
	buildDir    = "raft.build"
	readyDir    = "raft.ready"
	oldDir      = "raft.old"
	asidePrefix = "raft.aside-"
	// divergedFile says that liveDir was replaced because it had diverged.
	divergedFile = "diverged"

	dbFile   = "raft.db"
	markFile = "committed"
)

// maxAside is how many replaced data sets are kept for a person to look at.
const maxAside = 3

// ErrInUse means that another process has the data directory.
var ErrInUse = durable.ErrInUse

// dataDir is a data directory that this process has locked.
type dataDir struct {
	path string
	lock *durable.DirLock
}

func openDataDir(path string) (*dataDir, error) {
	lock, err := durable.LockDir(path)
	if err != nil {
		return nil, err
	}
	d := &dataDir{path: path, lock: lock}
	err = d.checkFormat()
	if err == nil && d.has(readyDir) {
		err = d.swap(true)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("data directory %s: %w", path, err), d.close())
	}
	return d, nil
}

func (d *dataDir) close() error { return d.lock.Unlock() }

func (d *dataDir) file(names ...string) string {
	return filepath.Join(d.path, filepath.Join(names...))
}

func (d *dataDir) has(name string) bool {
	_, err := os.Lstat(d.file(name))
	return !errors.Is(err, fs.ErrNotExist)
}

func (d *dataDir) empty() bool { return !d.has(liveDir) }

func (d *dataDir) checkFormat() error {
	data, err := os.ReadFile(d.file(formatFile))
	if errors.Is(err, fs.ErrNotExist) && d.empty() {
		return nil
	}
	if err != nil {
		return damaged(err)
	}
	format, err := strconv.Atoi(strings.TrimSpace(string(data)))
	if err != nil || format < 1 {
		return damaged(fmt.Errorf("%s holds no version", formatFile))
	}
	if format > Format {
		return fmt.Errorf("it has format %d and this smd knows only %d: run a newer smd", format, Format)
	}
	return nil
}

func damaged(cause error) error {
	if errors.Is(cause, fs.ErrPermission) || errors.Is(cause, kv.ErrTooNew) {
		return cause
	}
	return fmt.Errorf("it is damaged (%w) and was left as it is: if other nodes have a quorum, "+
		"move it away and start again; if not, use `smd restore`", cause)
}

// seed is the content of a new liveDir.
type seed struct {
	identity identity
	// servers is empty for a node that has yet to join.
	servers []raft.Server
	// state, unless nil, is stored as a snapshot at index and term.
	state       *kv.State
	index, term uint64

	// The rest is for a member that takes its leader's data: the header that it
	// keeps, the index at which servers was set, and the entries after the snapshot.
	kept        *header
	configIndex uint64
	log         []*raft.Log
}

// soleSeed makes a node the only voter, with a state that came from a log ending at index and term.
func soleSeed(id identity, address raft.ServerAddress, state *kv.State, index, term uint64) seed {
	s := seed{identity: id, servers: []raft.Server{{Suffrage: raft.Voter, ID: id.ID, Address: address}}}
	if index > 0 || state.Rev() > 0 {
		s.state = state
		s.index = max(index, state.Index()) + 1
		s.term = term + 1
	}
	return s
}

// install replaces liveDir with a seed. A power cut leaves the old one or the new one, never a mix.
// With keep, the old one is set aside and not deleted.
func (d *dataDir) install(s seed, keep bool) error {
	err := os.RemoveAll(d.file(buildDir))
	if err == nil && !d.has(formatFile) {
		err = durable.WriteFile(d.file(formatFile), fmt.Appendln(nil, Format), 0o600)
	}
	if err == nil {
		err = s.write(d.file(buildDir))
	}
	if err == nil {
		err = durable.Rename(d.file(buildDir), d.file(readyDir))
	}
	if err == nil {
		err = d.swap(keep)
	}
	if err != nil {
		return fmt.Errorf("cannot write to data directory %s: %w", d.path, err)
	}
	return nil
}

func (d *dataDir) swap(keep bool) error {
	if err := os.RemoveAll(d.file(oldDir)); err != nil {
		return err
	}
	old := oldDir
	if keep {
		old = asidePrefix + time.Now().UTC().Format("20060102T150405.000000")
	}
	if !d.empty() {
		if err := os.Rename(d.file(liveDir), d.file(old)); err != nil {
			return err
		}
	}
	if err := durable.Rename(d.file(readyDir), d.file(liveDir)); err != nil {
		return err
	}
	// What is left over costs only space.
	_ = os.RemoveAll(d.file(oldDir))
	aside, _ := fs.Glob(os.DirFS(d.path), asidePrefix+"*")
	for _, name := range aside[:max(len(aside)-maxAside, 0)] {
		if name != old {
			_ = os.RemoveAll(d.file(name))
		}
	}
	return nil
}

func (s seed) write(dir string) (err error) {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	db, err := openDB(filepath.Join(dir, dbFile), false)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close(), durable.SyncDir(dir)) }()
	first := header{Identity: s.identity, Term: s.term}
	configuration := raft.Configuration{Servers: s.servers}
	if s.state != nil {
		err = s.writeSnapshot(dir, configuration)
	} else if len(s.servers) > 0 {
		first.Term = 1
		err = db.StoreLog(sealed(&raft.Log{Index: 1, Term: 1, Type: raft.LogConfiguration, Data: raft.EncodeConfiguration(configuration)}))
	}
	for _, entry := range s.log {
		err = errors.Join(err, db.StoreLog(sealed(entry)))
	}
	if err != nil {
		return err
	}
	if s.kept != nil {
		first = *s.kept
	}
	return db.Set(headerKey, seal(first))
}

func (s seed) writeSnapshot(dir string, configuration raft.Configuration) error {
	snapshots, err := openSnapshots(dir)
	if err != nil {
		return err
	}
	sink, err := snapshots.Create(raft.SnapshotVersionMax, s.index, s.term, configuration, cmp.Or(s.configIndex, s.index), &transport{})
	if err != nil {
		return err
	}
	return snapshot{s.state.Snapshot()}.Persist(sink)
}
