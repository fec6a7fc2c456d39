package raftstore

import (
	"sync"
	"time"

	"smd/internal/ha/durable"
)

// slowWrite is how long a write may take before the disk counts as faulty.
const slowWrite = 500 * time.Millisecond

// health is what the latest writes say of the disk. Asking it never waits for one.
type health struct {
	mu       sync.Mutex
	began    time.Time // of the write under way
	ended    time.Time
	took     time.Duration
	failure  error
	snapshot error
}

func (h *health) begin() time.Time {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.began = time.Now()
	return h.began
}

func (h *health) end(began time.Time, err error) time.Duration {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.began, h.ended, h.took, h.failure = time.Time{}, time.Now(), time.Since(began), err
	return h.took
}

func (h *health) snapshotEnded(err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.snapshot = err
}

// diskState is a reading of health.
type diskState struct {
	// fault is empty for a good disk, and keeps its words while the fault lasts.
	fault string
	// blocked says that a write is failing or overdue right now.
	blocked bool
	// recheck says that only another write can show whether a slow disk has recovered.
	recheck bool
	took    time.Duration
}

func (h *health) state() diskState {
	h.mu.Lock()
	defer h.mu.Unlock()
	s := diskState{took: h.took}
	switch busy := !h.began.IsZero(); {
	case h.failure != nil:
		s.fault, s.blocked = "writes fail: "+durable.Cause(h.failure), true
	case busy && time.Since(h.began) > slowWrite:
		s.fault, s.blocked = "writes hang or are slow: one takes over "+slowWrite.String(), true
	case h.took > slowWrite:
		s.fault, s.recheck = "writes hang or are slow: one takes over "+slowWrite.String(), !busy && time.Since(h.ended) > slowWrite
	case h.snapshot != nil:
		s.fault = "a snapshot cannot be written: " + durable.Cause(h.snapshot)
	}
	return s
}
