package raftstore

import (
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"smd/internal/ha"
	"smd/internal/ha/peer/peertest"
	"smd/internal/ha/storetest"
)

// usedDir is a closed store with a snapshot, and entries after it.
func usedDir(t *testing.T) string {
	dir := t.TempDir()
	s := alone(t, dir)
	storetest.Put(t, s, "first", "in the snapshot")
	if err := s.node.Load().raft.Snapshot().Error(); err != nil {
		t.Fatal(err)
	}
	storetest.Put(t, s, "second", "in the log")
	if err := s.Close(); err != nil {
		t.Fatal(err)
	}
	return dir
}

func contents(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			var data []byte
			data, err = os.ReadFile(path)
			files[path] = string(data)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func TestABadDataDirectoryIsRefusedUntouched(t *testing.T) {
	t.Parallel()
	swap := func(old string) func([]byte) []byte {
		return func(data []byte) []byte { return bytes.ReplaceAll(data, []byte(old), bytes.ToUpper([]byte(old))) }
	}
	page := os.Getpagesize()
	good := usedDir(t)
	for name, tc := range map[string]struct {
		file, want string
		change     func([]byte) []byte // nil deletes the file
	}{
		"newer format":      {"format", "run a newer smd", func([]byte) []byte { return []byte("2\n") }},
		"garbled format":    {"format", "damaged", func([]byte) []byte { return []byte("x") }},
		"no format":         {"format", "damaged", nil},
		"no database":       {"raft/raft.db", "damaged", nil},
		"empty database":    {"raft/raft.db", "damaged", func([]byte) []byte { return nil }},
		"short database":    {"raft/raft.db", "damaged", func(d []byte) []byte { return d[:2*page] }},
		"overwritten pages": {"raft/raft.db", "damaged", func(d []byte) []byte { return append(d[:2*page], bytes.Repeat([]byte{0xa5}, len(d)-2*page)...) }},
		"changed entry":     {"raft/raft.db", "checksum", swap("in the log")},
		"changed identity":  {"raft/raft.db", "checksum", swap("ClusterID")},
		"changed snapshot":  {"raft/snapshots/*/state.bin", "damaged", swap("in the snapshot")},
		"no description":    {"raft/snapshots/*/meta.json", "damaged", nil},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			err := os.CopyFS(dir, os.DirFS(good))
			paths, _ := filepath.Glob(filepath.Join(dir, tc.file))
			data, _ := os.ReadFile(paths[0])
			err = errors.Join(err, os.Remove(paths[0]))
			if err == nil && tc.change != nil {
				err = os.WriteFile(paths[0], tc.change(data), 0o600)
			}
			if err != nil {
				t.Fatal(err)
			}
			before := contents(t, dir)
			if _, err := Open(Options{Dir: dir, Cluster: peertest.Cluster, Self: "a"}); err == nil || !strings.Contains(err.Error(), tc.want) {
				t.Fatalf("Open: %v", err)
			}
			if !maps.Equal(before, contents(t, dir)) {
				t.Fatal("the directory was changed")
			}
		})
	}
}

func TestADataDirectoryServesOneDaemonOfOneNode(t *testing.T) {
	t.Parallel()
	dir := usedDir(t)
	for _, opts := range []Options{{Dir: dir, Cluster: "other", Self: "a"}, {Dir: dir, Cluster: peertest.Cluster, Self: "b"}} {
		if _, err := Open(opts); err == nil || !strings.Contains(err.Error(), "belongs to node a of cluster test") {
			t.Fatalf("Open(%+v): %v", opts, err)
		}
	}
	alone(t, dir)
	if _, err := Open(Options{Dir: dir, Cluster: peertest.Cluster, Self: "a"}); !errors.Is(err, ErrInUse) {
		t.Fatalf("a second Open: %v", err)
	}
}

func TestASwapThatThePowerCutShortIsFinished(t *testing.T) {
	t.Parallel()
	dir := usedDir(t)
	if err := os.Rename(filepath.Join(dir, liveDir), filepath.Join(dir, readyDir)); err != nil {
		t.Fatal(err)
	}
	if storetest.Get(t, alone(t, dir), "second").Rev == 0 {
		t.Fatal("the data is gone")
	}
}

// The fixture was written by the first version of format 1. It must never be rewritten.
func TestADataDirectoryOfFormat1StillOpens(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/format1")); err != nil {
		t.Fatal(err)
	}
	s := alone(t, dir)
	if a, b := storetest.Get(t, s, "first"), storetest.Get(t, s, "second"); string(a.Value) != "in the snapshot" || string(b.Value) != "in the log" {
		t.Fatalf("it holds %+v and %+v", a, b)
	}
}

func TestANodeWhoseDirectoryIsLostAcknowledgesNothing(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(dir, older string) error{
		"deleted":  func(dir, _ string) error { return os.RemoveAll(dir) },
		"replaced": func(dir, older string) error { return errors.Join(os.Rename(dir, dir+".old"), os.Rename(older, dir)) },
		"copied over": func(dir, older string) error {
			data, err := os.ReadFile(filepath.Join(older, liveDir, dbFile))
			return errors.Join(err, os.WriteFile(filepath.Join(dir, liveDir, dbFile), data, 0o600))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir, older := filepath.Join(t.TempDir(), "store"), filepath.Join(t.TempDir(), "older")
			s := alone(t, dir)
			lease := storetest.Grant(t, s, time.Minute)
			if err := os.CopyFS(older, os.DirFS(dir)); err != nil {
				t.Fatal(err)
			}
			storetest.Put(t, s, "key", "")
			if err := lose(dir, older); err != nil {
				t.Fatal(err)
			}
			if _, err := s.Commit(briefly(t), ha.Txn{Then: []ha.Op{{Key: "lost"}}}); err == nil {
				t.Fatal("a write was acknowledged")
			}
			if _, err := s.Renew(storetest.Context(t), lease.ID); err != nil || !s.Status().DirLost {
				t.Fatalf("renewal: %v, status: %+v", err, s.Status())
			}
		})
	}
}

func TestEveryFlippedBitOfASnapshotsDescriptionIsRefusedOrHarmless(t *testing.T) {
	t.Parallel()
	c := running(t, "a", "b")
	storetest.Put(t, c.stores["a"], "key", "")
	leader := c.leader()
	n := c.stores[leader].node.Load()
	if err := n.takeSnapshot(); err != nil {
		t.Fatal(err)
	}
	c.kill(leader)
	want, _, err := n.snapshots.newest()
	path := filepath.Join(n.snapshots.dir, want.ID, "meta.json")
	good, readErr := os.ReadFile(path)
	file, openErr := os.OpenFile(path, os.O_WRONLY, 0)
	if err := errors.Join(err, readErr, openErr); err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	for bit := range 8 * len(good) {
		bad := slices.Clone(good)
		bad[bit/8] ^= 1 << (bit % 8)
		if _, err := file.WriteAt(bad, 0); err != nil {
			t.Fatal(err)
		}
		got, _, err := n.snapshots.newest()
		if err != nil {
			continue
		}
		// Raft only asks whether this index is committed, which any within the snapshot is.
		got.ConfigurationIndex = want.ConfigurationIndex
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("this description was believed: %s", bad)
		}
	}
}

func TestALeaderReplacesItsDamagedSnapshotForAFollowerThatNeedsIt(t *testing.T) {
	t.Parallel()
	for _, file := range []string{"meta.json", "state.bin"} {
		t.Run(file, func(t *testing.T) {
			t.Parallel()
			c, lead := stubborn(t, "a", "b", "c")
			n := lead.node
			late := c.others(n.store.opts.Self)[0]
			c.wipe(late)
			rev := c.churn(n.store.opts.Self, 2*trailingEntries)
			err := n.takeSnapshot()
			paths, _ := filepath.Glob(filepath.Join(n.snapshots.dir, "*", file))
			if err := errors.Join(err, os.Truncate(paths[0], 20)); err != nil {
				t.Fatal(err)
			}
			c.start(late)
			storetest.Watch(t, c.stores[late], "").Reach(rev)
		})
	}
}
