package raftstore

import (
	"context"
	"errors"
	"io"
	"sync"

	"github.com/hashicorp/raft"

	"smd/internal/ha"
	"smd/internal/ha/feed"
	"smd/internal/ha/kv"
	"smd/internal/sys/clock"
)

// machine is the state with its watches. Committed entries reach it from
// Raft, and sooner by the leader's push. Its lock is never held across I/O.
type machine struct {
	feed feed.Feed

	mu    sync.Mutex
	state *kv.State
	term  uint64 // of the last command
	// seen also counts the log's changes of membership.
	seen uint64
	// digests holds the state's digest after each recent command, the oldest first.
	digests    []digest
	advanced   chan struct{} // made by a waiter, closed when seen grows
	leadership *leadership   // set while this node leads and has passed its barrier
}

func newMachine(state *kv.State) *machine {
	m := &machine{state: state, seen: state.Index()}
	m.noteDigest()
	return m
}

func (m *machine) watch(ctx context.Context, done <-chan struct{}, prefix string) <-chan ha.Update {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.feed.Watch(ctx, done, prefix, ha.Update{Reset: true, Rev: m.state.Rev(), Put: m.state.List(prefix)})
}

func (m *machine) position() position {
	m.mu.Lock()
	defer m.mu.Unlock()
	return position{m.state.Index(), m.term}
}

func (m *machine) halted() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.state.Halted()
}

func (m *machine) apply(index, term uint64, data []byte) kv.Result {
	m.mu.Lock()
	defer m.mu.Unlock()
	if index <= m.state.Index() {
		return kv.Result{Err: errUnknown}
	}
	result := m.state.Apply(index, term, data)
	if m.state.Halted() {
		return result
	}
	m.term = term
	m.noteDigest()
	m.see(index)
	if m.leadership != nil {
		m.leadership.observe(result, clock.Now())
	}
	if result.Update.Rev != 0 {
		m.feed.Publish(result.Update)
	}
	return result
}

func (m *machine) see(index uint64) {
	m.seen = max(m.seen, index)
	if m.advanced != nil {
		close(m.advanced)
		m.advanced = nil
	}
}

// read calls do once the log is applied through index.
func (m *machine) read(ctx context.Context, index uint64, do func(*kv.State)) error {
	for {
		m.mu.Lock()
		if m.seen >= index {
			defer m.mu.Unlock()
			do(m.state)
			return nil
		}
		if m.advanced == nil {
			m.advanced = make(chan struct{})
		}
		advanced := m.advanced
		m.mu.Unlock()
		select {
		case <-advanced:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// adopt takes a state in place of an older one, so a watch never goes backward.
func (m *machine) adopt(state *kv.State) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if state.Index() > m.state.Index() || state.Rev() > m.state.Rev() {
		m.take(state)
	}
}

// overwrite takes a state in place of one that has diverged. Only then can a watch go backward.
func (m *machine) overwrite(state *kv.State) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.seen = 0
	m.take(state)
}

func (m *machine) take(state *kv.State) {
	m.state = state
	m.term = 0
	m.digests = nil
	m.noteDigest()
	m.see(state.Index())
	m.feed.Publish(ha.Update{Reset: true, Rev: state.Rev(), Put: state.List("")})
}

// fsm is the machine as Raft sees it.
type fsm struct {
	*machine
	node *node
}

var _ raft.ConfigurationStore = fsm{}

func (f fsm) Apply(entry *raft.Log) any {
	defer f.node.markNow.Raise()
	return f.apply(entry.Index, entry.Term, entry.Data)
}

func (f fsm) StoreConfiguration(index uint64, _ raft.Configuration) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.state.Halted() {
		f.see(index)
	}
	f.node.store.monitorNow.Raise()
}

// Snapshot may hold more than Raft has applied. That is harmless: all of it
// is committed, and the state ignores what it has passed.
func (f fsm) Snapshot() (raft.FSMSnapshot, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.state.Halted() {
		return nil, kv.ErrTooNew
	}
	return snapshot{f.state.Snapshot()}, nil
}

func (f fsm) Restore(source io.ReadCloser) error {
	state, err := readState(source)
	if err == nil {
		f.adopt(state)
	}
	return err
}

type snapshot struct{ kv.Snapshot }

func (s snapshot) Persist(sink raft.SnapshotSink) error {
	if _, err := sink.Write(s.Encode()); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return sink.Close()
}

func (snapshot) Release() {}
