package raftstore

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"smd/internal/ha/kv"
)

// unfinished ends the name of a snapshot that the library passes over.
const unfinished = ".tmp"

// snapshotStore is the library's, with checks of each snapshot's description.
// The library has a checksum only for the data, and believes whatever meta.json says.
type snapshotStore struct {
	*raft.FileSnapshotStore
	dir string
	// doubted is set when a snapshot could not be read.
	doubted atomic.Bool
	mending sync.Mutex
}

func openSnapshots(dir string) (*snapshotStore, error) {
	files, err := raft.NewFileSnapshotStoreWithLogger(dir, 1, hclog.NewNullLogger())
	return &snapshotStore{FileSnapshotStore: files, dir: filepath.Join(dir, "snapshots")}, err
}

// finishedSnapshots names the snapshots in a directory. One that cannot be listed has none.
func finishedSnapshots(dir string) (names []string) {
	files, _ := os.ReadDir(dir)
	for _, f := range files {
		if !strings.HasSuffix(f.Name(), unfinished) {
			names = append(names, f.Name())
		}
	}
	return names
}

// List gives the newest snapshot, or an error if it is damaged.
func (s *snapshotStore) List() ([]*raft.SnapshotMeta, error) {
	exists := len(finishedSnapshots(s.dir)) > 0
	list, err := s.FileSnapshotStore.List()
	switch {
	case err != nil:
	case len(list) > 0:
		err = s.checkDescription(list[0])
	case exists:
		err = errors.New("the snapshot's description cannot be read")
	}
	if err != nil || len(list) == 0 {
		s.doubted.Store(true)
		return nil, err
	}
	return list, nil
}

func (s *snapshotStore) Open(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	meta, data, err := s.FileSnapshotStore.Open(id)
	if err != nil {
		s.doubted.Store(true)
	}
	return meta, data, err
}

// checkDescription compares each fact with a second place that has it, so it works on the snapshots of every version.
func (s *snapshotStore) checkDescription(meta *raft.SnapshotMeta) error {
	wrong := func(what string) error {
		return fmt.Errorf("the description of snapshot %q has a wrong %s", meta.ID, what)
	}
	data, err := os.Stat(filepath.Join(s.dir, meta.ID, "state.bin"))
	switch {
	case err != nil:
		return fmt.Errorf("snapshot %q: %w", meta.ID, err)
	case !strings.HasPrefix(meta.ID, fmt.Sprintf("%d-%d-", meta.Term, meta.Index)):
		return wrong("position")
	case meta.Size != data.Size():
		return wrong("size")
	case meta.Version != raft.SnapshotVersionMax:
		return wrong("version")
	case meta.ConfigurationIndex == 0 || meta.ConfigurationIndex > meta.Index || !membershipIsWhole(meta):
		return wrong("membership")
	}
	return nil
}

// membershipIsWhole uses that each address begins with its ID, and that the library lists the voters twice.
func membershipIsWhole(meta *raft.SnapshotMeta) bool {
	odd := func(s raft.Server) bool {
		id, _, _ := strings.Cut(string(s.Address), " ")
		return id == "" || id != string(s.ID) || (s.Suffrage != raft.Voter && s.Suffrage != raft.Nonvoter)
	}
	again := raft.NewInmemSnapshotStore()
	if _, err := again.Create(meta.Version, meta.Index, meta.Term, meta.Configuration, meta.ConfigurationIndex, &transport{}); err != nil {
		return false
	}
	list, err := again.List()
	return err == nil && bytes.Equal(list[0].Peers, meta.Peers) && !slices.ContainsFunc(meta.Configuration.Servers, odd)
}

// newest returns the description and the state of the newest snapshot, or nil if there is none.
func (s *snapshotStore) newest() (*raft.SnapshotMeta, *kv.State, error) {
	list, err := s.List()
	if err != nil || len(list) == 0 {
		return nil, nil, err
	}
	_, file, err := s.Open(list[0].ID)
	if err != nil {
		return nil, nil, fmt.Errorf("snapshot %s: %w", list[0].ID, err)
	}
	state, err := readState(file)
	if err := errors.Join(err, file.Close()); err != nil {
		return nil, nil, fmt.Errorf("snapshot %s: %w", list[0].ID, err)
	}
	return list[0], state, nil
}

// mendSnapshot replaces a snapshot that was damaged or deleted while the node ran, from the state in memory.
func (n *node) mendSnapshot() error {
	s := n.snapshots
	s.mending.Lock()
	defer s.mending.Unlock()
	needed := n.snapshotIndex() > 0
	meta, _, damage := s.newest()
	if damage == nil && (meta != nil || !needed) {
		return nil
	}
	// A damaged snapshot may claim to be the newest, and the library would then delete the new one.
	old := finishedSnapshots(s.dir)
	for _, name := range old {
		_ = os.Rename(filepath.Join(s.dir, name), filepath.Join(s.dir, name+unfinished)) // if it stays, the next look tries again
	}
	err := n.takeSnapshot()
	for _, name := range old {
		if aside := filepath.Join(s.dir, name+unfinished); err == nil {
			_ = os.RemoveAll(aside)
		} else {
			_ = os.Rename(aside, filepath.Join(s.dir, name))
		}
	}
	if err != nil {
		s.doubted.Store(true)
		return fmt.Errorf("the last one is damaged: %w", err)
	}
	n.store.log.Warn("replaced a snapshot that could not be read", "error", damage)
	return nil
}
