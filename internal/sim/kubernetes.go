package sim

import (
	"time"

	"smd/internal/engine"
	"smd/internal/maintenance"
)

// kubeDelay is how long Kubernetes or etcd takes over a request.
const kubeDelay = 200 * time.Millisecond

// kubernetes is what the world's API server says of the nodes.
type kubernetes struct {
	drained, outOfService map[string]bool
}

// startBackground plays a background task. A script holds one up with a fact:
// "pods-on-NODE" a lock's wait and drain, "rollout" a rollout, and "api-server" all of Kubernetes.
func (d *daemon) startBackground(task engine.BackgroundTask) {
	w, ticket := d.node.w, take(&task.Ticket)
	var attempt func() (waitsFor string)
	switch {
	case task.Lock != nil:
		lock := *take(&task.Lock)
		w.judge.kubeTask(d)
		attempt = d.withAPIServer(func() string { return w.doLockTask(lock) })
	case task.Taint != nil:
		taint := *take(&task.Taint)
		w.judge.kubeTask(d)
		attempt = d.withAPIServer(func() string {
			w.mark(w.kubernetes.outOfService, taint.Node, taint.Off, "out of service")
			return ""
		})
	case take(&task.Rollout) != nil:
		attempt = d.withAPIServer(func() string { return w.facts["rollout"] })
	case take(&task.Snapshot) != nil:
		attempt = func() string { return "" }
	}
	d.background[ticket] = true
	if timeout := take(&task.Timeout); timeout != 0 {
		w.after(timeout, func() {
			d.report(ticket, engine.BackgroundStatus{Reason: "it timed out", Ended: true, Failed: true, TimedOut: true})
		})
	}
	allHandled(w, task)
	d.keepTrying(ticket, attempt)
}

// kubeTask checks that a witness needs no kubeconfig for a lock or a taint.
func (j *judge) kubeTask(d *daemon) {
	if n, _ := d.config.Node(d.node.Name); n.Witness {
		j.fail("%s asks Kubernetes, though it is a witness", n.Name)
	}
}

func (d *daemon) withAPIServer(attempt func() string) func() string {
	return func() string {
		if d.config.Kubernetes == nil {
			d.node.w.judge.fail("%s asks Kubernetes, though its config has none", d.node.Name)
		}
		if trouble := d.node.w.facts["api-server"]; trouble != "" {
			return "the API server " + trouble
		}
		return attempt()
	}
}

func (d *daemon) keepTrying(ticket uint64, attempt func() string) {
	w := d.node.w
	w.after(w.about(kubeDelay), func() {
		if d.node.daemon != d || !d.background[ticket] {
			return
		}
		if !d.frozen {
			waitsFor := attempt()
			d.report(ticket, engine.BackgroundStatus{Reason: waitsFor, Ended: waitsFor == ""})
		}
		d.keepTrying(ticket, attempt)
	})
}

func (d *daemon) report(ticket uint64, news engine.BackgroundStatus) {
	if d.background[ticket] {
		d.background[ticket] = !news.Ended
		d.engine.BackgroundReported(ticket, news)
		d.poke()
	}
}

func (w *World) doLockTask(task engine.LockTask) (waitsFor string) {
	pods := w.facts["pods-on-"+task.Node]
	switch task.What {
	case maintenance.AwaitWork:
		return pods
	case maintenance.Drain:
		w.mark(w.kubernetes.drained, task.Node, true, "cordoned")
		if !task.Force {
			return pods
		}
	case maintenance.Restore:
		w.mark(w.kubernetes.drained, task.Node, false, "cordoned")
	default:
		w.judge.fail("the simulation does not handle the lock task %q", task.What)
	}
	return ""
}

func (w *World) mark(marks map[string]bool, node string, set bool, what string) {
	switch {
	case marks[node] == set:
	case set:
		w.note("kubernetes", "%s is %s", node, what)
	default:
		w.note("kubernetes", "%s is no longer %s", node, what)
	}
	marks[node] = set
}
