package raftstore

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/raft"

	"smd/internal/ha"
	"smd/internal/ha/kv"
)

// Status implements ha.Store.
func (s *Store) Status() ha.Status {
	n := s.node.Load()
	view, inTouch := n.currentLeader()
	status := ha.Status{
		NodeID:        strings.TrimPrefix(string(n.id), s.opts.Self+"/"),
		Quorum:        inTouch,
		LeaderChanges: view.count,
		Silence:       time.Since(view.heard),
		Members:       slices.Clone(n.roster.Load().Members),
	}
	switch {
	case s.ctx.Err() != nil:
		status.Quorum, status.Reason = false, errClosed.Error()
	case s.machine.halted():
		status.Quorum, status.Reason = false, kv.ErrTooNew.Error()
	case inTouch:
		status.Leader = nameOf(view.id)
	default:
		status.Reason = *s.reason.Load()
	}
	if leading := n.reign.Load() != nil; leading || len(status.Members) == 0 {
		status.Members = n.memberStatuses(leading)
	}
	if fault := n.disk.health.state().fault; fault != "" {
		status.Disk = "data directory " + s.opts.Dir + ": " + fault
	}
	return status
}

// Changed implements ha.Store.
func (s *Store) Changed() <-chan struct{} { return s.changed }

// memberStatuses has lags only on the leader.
func (n *node) memberStatuses(leading bool) []ha.MemberStatus {
	committed := n.raft.CommitIndex()
	var members []ha.MemberStatus
	for _, o := range n.standings() {
		m := ha.MemberStatus{Name: nameOf(o.ID), Voter: o.Suffrage == raft.Voter, Reachable: o.reachable}
		if addresses := addressesOf(o.Server); len(addresses) > 0 {
			m.Address = addresses[0]
		}
		if leading && o.ID != n.id {
			m.Lag = committed - min(n.contacts.get(o.ID).stored, committed)
		}
		members = append(members, m)
	}
	slices.SortStableFunc(members, func(a, b ha.MemberStatus) int { return cmp.Compare(a.Name, b.Name) })
	return members
}

func differs(a, b ha.Status) bool {
	return a.NodeID != b.NodeID || a.Quorum != b.Quorum || a.Reason != b.Reason || a.Leader != b.Leader ||
		a.LeaderChanges != b.LeaderChanges || a.Disk != b.Disk ||
		!slices.EqualFunc(a.Members, b.Members, func(x, y ha.MemberStatus) bool {
			x.Lag = y.Lag
			return x == y
		})
}

func (s *Store) logChange(was, now ha.Status) {
	switch {
	case now.Quorum && now.Leader != was.Leader:
		s.log.Info("the store has a leader", "leader", now.Leader)
	case !now.Quorum && (was.Quorum || now.Reason != noLeaderYet) && now.Reason != was.Reason:
		s.log.Warn("the store has no quorum", "reason", now.Reason)
	}
	switch {
	case now.Disk == was.Disk:
	case now.Disk == "":
		s.log.Info("the data directory works again")
	default:
		s.log.Error("the data directory has a fault", "fault", now.Disk)
	}
}
