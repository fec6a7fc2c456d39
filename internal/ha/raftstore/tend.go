package raftstore

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"smd/internal/ha"
)

// tend notices what no event announces: silence, and a disk that does not answer. It never waits for either.
func (s *Store) tend() {
	var last ha.Status
	for pause(s.ctx, min(s.patience()/2, 250*time.Millisecond), s.tendNow) {
		n := s.node.Load()
		disk := n.disk.health.state()
		n.adjustTimeouts(disk)
		n.tendDisk(disk)
		n.maybeSnapshot()
		if r := n.reign.Load(); r != nil {
			r.updateRoster()
		}
		if m := s.meshes.Load(); m != nil {
			m.network.Keep(membersOf(n.servers()))
		}
		status := s.Status()
		if !status.Quorum && (last.Quorum || last.NodeID != status.NodeID) {
			s.seekNow.raise()
		}
		if differs(last, status) {
			s.logChange(last, status)
			s.changed.raise()
		}
		last = status
	}
}

// chore runs do in the background, unless the last one is still at it.
func chore(busy *atomic.Bool, do func()) {
	if busy.CompareAndSwap(false, true) {
		go func() {
			defer busy.Store(false)
			do()
		}()
	}
}

// adjustTimeouts follows Steer, and gives an election time for its writes on a slow disk.
func (n *node) adjustTimeouts(disk diskState) {
	config := n.raft.ReloadableConfig()
	if election := max(n.election, min(6*disk.took, 10*time.Second)); config.ElectionTimeout != election {
		config.ElectionTimeout = election
		if err := n.raft.ReloadConfig(config); err != nil {
			n.store.log.Error("cannot change the election timeout", "error", err)
		}
	}
	if n.outdated() && n.raft.State() != raft.Leader && disk.fault == "" {
		chore(&n.restarting, func() { _ = n.store.replace(n, func(*saved) error { return nil }) })
	}
}

// outdated says that Steer has changed the election timeout. The library cannot
// change all that follows from it, so a leader passes on the lead, and Raft restarts.
func (n *node) outdated() bool { return n.election != n.store.electionTimeout() }

func (n *node) tendDisk(disk diskState) {
	if disk.recheck {
		chore(&n.probing, func() { _ = n.disk.probe() })
	}
	r := n.reign.Load()
	if r == nil || !disk.blocked {
		n.silent.Store(false)
	} else if !n.silent.Load() {
		chore(&r.asking, func() {
			if r.othersCanWrite() && n.disk.health.state().blocked {
				n.store.log.Warn("going silent so that another node takes the lead", "reason", disk.fault)
				n.silent.Store(true)
			}
		})
	}
}

// othersCanWrite says whether the other voters could elect a leader. If they
// cannot, this one stays: it can still confirm renewals.
func (r *reign) othersCanWrite() bool {
	n := r.node
	ctx, cancel := context.WithTimeout(r.ctx, n.disk.health.limit/2)
	defer cancel()
	able := n.majorityAgrees(func(id raft.ServerID) bool {
		if id == n.id || n.contacts.get(id).report.BadDisk {
			return false
		}
		_, err := ask[none](ctx, n, id, callProbe, none{})
		return err == nil
	})
	if !able {
		<-ctx.Done() // do not keep the other disks busy
	}
	return able
}

func (n *node) maybeSnapshot() {
	entries, bytes := n.disk.entries.Load(), n.disk.bytes.Load()
	if (entries < cmp.Or(n.store.opts.snapshotEvery, snapshotEntries) && bytes < snapshotBytes) || n.store.machine.halted() {
		return
	}
	chore(&n.snapshotting, func() {
		err := await(n.ctx, func() raft.Future { return n.raft.Snapshot() })
		if err == nil {
			n.disk.entries.Add(-entries)
			n.disk.bytes.Add(-bytes)
		}
		// The library's errors have no types. These say only that it is the wrong moment.
		early := errors.Is(err, raft.ErrNothingNewToSnapshot) || errors.Is(err, raft.ErrLeadershipTransferInProgress) ||
			(err != nil && strings.HasPrefix(err.Error(), "cannot take snapshot now"))
		if !early && n.ctx.Err() == nil {
			n.disk.health.snapshotEnded(err)
		}
		if err != nil {
			pause(n.ctx, time.Second, nil)
		}
	})
}

func (r *reign) updateRoster() {
	n := r.node
	old, members := n.roster.Load(), n.sightings()
	if old.Stamp.Term == r.term && slices.Equal(old.Members, members) {
		return
	}
	n.roster.Store(&roster{Stamp: position{old.Stamp.Index + 1, r.term}, Members: members})
	r.governNow.raise()
	for _, m := range members {
		r.pushTo(m.ID)
	}
}
