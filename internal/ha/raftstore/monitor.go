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
	"smd/internal/sys/clock"
)

// monitor polls for what no event announces: a silent leader, and a disk that does not answer.
// It must never block on either, so slow work runs in the background.
func (s *Store) monitor() {
	var last ha.Status
	for clock.SleepOrWake(s.ctx, min(s.peerTimeout()/2, 250*time.Millisecond), s.monitorNow) {
		n := s.node.Load()
		disk := n.disk.health.state()
		n.adjustTimeouts(disk)
		n.checkDisk(disk)
		n.maybeSnapshot()
		n.lookAtDirectory()
		if lead := n.leadership.Load(); lead != nil {
			lead.updateRoster()
		}
		if m := s.meshes.Load(); m != nil {
			m.network.Keep(membersOf(n.servers()))
		}
		status := s.Status()
		if !status.Quorum && (last.Quorum || last.NodeID != status.NodeID) {
			s.discoverNow.Raise()
		}
		if differs(last, status) {
			s.logChange(last, status)
			s.changed.Raise()
		}
		last = status
	}
}

// inBackground starts do in a goroutine, unless the last one that used this flag is still running.
func inBackground(busy *atomic.Bool, do func()) {
	if busy.CompareAndSwap(false, true) {
		go func() {
			defer busy.Store(false)
			do()
		}()
	}
}

// adjustTimeouts lengthens the election timeout on a slow disk or a long link, since an election must store its votes and carry them.
// It also restarts a follower's Raft once Steer has changed the timeout.
func (n *node) adjustTimeouts(disk diskState) {
	needed := min(6*disk.took+4*n.store.roundTrip().Round(n.election/4), 10*time.Second)
	if election := max(patience(n.election), needed); n.raft.ReloadableConfig().ElectionTimeout != election {
		n.setTimeouts(patience(n.election), election)
	}
	if n.timeoutChanged() && n.raft.State() != raft.Leader && disk.fault == "" {
		inBackground(&n.restarting, func() { _ = n.store.replace(n, func(*saved) error { return nil }) })
	}
}

// timeoutChanged says that Steer has changed the election timeout. The library cannot
// change all that follows from it, so a leader passes on the lead, and Raft restarts.
func (n *node) timeoutChanged() bool { return n.election != n.store.electionTimeout() }

// checkDisk makes a leader whose disk is stuck stop its heartbeats, so that the others elect a new one.
func (n *node) checkDisk(disk diskState) {
	if disk.recheck {
		inBackground(&n.probing, func() { _ = n.disk.probe() })
	}
	lead := n.leadership.Load()
	if lead == nil || !disk.blocked {
		n.silent.Store(false)
	} else if !n.silent.Load() {
		inBackground(&lead.probingOthers, func() {
			if lead.othersCanWrite() && n.disk.health.state().blocked {
				n.store.log.Warn("going silent so that another node takes the lead", "reason", disk.fault)
				n.silent.Store(true)
			}
		})
	}
}

// othersCanWrite says whether the other voters could elect a leader. If they
// cannot, this one stays: it can still confirm renewals.
func (lead *leadership) othersCanWrite() bool {
	n := lead.node
	ctx, cancel := context.WithTimeout(lead.ctx, n.disk.health.limit/2)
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
	entries := n.disk.entries.Load()
	bytes := n.disk.bytes.Load()
	if (entries < cmp.Or(n.store.opts.snapshotEvery, snapshotEntries) && bytes < snapshotBytes) || n.store.machine.halted() {
		return
	}
	inBackground(&n.snapshotting, func() {
		err := n.takeSnapshot()
		if err == nil {
			n.disk.entries.Add(-entries)
			n.disk.bytes.Add(-bytes)
		}
		// These errors say only that it is the wrong moment. The library has no sentinel for the last one,
		// which it returns while a change of membership has yet to be applied.
		early := errors.Is(err, raft.ErrNothingNewToSnapshot) || errors.Is(err, raft.ErrLeadershipTransferInProgress) ||
			(err != nil && strings.HasPrefix(err.Error(), "cannot take snapshot now"))
		if !early && n.ctx.Err() == nil {
			n.disk.health.snapshotEnded(err)
		}
		if err != nil {
			clock.Sleep(n.ctx, time.Second)
		}
	})
}

func (n *node) takeSnapshot() error {
	if err := n.disk.file.inPlace(); err != nil {
		return err // the library would make the directory anew
	}
	return await(n.ctx, func() raft.Future { return n.raft.Snapshot() })
}

// lookInterval spaces the looks at a directory that nothing is written to.
const lookInterval = time.Second

// lookAtDirectory finds a lost directory in an idle cluster, and mends a snapshot that Raft could not read.
func (n *node) lookAtDirectory() {
	inBackground(&n.looking, func() {
		if n.disk.lookLost() {
			_ = n.disk.probe() // its failure shows in the disk's health
		}
		if n.snapshots.doubted.Swap(false) {
			n.disk.health.snapshotEnded(n.mendSnapshot())
		}
		clock.Sleep(n.ctx, lookInterval)
	})
}

func (lead *leadership) updateRoster() {
	n := lead.node
	old := n.roster.Load()
	members := n.memberHealths()
	if old.Stamp.Term == lead.term && slices.Equal(old.Members, members) {
		return
	}
	n.roster.Store(&roster{Stamp: position{old.Stamp.Index + 1, lead.term}, Members: members})
	lead.reconcileNow.Raise()
	for _, m := range members {
		lead.pushTo(m.ID)
	}
}
