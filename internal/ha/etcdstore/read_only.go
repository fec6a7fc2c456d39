package etcdstore

import (
	"context"
	"errors"
	"math"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"smd/internal/ha"
	"smd/internal/sys/clock"
)

// trialInterval is the time between two trials of whether etcd takes writes.
const trialInterval = 5 * time.Second

// keepTryingToWrite finds out that etcd is full, or denies writes, before a failover needs one. An idle cluster makes none.
// The trial's condition never holds, so it changes nothing. etcd refuses it all the same, as it would any write.
func (s *Store) keepTryingToWrite() {
	trial := ha.Txn{If: []ha.Cond{{Key: "trial", Rev: math.MaxInt64}}, Then: []ha.Op{{Key: "trial"}}}
	for clock.Sleep(s.ctx, trialInterval) {
		ctx, cancel := context.WithTimeout(s.ctx, trialInterval)
		_, _ = s.Commit(ctx, trial) // Status tells of a refusal
		cancel()
	}
}

// noteWrite keeps what the outcome of a write shows. Most errors show nothing lasting.
func (s *Store) noteWrite(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case err == nil:
		s.readOnly = ""
	case errors.Is(err, rpctypes.ErrNoSpace), errors.Is(err, rpctypes.ErrPermissionDenied):
		s.readOnly = err.Error()
	}
}
