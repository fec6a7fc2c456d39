package raftstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"smd/internal/ha"
	"smd/internal/ha/kv"
	"smd/internal/ha/peer"
	"smd/internal/sys/wakeup"
)

const (
	defaultElection = 200 * time.Millisecond
	minElection     = 5 * time.Millisecond
	// closeTimeout is how long Close waits for a disk that may be hung.
	closeTimeout = 3 * time.Second
)

var errClosed = errors.New("the store is closed")

// Options says where a store keeps its data and who its first members are.
type Options struct {
	// Dir is a directory for the store alone.
	Dir     string
	Cluster string
	Self    string
	// Members form a new cluster. Later on, Steer changes the membership.
	Members  []ha.Member
	Election time.Duration
	// Network is nil for one node alone. The caller closes it, after the store.
	Network *peer.Network
	Logger  *slog.Logger
	// OnCommit is told how long each successful write took for its caller.
	OnCommit func(time.Duration)
	// OnSync is told how long each write to the disk took. Neither may block.
	OnSync func(time.Duration)

	// diskFault, in tests, runs before each write to the disk.
	diskFault func() error
	// snapshotEvery, in tests, replaces snapshotEntries.
	snapshotEvery int64
}

// Store is one node's part of the Raft store.
type Store struct {
	opts        Options
	log         *slog.Logger
	ctx         context.Context
	cancel      context.CancelFunc
	dir         *dataDir
	machine     *machine
	leader      leaderTracker
	changed     wakeup.Signal
	monitorNow  wakeup.Signal
	discoverNow wakeup.Signal
	election    atomic.Int64
	goal        atomic.Pointer[goal]
	meshes      atomic.Pointer[meshes]
	caution     caution
	reason      atomic.Pointer[string] // why there is no quorum, as last found

	node      atomic.Pointer[node]
	replacing sync.Mutex // held while one node gives way to the next
	close     func() error
}

var _ ha.Store = (*Store)(nil)

// goal is the last ha.Goal that Steer was given.
type goal struct {
	members []ha.Member // nil until Steer gives some
	since   time.Time   // when members last changed
	avoid   []string
	leaving []string
}

// Open starts the store, and returns before there is a quorum.
func Open(opts Options) (*Store, error) {
	opts.Election = cmp.Or(opts.Election, defaultElection)
	if opts.Dir == "" || opts.Cluster == "" || opts.Self == "" || opts.Election < minElection {
		return nil, fmt.Errorf("a store needs a directory, a cluster, a node and an election timeout of %s or more", minElection)
	}
	s := &Store{
		opts: opts, log: cmp.Or(opts.Logger, slog.New(slog.DiscardHandler)),
		changed: wakeup.New(), monitorNow: wakeup.New(), discoverNow: wakeup.New(),
	}
	s.caution.started = time.Now()
	s.election.Store(int64(opts.Election))
	s.goal.Store(&goal{})
	s.reason.Store(new(noLeaderYet))
	var err error
	s.dir, err = openDataDir(opts.Dir)
	if err != nil {
		return nil, err
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	if err := s.start(); err != nil {
		s.cancel()
		return nil, errors.Join(err, s.dir.close())
	}
	s.close = sync.OnceValue(s.shutDown)
	if opts.Network != nil {
		s.Attach(opts.Network)
	}
	go s.monitor()
	go s.discover()
	return s, nil
}

func (s *Store) start() error {
	if s.dir.empty() {
		s.caution.over.Store(true) // a new node has promised nothing that it could forget
		first, err := s.firstSeed()
		if err != nil {
			return err
		}
		if err := s.dir.install(first, false); err != nil {
			return err
		}
	}
	saved, err := s.dir.load(s.opts.Cluster, s.opts.Self)
	if err != nil {
		return err
	}
	s.machine = newMachine(saved.committedState())
	return s.startNode(saved)
}

// firstSeed is a whole cluster for one node alone, and only an ID for one of several.
func (s *Store) firstSeed() (seed, error) {
	self := s.opts.Self
	members := s.opts.Members
	if len(members) > 0 && !slices.Contains(names(members), self) {
		return seed{}, fmt.Errorf("node %s is not among the members %v", self, names(members))
	}
	id := newIdentity(s.opts.Cluster, self)
	if len(members) <= 1 {
		return soleSeed(id.inNewCluster(), addressOf(id.ID, members), kv.New(), 0, 0), nil
	}
	if s.opts.Network == nil {
		return seed{}, errors.New("a cluster of several nodes needs certificates: make them with `smd certs init`")
	}
	return seed{identity: id}, nil
}

// Attach gives a network to a store that began without one.
func (s *Store) Attach(network *peer.Network) {
	m := &meshes{network: network, control: network.Mesh("store", server{s}), bulk: network.Mesh("raft", server{s})}
	if old := s.meshes.Swap(m); old != nil && old.network != network {
		old.close()
	}
	if members := s.goal.Load().members; members != nil {
		network.SetMembers(members)
	}
	network.Keep(membersOf(s.node.Load().servers()))
	s.discoverNow.Raise()
}

// Watch implements ha.Store.
func (s *Store) Watch(ctx context.Context, prefix string) <-chan ha.Update {
	return s.machine.watch(ctx, s.ctx.Done(), prefix)
}

// Steer implements ha.Store. It also passes the members on to the network.
func (s *Store) Steer(w ha.Goal) {
	next := *s.goal.Load()
	next.avoid = slices.Clone(w.AvoidLeader)
	next.leaving = slices.Clone(w.Leaving)
	same := func(a, b ha.Member) bool { return a.Name == b.Name && slices.Equal(a.Addresses, b.Addresses) }
	if len(w.Members) > 0 && !slices.EqualFunc(w.Members, next.members, same) {
		next.members = slices.Clone(w.Members)
		next.since = time.Now()
		if m := s.meshes.Load(); m != nil {
			m.network.SetMembers(next.members)
		}
	}
	s.goal.Store(&next)
	if w.Election >= minElection && s.election.Swap(int64(w.Election)) != int64(w.Election) {
		s.monitorNow.Raise()
	}
	if lead := s.node.Load().leadership.Load(); lead != nil {
		lead.reconcileNow.Raise()
	}
}

// members is who should vote, as far as this node knows.
func (s *Store) members() []ha.Member {
	if members := s.goal.Load().members; members != nil {
		return members
	}
	return s.opts.Members
}

func (s *Store) electionTimeout() time.Duration { return time.Duration(s.election.Load()) }

// peerTimeout is how long a peer may be silent before it counts as gone.
func (s *Store) peerTimeout() time.Duration {
	return max(2*s.electionTimeout(), 150*time.Millisecond) + s.roundTrip()
}

// roundTrip is that to the farthest member, as last measured. Every wait for an answer allows for it.
func (s *Store) roundTrip() time.Duration {
	if m := s.meshes.Load(); m != nil {
		return m.network.LongestRoundTrip()
	}
	return 0
}

// Close hands leadership on, if it can, and stops the store.
func (s *Store) Close() error { return s.close() }

func (s *Store) shutDown() error {
	if lead := s.node.Load().leadership.Load(); lead != nil {
		lead.stepDown()
	}
	s.cancel()
	if m := s.meshes.Load(); m != nil {
		m.close()
	}
	done := make(chan error, 1)
	go func() {
		s.replacing.Lock()
		defer s.replacing.Unlock()
		done <- errors.Join(s.node.Load().stop(), s.dir.close())
	}()
	select {
	case err := <-done:
		return err
	case <-time.After(closeTimeout):
		return fmt.Errorf("the disk under %s does not answer", s.opts.Dir)
	}
}

func names(members []ha.Member) []string {
	list := make([]string, len(members))
	for i, m := range members {
		list[i] = m.Name
	}
	slices.Sort(list)
	return list
}
