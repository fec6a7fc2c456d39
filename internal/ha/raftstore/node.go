package raftstore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"smd/internal/sys/clock"
	"smd/internal/sys/wakeup"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
)

const (
	// A snapshot is taken after this many entries or bytes.
	snapshotEntries = 2048
	snapshotBytes   = 16 << 20
	trailingEntries = 256
)

// node is one run of Raft under one identity. A store replaces its node when
// it forms a cluster, shrinks it or rejoins it; the machine and its watches stay.
type node struct {
	store     *Store
	ctx       context.Context
	id        raft.ServerID
	disk      *disk
	raft      *raft.Raft
	snapshots *snapshotStore
	transport *transport
	contacts  contacts
	support   support
	markNow   wakeup.Signal
	election  time.Duration
	// awaitsWinner is the clock.Instant until which the node does not stand, since a far candidate's first heartbeat takes that long.
	awaitsWinner atomic.Int64
	// backedAt is the clock.Instant at which the node last granted a pre-vote.
	backedAt   atomic.Int64
	leadership atomic.Pointer[leadership]
	roster     atomic.Pointer[roster]
	// loaded is how far the log was known to be committed when the node started.
	loaded position
	// silent says that this leader has stopped its heartbeats, because its disk is stuck.
	silent atomic.Bool
	// appending lets one change of the log from a leader through at a time.
	appending chan struct{}
	// Each of these is set while its work runs in the background.
	snapshotting, probing, deliveringHeartbeat, restarting, healing, looking atomic.Bool
	stop                                                                     func() error
}

func (s *Store) startNode(from *saved) error {
	ctx, cancel := context.WithCancel(s.ctx)
	n := &node{store: s, ctx: ctx, id: from.header.Identity.ID, markNow: wakeup.New(), appending: make(chan struct{}, 1)}
	n.loaded = from.snapshot
	if from.holds(from.mark) && from.mark.Index > from.snapshot.Index {
		n.loaded = from.mark
	}
	n.roster.Store(&roster{})
	n.support.note(0)
	n.transport = &transport{node: n, started: make(chan struct{}), inbox: make(chan raft.RPC)}
	if err := n.open(from); err != nil {
		cancel()
		return fmt.Errorf("data directory %s: %w", s.dir.path, err)
	}
	close(n.transport.started)
	var marking sync.WaitGroup
	marking.Go(func() { n.writeCommitMarks(s.dir.file(liveDir, markFile)) })
	n.stop = sync.OnceValue(func() error {
		cancel()
		err := n.raft.Shutdown().Error()
		marking.Wait()
		return errors.Join(err, n.disk.close())
	})
	s.leader.reset(ctx)
	s.node.Store(n)
	go n.followLeadership()
	if n.punctual() {
		go n.watchLeader()
	}
	if slices.Equal(votersOf(n.servers()), []raft.ServerID{n.id}) {
		n.campaign()
	} else {
		s.caution.checkedAlone.Store(true)
	}
	return nil
}

func (n *node) open(from *saved) error {
	s := n.store
	snapshots, err := openSnapshots(s.dir.file(liveDir))
	if err != nil {
		return err
	}
	n.snapshots = snapshots
	n.disk, err = openDisk(n.ctx, s.dir.file(liveDir, dbFile), from, &s.opts, n.markNow.Raise)
	if err != nil {
		return err
	}
	n.election = s.electionTimeout()
	n.disk.health.limit = slowWrite(n.election)
	config := raft.DefaultConfig()
	config.LocalID = n.id
	config.Logger = hclog.NewNullLogger()
	config.HeartbeatTimeout = patience(n.election)
	config.ElectionTimeout = patience(n.election)
	// This only makes a leader that is cut off step down. Safety does not rest on it.
	config.LeaderLeaseTimeout = patience(n.election)
	config.CommitTimeout = time.Second // pushes tell followers of commits
	config.BatchApplyCh = true
	config.ShutdownOnRemove = false
	config.TrailingLogs = trailingEntries
	config.SnapshotInterval = 24 * time.Hour // maybeSnapshot takes them
	config.NoSnapshotRestoreOnStart = true   // load has restored it already
	config.NoLegacyTelemetry = true
	n.raft, err = raft.NewRaft(config, fsm{s.machine, n}, n.disk, n.disk, snapshots, n.transport)
	if err != nil {
		return errors.Join(err, n.disk.close())
	}
	return nil
}

// campaign starts an election now, where it is known that there is no leader.
func (n *node) campaign() {
	request := &raft.TimeoutNowRequest{RPCHeader: raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax}}
	_, _ = deliver[raft.TimeoutNowResponse](n.ctx, n, request, nil) // else Raft's own timer starts one
}

func (n *node) servers() []raft.Server { return n.raft.GetConfiguration().Configuration().Servers }

// leads says whether this node still takes itself for the leader of a term. That proves nothing: see confirm.
func (n *node) leads(term uint64) bool {
	return n.ctx.Err() == nil && n.raft.CurrentTerm() == term && n.raft.State() == raft.Leader && n.disk.term() == term
}

// replace stops a node, lets change work on its data, and starts the next
// node. If change fails, the next node has the old data.
func (s *Store) replace(old *node, change func(*saved) error) error {
	s.replacing.Lock()
	defer s.replacing.Unlock()
	if s.ctx.Err() != nil {
		return errClosed
	}
	if s.node.Load() != old {
		return errors.New("the store's membership has just changed")
	}
	// Once the node has stopped, only its directory has its data.
	if err := errors.Join(old.disk.file.inPlace(), old.mendSnapshot()); err != nil {
		return err
	}
	err := old.stop()
	var from *saved
	if err == nil {
		from, err = s.dir.load(s.opts.Cluster, s.opts.Self)
	}
	if err == nil {
		err = change(from)
	}
	for failure := s.restart(); failure != nil; failure = s.restart() {
		old.disk.health.end(time.Now(), failure)
		if !clock.Sleep(s.ctx, time.Second) {
			return failure
		}
	}
	s.monitorNow.Raise()
	return err
}

func (s *Store) restart() error {
	if s.dir.has(readyDir) {
		if err := s.dir.swap(true); err != nil {
			return err
		}
	}
	from, err := s.dir.load(s.opts.Cluster, s.opts.Self)
	if err != nil {
		return err
	}
	s.machine.adopt(from.committedState())
	return s.startNode(from)
}
