// Package feed hands a store's updates to its watches. A slow reader holds up
// nobody: what it has not read is merged.
package feed

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"smd/internal/ha"
	"smd/internal/sys/wakeup"
)

// Feed is a set of watches. Its zero value is ready. The caller orders Watch
// and Publish by the lock that guards its data.
type Feed struct {
	mu      sync.Mutex
	watches map[*watch]struct{}
}

type watch struct {
	prefix string
	wake   wakeup.Signal
	// The rest is the update not yet taken, under the feed's lock.
	due     bool
	reset   bool
	rev     ha.Revision
	changes map[string]*ha.Entry // nil for a deleted key
}

// Watch starts with the Reset first, and ends when ctx or done does.
func (f *Feed) Watch(ctx context.Context, done <-chan struct{}, prefix string, first ha.Update) <-chan ha.Update {
	w := &watch{prefix: prefix, wake: wakeup.New(), changes: map[string]*ha.Entry{}}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.watches == nil {
		f.watches = map[*watch]struct{}{}
	}
	f.watches[w] = struct{}{}
	w.add(first)
	out := make(chan ha.Update)
	go func() {
		defer close(out)
		f.deliver(ctx, done, w, out)
		f.mu.Lock()
		defer f.mu.Unlock()
		delete(f.watches, w)
	}()
	return out
}

// Publish never blocks.
func (f *Feed) Publish(u ha.Update) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for w := range f.watches {
		w.add(u)
	}
}

func (w *watch) add(u ha.Update) {
	if u.Reset {
		w.reset = true
		clear(w.changes)
	}
	for i, e := range u.Put {
		if strings.HasPrefix(e.Key, w.prefix) {
			w.changes[e.Key] = &u.Put[i]
		}
	}
	for _, key := range u.Deleted {
		if strings.HasPrefix(key, w.prefix) {
			w.changes[key] = nil
		}
	}
	w.rev = u.Rev
	w.due = w.reset || len(w.changes) > 0 || w.prefix == ""
	if w.due {
		w.wake.Raise()
	}
}

func (f *Feed) deliver(ctx context.Context, done <-chan struct{}, w *watch, out chan<- ha.Update) {
	var next ha.Update
	for full := false; ; {
		wake := w.wake
		send := out
		if full {
			wake = nil
		} else {
			send = nil
		}
		select {
		case <-wake:
			next, full = f.take(w)
		case send <- next:
			next = ha.Update{}
			full = false
		case <-ctx.Done():
			return
		case <-done:
			return
		}
	}
}

func (f *Feed) take(w *watch) (ha.Update, bool) {
	f.mu.Lock()
	u := ha.Update{Reset: w.reset, Rev: w.rev}
	changes := w.changes
	due := w.due
	w.due = false
	w.reset = false
	w.changes = map[string]*ha.Entry{}
	f.mu.Unlock()
	for _, key := range slices.Sorted(maps.Keys(changes)) {
		if e := changes[key]; e != nil {
			u.Put = append(u.Put, ha.Entry{Key: key, Value: bytes.Clone(e.Value), Rev: e.Rev, Lease: e.Lease})
		} else if !u.Reset {
			u.Deleted = append(u.Deleted, key)
		}
	}
	return u, due
}
