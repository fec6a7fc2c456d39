package raftstore

import (
	"errors"
	"sync"
	"syscall"
	"time"

	"smd/internal/sys/durable"
)

// slowWrite is how long a write may take before the disk counts as faulty.
func slowWrite(election time.Duration) time.Duration { return max(time.Second, 2*election) }

// health is what the latest writes say of the disk. Asking it never waits for one.
type health struct {
	limit time.Duration

	mu       sync.Mutex
	began    time.Time // of the write under way
	ended    time.Time
	took     time.Duration
	slowRun  int // writes in a row that were past the limit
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
	h.began = time.Time{}
	h.ended = time.Now()
	h.took = time.Since(began)
	h.failure = err
	h.slowRun++
	if h.took <= h.limit {
		h.slowRun = 0
	}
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
	// lost says that the directory was deleted or replaced.
	lost bool
	// full says that there is no space.
	full bool
	took time.Duration
}

func (h *health) state() diskState {
	h.mu.Lock()
	defer h.mu.Unlock()
	s := diskState{took: h.took, full: errors.Is(errors.Join(h.failure, h.snapshot), syscall.ENOSPC)}
	switch busy := !h.began.IsZero(); {
	case h.failure != nil:
		s.fault = "writes fail: " + durable.Cause(h.failure)
		s.blocked = true
		s.lost = errors.Is(h.failure, errDirLost)
	case busy && time.Since(h.began) > h.limit:
		s.fault = "writes hang or are slow: one takes over " + h.limit.String()
		s.blocked = true
	case h.slowRun > 1:
		s.fault = "writes hang or are slow: one takes over " + h.limit.String()
		s.recheck = !busy && time.Since(h.ended) > h.limit
	case h.snapshot != nil:
		s.fault = "a snapshot cannot be written: " + durable.Cause(h.snapshot)
	}
	return s
}
