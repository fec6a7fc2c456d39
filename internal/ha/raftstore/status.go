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
		ClusterID:     n.disk.identity().ClusterID,
		Quorum:        inTouch,
		LeaderChanges: view.count,
		Silence:       time.Since(view.heard),
		Members:       n.memberStatuses(inTouch),
	}
	switch {
	case s.ctx.Err() != nil:
		status.Quorum = false
		status.Reason = errClosed.Error()
	case s.machine.halted():
		status.Quorum = false
		status.Reason = kv.ErrTooNew.Error()
	case inTouch:
		status.Leader = nameOf(view.id)
	default:
		status.Reason = *s.reason.Load()
	}
	if disk := n.disk.health.state(); disk.fault != "" {
		status.Disk = "data directory " + s.opts.Dir + ": " + disk.fault
		status.DiskFull = disk.full
		status.DirLost = disk.lost
	}
	return status
}

// Changed implements ha.Store.
func (s *Store) Changed() <-chan struct{} { return s.changed }

// memberStatuses takes who votes from this node's own log, and the rest from the leader.
func (n *node) memberStatuses(inTouch bool) []ha.MemberStatus {
	seen := n.roster.Load().Members
	if n.leadership.Load() != nil {
		seen = n.memberHealths()
	}
	var members []ha.MemberStatus
	for _, o := range n.servers() {
		m := ha.MemberStatus{Name: nameOf(o.ID), Voter: o.Suffrage == raft.Voter}
		if addresses := addressesOf(o); len(addresses) > 0 {
			m.Address = addresses[0]
		}
		if i := slices.IndexFunc(seen, func(s memberHealth) bool { return s.ID == o.ID }); i >= 0 {
			m.Reachable = seen[i].Reachable
			m.Lag = seen[i].Lag
		}
		if o.ID == n.id && !inTouch {
			m.Reachable = true
			m.Voter = m.Voter && !n.disk.voteInDoubt()
		}
		members = append(members, m)
	}
	slices.SortStableFunc(members, func(a, b ha.MemberStatus) int { return cmp.Compare(a.Name, b.Name) })
	return members
}

func (n *node) memberHealths() []memberHealth {
	committed := n.raft.CommitIndex()
	var list []memberHealth
	for _, o := range n.serverStates() {
		s := memberHealth{ID: o.ID, Reachable: o.reachable}
		if o.ID != n.id {
			s.Lag = committed - min(n.contacts.get(o.ID).stored, committed)
		}
		list = append(list, s)
	}
	return list
}

func differs(a, b ha.Status) bool {
	return a.NodeID != b.NodeID || a.ClusterID != b.ClusterID || a.Quorum != b.Quorum || a.Reason != b.Reason || a.Leader != b.Leader ||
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
	case !now.Quorum && was.Quorum:
		s.log.Warn("the store has lost its quorum", "reason", now.Reason)
	case !now.Quorum && now.Reason != was.Reason && now.Reason != noLeaderYet:
		s.log.Info("the store has no quorum", "reason", now.Reason)
	}
	switch now.Disk {
	case was.Disk:
	case "":
		s.log.Info("the data directory works again")
	default:
		s.log.Error("the data directory has a fault", "fault", now.Disk)
	}
}
