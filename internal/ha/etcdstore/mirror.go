package etcdstore

import (
	"context"
	"maps"
	"slices"
	"sync"

	"smd/internal/ha"
	"smd/internal/ha/feed"
	"smd/internal/sys/wakeup"
)

// mirror is the keys as this node last knew them. Every watch is served from it.
type mirror struct {
	feed   feed.Feed
	behind wakeup.Signal // raised when wanted has passed rev
	dirty  wakeup.Signal // raised when the keys have changed

	mu      sync.Mutex
	entries map[string]ha.Entry
	rev     ha.Revision
	// wanted is the newest revision that a call has returned.
	wanted ha.Revision
}

func newMirror(first ha.Update) *mirror {
	m := &mirror{behind: wakeup.New(), dirty: wakeup.New(), entries: map[string]ha.Entry{}, rev: first.Rev}
	for _, e := range first.Put {
		m.entries[e.Key] = e
	}
	return m
}

func (m *mirror) all() ha.Update {
	return ha.Update{Reset: true, Rev: m.rev, Put: slices.Collect(maps.Values(m.entries))}
}

func (m *mirror) snapshot() ha.Update {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.all()
}

func (m *mirror) watch(ctx context.Context, done <-chan struct{}, prefix string) <-chan ha.Update {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.feed.Watch(ctx, done, prefix, m.all())
}

// apply ignores an update that the mirror has passed, unless it is a Reset.
func (m *mirror) apply(u ha.Update) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if u.Reset {
		clear(m.entries)
		if u.Rev < m.rev {
			m.wanted = u.Rev
		}
	} else if u.Rev <= m.rev {
		return
	}
	for _, e := range u.Put {
		m.entries[e.Key] = e
	}
	for _, key := range u.Deleted {
		delete(m.entries, key)
	}
	m.rev = u.Rev
	m.feed.Publish(u)
	if u.Reset || len(u.Put)+len(u.Deleted) > 0 {
		m.dirty.Raise()
	}
}

// advance moves to a revision at which the keys are as they were at from.
func (m *mirror) advance(from, to ha.Revision) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.rev == from && to > from {
		m.rev = to
		m.feed.Publish(ha.Update{Rev: to})
	}
}

func (m *mirror) want(rev ha.Revision) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.wanted = max(m.wanted, rev)
	if m.wanted > m.rev {
		m.behind.Raise()
	}
}

func (m *mirror) position() (rev, wanted ha.Revision, keys int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.rev, m.wanted, len(m.entries)
}
