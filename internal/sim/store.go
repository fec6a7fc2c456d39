package sim

import (
	"context"
	"maps"
	"slices"
	"time"

	"smd/internal/ha"
	"smd/internal/ha/kv"
	"smd/internal/state"
)

const commitDelay = 2 * time.Millisecond

type store struct {
	w     *World
	state *kv.State
	// log has every update, and truth is the view after all of them.
	log   []ha.Update
	truth *state.View

	leader *Node
	term   uint64
	// generation counts the times that one node of a pair has gone on alone.
	generation int
	leases     *kv.LeaseTable
	electing   bool
	expiryAt   time.Duration
	// lastServedAt is when a leader last took a call on which a lease could rest.
	lastServedAt time.Duration
	// diskFree is when the leader's disk has written all that it was given.
	diskFree time.Duration
	// idle holds the nodes that have no vote.
	idle          map[*Node]bool
	changingVotes bool
	// waiting holds the calls that are looking for a leader.
	waiting []func()
}

func (s *store) init(w *World) {
	*s = store{w: w, state: kv.New(), truth: state.NewView(), idle: map[*Node]bool{}}
}

// Truth is the store's present, which a node may not have seen yet.
func (w *World) Truth() *state.View { return w.store.truth }

// quorate reports whether a node could lead.
func (s *store) quorate(n *Node) bool {
	lead := 0
	for _, voter := range s.w.Nodes {
		switch {
		case s.idle[voter]:
		case s.w.linked(n, voter):
			lead++
		default:
			lead--
		}
	}
	return lead > 0 && !s.idle[n]
}

// review looks at the leadership again, after anything that could bear on it.
func (s *store) review() {
	defer s.tellStatus()
	if s.leader != nil && s.quorate(s.leader) {
		s.reconnect()
		if i := slices.IndexFunc(s.w.Nodes, s.betterLeader); i >= 0 && slices.Contains(s.storeGoal().AvoidLeader, s.leader.Name) {
			s.handOver(s.w.Nodes[i])
		}
		return
	}
	if s.electing {
		return
	}
	s.electing = true
	election := s.w.Config.Timing.Election
	s.w.after(election+s.w.about(election), func() {
		s.electing = false
		if s.leader != nil && s.quorate(s.leader) {
			s.review()
			return
		}
		s.leader = nil
		s.term++
		first := s.w.rand.IntN(len(s.w.Nodes))
		for i := range s.w.Nodes {
			if n := s.w.Nodes[(first+i)%len(s.w.Nodes)]; s.quorate(n) {
				s.lead(n)
				return
			}
		}
	})
}

// handOver passes the lead on. As in Raft, the next leader first gets all that has been proposed.
func (s *store) handOver(to *Node) {
	if s.diskFree >= s.w.Now && s.leader.slowDisk == 0 {
		s.w.after(s.diskFree-s.w.Now+1, s.review)
		return
	}
	s.lead(to)
}

// storeGoal is that of the leader's own daemon.
func (s *store) storeGoal() ha.Goal { return s.leader.daemon.storeGoal }

// squash turns a part of the log into the one update that a restarted store gives.
func squash(log []ha.Update) ha.Update {
	all, entries := ha.Update{Reset: true}, map[string]ha.Entry{}
	for _, u := range log {
		for _, key := range u.Deleted {
			delete(entries, key)
		}
		for _, e := range u.Put {
			entries[e.Key] = e
		}
		all.Rev = u.Rev
	}
	all.Put = slices.Collect(maps.Values(entries))
	return all
}

// betterLeader asks the candidate too, as the real store does, so that two nodes do not pass the lead back and forth.
func (s *store) betterLeader(n *Node) bool {
	avoidedBy := func(asked *Node) bool { return slices.Contains(asked.daemon.storeGoal.AvoidLeader, n.Name) }
	return s.quorate(n) && s.w.linked(s.leader, n) && !avoidedBy(s.leader) && !avoidedBy(n)
}

func (s *store) lead(n *Node) {
	s.leader = n
	s.term++
	s.diskFree = 0
	s.expiryAt = 0
	// The least that any majority could say, on this node's clock.
	silence := n.clock().Sub(n.clockAt(s.lastServedAt))
	s.leases = kv.NewLeaseTable(s.state.Leases(), n.clock(), kv.ElectionGap(silence, s.w.Config.Timing.Election))
	s.w.trace = append(s.w.trace, traceLine{at: s.w.Now, node: n.Name, text: "leads the store", detail: true})
	s.watchLeases()
	s.reconnect()
}

func (s *store) reconnect() {
	s.updateVoters()
	s.tellStatus()
	waiting := s.waiting
	s.waiting = nil
	for _, try := range waiting {
		try()
	}
	for _, n := range s.w.machines() {
		s.feed(n)
	}
}

// feed brings a node's view up to date, in order, if the leader can reach it.
func (s *store) feed(n *Node) {
	if s.leader == nil || !s.w.linked(s.leader, n) || n.applied == len(s.log) {
		return
	}
	leader, d, upTo := s.leader, n.daemon, len(s.log)
	s.w.after(s.w.about(wireDelay)+s.w.between(0, s.w.net.delay), func() {
		// As in Raft, a cut can keep a node from learning that a change was committed.
		if s.w.net.cut[[2]*Node{leader, n}] {
			return
		}
		for ; n.daemon == d && n.applied < upTo; n.applied++ {
			d.engine.Watched(s.log[n.applied])
			d.poke()
		}
	})
}

// call carries a call to the leader, and its answer back, unless the call's time runs out first.
func (s *store) call(d *daemon, c ha.Call, answer func(ha.Answer)) {
	from, over := d.node, false
	finish := func(a ha.Answer) {
		if !over && from.daemon == d {
			over = true
			a.ID = c.ID
			answer(a)
		}
	}
	s.w.after(c.Timeout, func() { finish(ha.Answer{Err: context.DeadlineExceeded}) })
	asked := s.w.Now
	var try func()
	try = func() {
		leader := s.leader
		switch {
		case over || from.daemon != d:
		case leader == nil || !leader.running() || s.w.net.cut[[2]*Node{leader, from}]:
			s.waiting = append(s.waiting, try)
		default:
			served := false
			s.w.send(from, leader, func() {
				if s.leader != leader || !s.quorate(leader) {
					s.waiting = append(s.waiting, try)
					s.review()
				} else if !served || c.Verb == ha.RenewLease {
					// The real store, too, applies copies of a write once.
					served = true
					s.serve(c, func(a ha.Answer) {
						if c.Verb == ha.Commit {
							s.w.slowestCommit = max(s.w.slowestCommit, s.w.Now-asked)
						}
						s.w.send(leader, from, func() { finish(a) })
					})
				}
			})
		}
	}
	try()
}

func (s *store) serve(c ha.Call, answer func(ha.Answer)) {
	done := func(r kv.Result) { answer(ha.Answer{Rev: r.Rev, Lease: r.Lease, Err: r.Err}) }
	s.lastServedAt = s.w.Now
	switch c.Verb {
	case ha.Read:
		answer(ha.Answer{Rev: s.state.Rev()})
	case ha.RenewLease:
		ttl, err := s.leases.Renew(c.Lease.ID, s.leader.clock())
		answer(ha.Answer{Lease: ha.Lease{ID: c.Lease.ID, TTL: ttl}, Err: err})
	case ha.Commit:
		s.propose(kv.Command{Kind: kv.Commit, Txn: c.Txn}, done)
	case ha.GrantLease:
		s.propose(kv.Command{Kind: kv.Grant, TTL: c.Lease.TTL}, done)
	case ha.RevokeLease:
		s.propose(kv.Command{Kind: kv.End, Leases: []ha.LeaseID{c.Lease.ID}}, done)
	}
}

// propose applies a command once the disk has it, if the leader still leads then.
func (s *store) propose(c kv.Command, done func(kv.Result)) {
	term := s.term
	s.diskFree = max(s.diskFree, s.w.Now+s.w.about(commitDelay)+s.leader.slowDisk)
	var apply func()
	apply = func() {
		if s.term != term {
			return
		}
		if !s.quorate(s.leader) {
			s.waiting = append(s.waiting, apply)
			return
		}
		r := s.state.Do(c)
		s.leases.Observe(r, s.leader.clock())
		s.watchLeases()
		if r.Update.Rev != 0 {
			s.record(r.Update)
		}
		done(r)
	}
	s.w.after(s.diskFree-s.w.Now, apply)
}

func (s *store) record(u ha.Update) {
	before := s.truth
	s.log = append(s.log, u)
	s.truth = before.Apply(u)
	s.w.judge.stored(s.w, before, s.truth)
	s.w.judge.storedWork(s.w, before, s.truth)
	for _, n := range s.w.machines() {
		s.feed(n)
	}
}

// watchLeases ends leases by the leader's own clock.
func (s *store) watchLeases() {
	next, term := s.leases.Next(), s.term
	if next == 0 {
		return
	}
	at := s.w.Now + s.leader.until(next)
	if s.expiryAt != 0 && s.expiryAt <= at {
		return
	}
	s.expiryAt = at
	s.w.after(at-s.w.Now, func() {
		if s.term != term || s.expiryAt != at {
			return
		}
		s.expiryAt = 0
		if ended := s.leases.Expire(s.leader.clock()); len(ended) > 0 {
			s.propose(kv.Command{Kind: kv.End, Leases: ended}, func(kv.Result) {})
		}
		s.watchLeases()
	})
}

// down says that a node's daemon has ended, and with it all that it kept in memory.
func (s *store) down(n *Node) {
	if s.leader == n {
		s.leader = nil
		s.term++
	}
	s.review()
}
