package maintenance

import (
	"smd/internal/state"
)

// Errand is something that a lock needs done in Kubernetes. Each can be repeated.
type Errand string

// The errands.
const (
	// AwaitWork waits until no labelled Job or pod needs the node. It comes after smd's own jobs have ended.
	AwaitWork Errand = "await-work"
	// Drain cordons, drains and taints the node. It comes after the swact, and before services stop.
	Drain Errand = "drain"
	// Restore undoes Drain. It is owed from the end of the lock until it is done, whatever else happens.
	Restore Errand = "restore"
)

// outside reports whether Kubernetes has a part in a node's lock.
func (c Cluster) outside(node string) bool {
	spec, known := c.Config.Node(node)
	return c.Config.Kubernetes != nil && known && !spec.Witness
}

func (m *mover) errand() Errand {
	switch {
	case !m.outside(m.node):
	case m.Admin == state.Unlocked && m.Outside.Marked:
		return Restore
	case m.Outside.Done:
	case m.Phase == state.LockWaiting && !m.Force:
		return AwaitWork
	case m.Phase == state.LockDraining && m.evicts(m.node):
		return Drain
	}
	return ""
}

// Errand returns what Kubernetes has to do for a node now, if anything, and the lock that it is for.
func (c Cluster) Errand(node string) (Errand, state.Lock) {
	m := &mover{Cluster: c, node: node, Lock: c.View.Locks.Value(node)}
	if errand := m.errand(); errand != AwaitWork || len(c.Blockers(node, m.Jobs)) == 0 {
		return errand, m.Lock
	}
	return "", m.Lock
}

// ErrandNews stores what an errand of lock id waits for, or with nothing that it is done. Stale news is dropped.
func (c Cluster) ErrandNews(node string, id uint64, errand Errand, waiting string, ch *state.Change) {
	now, l := c.Errand(node)
	if now != errand || errand == "" || l.ID != id || (waiting != "" && waiting == l.Outside.Waiting) {
		return
	}
	switch l.Outside.Waiting = waiting; {
	case waiting != "":
	case errand == Restore:
		l.Outside.Marked = false
		ch.Log("node-restored", node, node+" is no longer cordoned or tainted by smd")
	case errand == Drain:
		l.Outside.Done = true
		ch.Log("node-drained", node, node+" is cordoned, drained and tainted")
	default:
		l.Outside.Done = true
	}
	c.View.Locks.Swap(ch, node, l)
}
