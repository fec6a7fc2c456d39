// Package etcdstore is ha.Store on an etcd cluster that the site runs.
package etcdstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"smd/internal/config"
	"smd/internal/ha"
	"smd/internal/sys/clock"
	"smd/internal/sys/wakeup"
)

const (
	// pingInterval is the longest time between two reads that prove the quorum.
	pingInterval = 400 * time.Millisecond
	// silenceLimit is how long etcd may be silent before it counts as without quorum.
	silenceLimit = 3 * pingInterval
)

// Options says which etcd to use.
type Options struct {
	Etcd config.Etcd
	// Dir holds the node's ID, and a copy of the keys for a start without etcd.
	Dir    string
	Logger *slog.Logger
	// OnCommit is told how long each successful write took. It may not block.
	OnCommit func(time.Duration)
}

// Store is one node's connection to etcd.
type Store struct {
	opts      Options
	log       *slog.Logger
	ctx       context.Context
	close     func() error
	members   []*member
	preferred atomic.Int32 // the member that last answered first
	mirror    *mirror
	cache     *cache
	changed   wakeup.Signal
	checkNow  wakeup.Signal

	mu      sync.Mutex
	heard   time.Time
	term    uint64 // zero until etcd has answered
	leaders uint64
	cluster uint64 // the ID of the etcd in use
	// readOnly is why etcd refused the last write that it answered, if it did.
	readOnly string
}

var _ ha.Store = (*Store)(nil)

// Open returns at once, whether or not etcd answers.
func Open(opts Options) (*Store, error) {
	if len(opts.Etcd.Endpoints) == 0 || opts.Etcd.Prefix == "" || opts.Dir == "" {
		return nil, errors.New("a store on etcd needs an endpoint, a key prefix and a directory")
	}
	s := &Store{
		opts: opts, log: cmp.Or(opts.Logger, slog.New(slog.DiscardHandler)), heard: time.Now(),
		changed: wakeup.New(), checkNow: wakeup.New(),
	}
	for _, endpoint := range opts.Etcd.Endpoints {
		if _, err := clientConfig(context.Background(), endpoint, opts.Etcd.EtcdAuth); err != nil {
			return nil, err
		}
		m := &member{endpoint: endpoint}
		m.fail(context.DeadlineExceeded)
		s.members = append(s.members, m)
	}
	var err error
	s.cache, err = openCache(opts.Dir, opts.Etcd.Prefix)
	if err != nil {
		return nil, err
	}
	s.mirror = newMirror(s.cache.read())
	ctx, cancel := context.WithCancel(context.Background())
	s.ctx = ctx
	for _, m := range s.members {
		go s.keepConnecting(m)
	}
	go s.follow()
	go s.keepPinging()
	go s.keepTryingToWrite()
	go s.report()
	saved := make(chan error, 1)
	go func() { saved <- s.cache.keep(ctx, s.mirror) }()
	s.close = sync.OnceValue(func() error {
		cancel()
		select {
		case err := <-saved:
			return err
		case <-time.After(3 * time.Second):
			return fmt.Errorf("the disk under %s does not answer", opts.Dir)
		}
	})
	return s, nil
}

// Close implements ha.Store.
func (s *Store) Close() error { return s.close() }

// Steer does nothing: smd does not manage etcd's members.
func (s *Store) Steer(ha.Goal) {}

// Changed implements ha.Store.
func (s *Store) Changed() <-chan struct{} { return s.changed }

// Status implements ha.Store.
func (s *Store) Status() ha.Status {
	s.mu.Lock()
	status := ha.Status{NodeID: s.cache.nodeID, LeaderChanges: s.leaders, Silence: time.Since(s.heard), Disk: s.cache.fault(), ReadOnly: s.readOnly}
	status.Quorum = s.term != 0 && status.Silence < silenceLimit && s.ctx.Err() == nil
	s.mu.Unlock()
	if !status.Quorum {
		var faults []string
		for _, m := range s.members {
			faults = append(faults, *cmp.Or(m.fault.Load(), new(m.endpoint+": no answer")))
		}
		status.Reason = "etcd does not serve (" + strings.Join(faults, "; ") + ")"
	}
	return status
}

func (s *Store) unavailable(ctx context.Context) error {
	if reason := s.Status().Reason; reason != "" {
		return fmt.Errorf("%w: %w; %s", ha.ErrUnavailable, ctx.Err(), reason)
	}
	return fmt.Errorf("%w: %w", ha.ErrUnavailable, ctx.Err())
}

// answered records a reply that needed a quorum, and returns its revision.
func (s *Store) answered(header *etcdserverpb.ResponseHeader) ha.Revision {
	s.mu.Lock()
	if s.term != header.GetRaftTerm() || time.Since(s.heard) >= silenceLimit {
		s.checkNow.Raise()
	}
	if s.term != header.GetRaftTerm() { // a restore sets the term back
		s.term = header.GetRaftTerm()
		s.leaders++
	}
	s.heard = time.Now()
	s.mu.Unlock()
	rev := ha.Revision(header.GetRevision())
	s.mirror.want(rev)
	return rev
}

func (s *Store) keepPinging() {
	for pause := time.Duration(0); clock.Sleep(s.ctx, pause); {
		if status := s.Status(); status.Quorum && status.Silence < pingInterval {
			pause = pingInterval - status.Silence
			continue
		}
		// Each ping is a new call, because the tries of one call get longer and longer.
		ctx, cancel := context.WithTimeout(s.ctx, silenceLimit)
		_, _ = s.revision(ctx) // Status tells of a failure
		cancel()
	}
}

func (s *Store) revision(ctx context.Context) (ha.Revision, error) {
	header, err := callAnyMember(ctx, s, func(ctx context.Context, c *clientv3.Client) (*etcdserverpb.ResponseHeader, error) {
		return readHeader(ctx, c, s.opts.Etcd.Prefix)
	})
	if err != nil {
		return 0, err
	}
	return s.answered(header), nil
}

func (s *Store) report() {
	last := s.Status()
	for clock.SleepOrWake(s.ctx, pingInterval/2, s.checkNow) {
		now := s.Status()
		switch {
		case now.Quorum && !last.Quorum:
			s.log.Info("etcd serves")
		case !now.Quorum && last.Quorum:
			s.log.Warn("the store has no quorum", "reason", now.Reason)
		}
		if now.Quorum != last.Quorum || now.Reason != last.Reason || now.Disk != last.Disk || now.ReadOnly != last.ReadOnly || now.LeaderChanges != last.LeaderChanges {
			s.changed.Raise()
		}
		last = now
	}
}
