package etcdstore

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/fxamacker/cbor/v2"

	"smd/internal/ha"
	"smd/internal/sys/clock"
	"smd/internal/sys/durable"
)

const (
	idFile    = "etcd-node-id"
	cacheFile = "etcd-cache"
	// cacheInterval bounds how often the cache is written.
	cacheInterval = 250 * time.Millisecond
)

// cache keeps the mirror on disk, so that a node that starts without etcd knows, say, that it is locked.
type cache struct {
	dir, prefix string
	lock        *durable.DirLock
	nodeID      string
	failure     atomic.Pointer[string]
}

type cached struct {
	Prefix string
	Keys   ha.Update
}

func openCache(dir, prefix string) (*cache, error) {
	lock, err := durable.LockDir(dir)
	if err != nil {
		return nil, err
	}
	path := filepath.Join(dir, idFile)
	id, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) || (err == nil && len(id) == 0) {
		id = []byte(strings.ToLower(rand.Text()[:16]) + "\n")
		err = durable.WriteFile(path, id, 0o600)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("data directory %s: %w", dir, err), lock.Unlock())
	}
	return &cache{dir: dir, prefix: prefix, lock: lock, nodeID: strings.TrimSpace(string(id))}, nil
}

// read gives nothing for a cache that is missing or damaged: it is only a copy of what etcd has.
func (c *cache) read() ha.Update {
	var content cached
	data, _ := os.ReadFile(filepath.Join(c.dir, cacheFile))
	decoder, err := cbor.DecOptions{UTF8: cbor.UTF8DecodeInvalid}.DecMode()
	if err != nil || decoder.Unmarshal(data, &content) != nil || content.Prefix != c.prefix {
		return ha.Update{}
	}
	return content.Keys
}

// keep writes each change until ctx ends, and then gives up the directory.
func (c *cache) keep(ctx context.Context, m *mirror) error {
	for ctx.Err() == nil {
		select {
		case <-m.dirty:
			if c.write(m.snapshot()) != nil {
				m.dirty.Raise()
			}
			clock.Sleep(ctx, cacheInterval)
		case <-ctx.Done():
		}
	}
	var err error
	if len(m.dirty) > 0 {
		err = c.write(m.snapshot())
	}
	return errors.Join(err, c.lock.Unlock())
}

func (c *cache) write(keys ha.Update) error {
	data, err := cbor.Marshal(cached{c.prefix, keys})
	if err == nil {
		err = durable.WriteFile(filepath.Join(c.dir, cacheFile), data, 0o600)
	}
	if err == nil {
		c.failure.Store(nil)
	} else {
		c.failure.Store(new(fmt.Sprintf("data directory %s: writes fail: %s", c.dir, durable.Cause(err))))
	}
	return err
}

func (c *cache) fault() string {
	if failure := c.failure.Load(); failure != nil {
		return *failure
	}
	return ""
}
