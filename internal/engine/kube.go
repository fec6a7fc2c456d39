package engine

import (
	"fmt"
	"log/slog"
	"time"

	"smd/internal/maintenance"
	"smd/internal/state"
	"smd/internal/sys/clock"
)

const (
	// taintTimeout bounds one attempt on an API server, which may itself have been on the fenced node.
	taintTimeout = 10 * time.Second
	taintRetry   = time.Second
)

// LockTask is Kubernetes's part in the lock of a node.
type LockTask struct {
	What  maintenance.KubeTask
	Node  string
	Force bool
}

// TaintTask puts Kubernetes's out-of-service taint on a node that is off, or takes it away from one that is not.
type TaintTask struct {
	Node string
	Off  bool
}

// taint is the coordinating controller's last attempt to set one node's taint.
type taint struct {
	TaintTask
	// name is that of the background task, for as long as it runs.
	name    string
	done    bool
	retryAt clock.Instant
}

// doesKubeTasks reports whether this node does the cluster's work in Kubernetes. It is never
// a witness, since the rights to drain a node must not lie in a less trusted place.
func (e *Engine) doesKubeTasks() bool { return e.coordinatingController() }

// runLockTasks does in Kubernetes what locks need. The coordinating controller does so, since the locked node may be dead.
func (e *Engine) runLockTasks() {
	if e.configs.whole.Kubernetes == nil || !e.doesKubeTasks() {
		return
	}
	m := e.maintenance()
	for node := range e.view.Locks.All() {
		what, l := m.KubeTask(node)
		if what == "" {
			continue
		}
		// PhaseBegan tells the phase from an earlier one of the same lock.
		name := fmt.Sprintf("lock/%s/%d/%d/%s/%t", node, l.ID, l.PhaseBegan, what, l.Force)
		if news := e.inBackground(name, BackgroundTask{Lock: &LockTask{what, node, l.Force}}); news.Ended || news.Reason != "" {
			e.try("lock/"+node, func(c *state.Change) { m.RecordKubeTask(node, l.ID, what, news.Reason, c) })
		}
	}
}

// taintFencedNodes keeps the out-of-service taint on exactly the nodes that are known to be off.
func (e *Engine) taintFencedNodes() {
	if k := e.configs.whole.Kubernetes; k == nil || !k.OutOfServiceTaint || !e.doesKubeTasks() {
		clear(e.taints)
		return
	}
	for _, n := range e.configs.whole.Nodes {
		if e.view.Fences.Rev(n.Name) == 0 {
			continue
		}
		if e.taints[n.Name] == nil {
			e.taints[n.Name] = &taint{}
		}
		e.setTaint(e.taints[n.Name], TaintTask{Node: n.Name, Off: e.view.StillOff(n.Name)})
	}
}

// setTaint lets an attempt end before it starts the opposite one, so that the two cannot overtake each other.
func (e *Engine) setTaint(t *taint, want TaintTask) {
	if t.name == "" {
		if (t.done && t.TaintTask == want) || e.waitsUntil(t.retryAt) {
			return
		}
		*t = taint{TaintTask: want, name: fmt.Sprint("taint/", e.serial())}
	}
	task := t.TaintTask
	news := e.inBackground(t.name, BackgroundTask{Timeout: taintTimeout, Taint: &task})
	if !news.Ended {
		return
	}
	t.name = ""
	t.done = !news.Failed
	e.stale = true
	if news.Failed {
		t.retryAt = e.now.Add(taintRetry)
		e.logf(slog.LevelWarn, t.Node, "cannot set the out-of-service taint: %s", news.Reason)
	}
}
