package maintenance

import (
	"smd/internal/state"
)

// KubeTask is something that a lock needs done in Kubernetes. Each can be repeated.
type KubeTask string

// The tasks.
const (
	// AwaitWork waits until no labelled Job or pod needs the node. It comes after smd's own jobs have ended.
	AwaitWork KubeTask = "await-work"
	// Drain cordons, drains and taints the node. It comes after the swact, and before services stop.
	Drain KubeTask = "drain"
	// Restore undoes Drain. It is due once the node is unlocked, and stays due until it has succeeded.
	Restore KubeTask = "restore"
)

// inKubernetes reports whether Kubernetes has a part in a node's lock.
func (c Cluster) inKubernetes(node string) bool {
	spec, known := c.Config.Node(node)
	return c.Config.Kubernetes != nil && known && !spec.Witness
}

func (m *lockMachine) kubeTask() KubeTask {
	switch {
	case !m.inKubernetes(m.node):
	case m.Admin == state.Unlocked && m.Kube.Marked:
		return Restore
	case m.Kube.Done:
	case m.Phase == state.LockWaiting && !m.Force:
		return AwaitWork
	case m.Phase == state.LockDraining && m.evicts(m.node):
		return Drain
	}
	return ""
}

// KubeTask returns what Kubernetes has to do for a node now, if anything, and the lock that it is for.
func (c Cluster) KubeTask(node string) (KubeTask, state.Lock) {
	m := &lockMachine{Cluster: c, node: node, Lock: c.View.Locks.Value(node)}
	if task := m.kubeTask(); task != AwaitWork || len(c.Blockers(node, m.Jobs)) == 0 {
		return task, m.Lock
	}
	return "", m.Lock
}

// RecordKubeTask stores what a task of the lock with this id waits for. An empty waiting means
// that the task is done. A report about an earlier task or lock is dropped.
func (c Cluster) RecordKubeTask(node string, id uint64, task KubeTask, waiting string, ch *state.Change) {
	current, l := c.KubeTask(node)
	if current != task || task == "" || l.ID != id || (waiting != "" && waiting == l.Kube.Waiting) {
		return
	}
	l.Kube.Waiting = waiting
	switch {
	case waiting != "":
	case task == Restore:
		l.Kube.Marked = false
		ch.Log(state.EventNodeRestored, node, node+" is no longer cordoned or tainted by smd")
	case task == Drain:
		l.Kube.Done = true
		ch.Log(state.EventNodeDrained, node, node+" is cordoned, drained and tainted")
	default:
		l.Kube.Done = true
	}
	c.View.Locks.Swap(ch, node, l)
}
