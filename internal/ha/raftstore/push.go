package raftstore

import (
	"context"

	"smd/internal/sys/wakeup"

	"github.com/hashicorp/raft"
)

// pushTo wakes, or starts, the goroutine that tells a follower what is committed.
// Raft alone would tell it only by polling, and only after the follower's own write.
func (lead *leadership) pushTo(id raft.ServerID) {
	if id == lead.node.id {
		return
	}
	fresh := wakeup.New()
	stored, running := lead.pushers.LoadOrStore(id, fresh)
	stored.(wakeup.Signal).Raise() // only signals are stored
	if !running {
		go lead.keepPushing(id, fresh)
	}
}

// keepPushing needs no timer: a heartbeat's answer shows a follower that is behind.
func (lead *leadership) keepPushing(id raft.ServerID, wake wakeup.Signal) {
	n := lead.node
	defer lead.pushers.Delete(id)
	known := n.contacts.get(id).report
	for hasServer(n.servers(), id) {
		select {
		case <-wake:
		case <-lead.ctx.Done():
			return
		}
		message, last := lead.nextPush(known)
		ctx, cancel := context.WithTimeout(lead.ctx, forwardedTimeout)
		answer, err := ask[report](ctx, n, id, callPush, message)
		cancel()
		if err != nil {
			continue
		}
		if answer.Applied != known.Applied && answer.Applied < last {
			wake.Raise()
		}
		known = answer
	}
}

// nextPush also returns the index of the last command that there is to push.
func (lead *leadership) nextPush(known report) (push, uint64) {
	n := lead.node
	p := push{After: known.Applied}
	if roster := n.roster.Load(); roster.Stamp != known.Roster && roster.Stamp.Term == lead.term {
		p.Roster = roster
	}
	// Past Raft's commit index, a deposed leader's log may differ from what it has applied.
	last := min(n.store.machine.position().Index, n.raft.CommitIndex())
	for index, size := p.After+1, 0; index <= last && size < maxBatchBytes; index++ {
		var entry raft.Log
		if n.disk.GetLog(index, &entry) != nil {
			break // Raft will send a snapshot
		}
		if entry.Type == raft.LogCommand {
			p.Commands = append(p.Commands, pushed{Index: index, Term: entry.Term, Data: entry.Data})
			size += len(entry.Data)
		}
	}
	return p, last
}
