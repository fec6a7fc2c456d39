package kube

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"
)

const (
	// JobLabel, on a Job or a pod, makes a lock of its node wait for it.
	JobLabel = "smd/job"
	// AllNodes is the value of JobLabel that makes a lock of any node wait.
	AllNodes = "all-nodes"

	hostnameLabel = "kubernetes.io/hostname"
)

// Job is a Kubernetes Job or pod that counts as running work.
type Job struct {
	Kind, Name, UID string // Name is NAMESPACE/NAME
}

func (j Job) String() string { return j.Kind + " " + j.Name }

// work is what is known of the work that could need one node.
type work struct {
	node node
	// local has every pod on the node; pods and jobs have what is labelled, anywhere.
	local, pods []pod
	jobs        []batchJob
	// dead has the nodes that are not Ready.
	dead map[string]bool
}

// running lists the labelled work that has a pod on the node. What was on a
// dead node is lost: its pods say Running for as long as no kubelet answers.
func (w work) running() []Job {
	if !w.node.ready() {
		return nil
	}
	var found []Job
	for _, p := range w.local {
		if job, ok := w.jobOf(p); ok && !p.finished() && !slices.Contains(found, job) {
			found = append(found, job)
		}
	}
	return found
}

// jobOf returns the labelled Job that a pod belongs to, or else the pod if it is labelled.
func (w work) jobOf(p pod) (Job, bool) {
	_, owner := p.Metadata.controller()
	for _, j := range w.jobs {
		if j.Metadata.UID == owner {
			return Job{"Job", j.Metadata.fullName(), owner}, true
		}
	}
	_, labelled := p.Metadata.Labels[JobLabel]
	return Job{"pod", p.Metadata.fullName(), p.Metadata.UID}, labelled
}

// needing adds the work that needs the node without having a pod on it now.
func (w work) needing() []Job {
	found := w.running()
	add := func(job Job, m metadata, spec podSpec) {
		pinned := spec.NodeName == w.node.Metadata.Name ||
			spec.NodeSelector[hostnameLabel] != "" && spec.NodeSelector[hostnameLabel] == w.node.Metadata.Labels[hostnameLabel]
		needs := m.Labels[JobLabel] == AllNodes || pinned
		if needs && w.node.ready() && !w.dead[spec.NodeName] && !slices.Contains(found, job) {
			found = append(found, job)
		}
	}
	for _, j := range w.jobs {
		if j.running() {
			add(Job{"Job", j.Metadata.fullName(), j.Metadata.UID}, j.Metadata, j.Spec.Template.Spec)
		}
	}
	for _, p := range w.pods {
		if job, _ := w.jobOf(p); !p.finished() {
			add(job, p.Metadata, p.Spec)
		}
	}
	return found
}

var labelled = url.Values{"labelSelector": {JobLabel}}

// localWork reads only what the method running needs.
func (c *Client) localWork(ctx context.Context, name string) (w work, err error) {
	w.node, err = c.node(ctx, name)
	if err != nil {
		return w, err
	}
	// Pods come first: a pod's Job is older than the pod, so the second list has it.
	local, err := list[pod](ctx, c, "/api/v1/pods", url.Values{"fieldSelector": {"spec.nodeName=" + name}})
	if err != nil {
		return w, err
	}
	jobs, err := list[batchJob](ctx, c, "/apis/batch/v1/jobs", labelled)
	w.local = local.Items
	w.jobs = jobs.Items
	return w, err
}

// Jobs lists the labelled Jobs and pods that need a node, in one attempt.
func (c *Client) Jobs(ctx context.Context, name string) ([]Job, error) {
	w, err := c.localWork(ctx, name)
	if err != nil {
		return nil, err
	}
	pods, err := list[pod](ctx, c, "/api/v1/pods", labelled)
	if err != nil {
		return nil, err
	}
	w.pods = pods.Items
	w.dead = map[string]bool{}
	for _, p := range w.pods {
		host := p.Spec.NodeName
		if _, known := w.dead[host]; known || host == "" || p.Metadata.Labels[JobLabel] != AllNodes {
			continue
		}
		n, err := c.node(ctx, host)
		if err != nil && !isFinal(err) {
			return nil, err
		}
		w.dead[host] = !n.ready()
	}
	return w.needing(), nil
}

// WaitForJobs waits for the work that needs a node now. Work that begins later
// cannot starve it; Drain waits for any of that which reached the node.
func (c *Client) WaitForJobs(ctx context.Context, name string, report Report) error {
	var awaited []Job
	w := waiter{report: report}
	return w.until(ctx, func() (bool, error) {
		jobs, err := c.Jobs(ctx, name)
		if err != nil {
			return false, err
		}
		if awaited != nil {
			jobs = slices.DeleteFunc(jobs, func(j Job) bool { return !slices.Contains(awaited, j) })
		}
		awaited = jobs
		if len(jobs) > 0 {
			w.waiting(stillRunning(jobs))
		}
		return len(jobs) == 0, nil
	})
}

func stillRunning(jobs []Job) string {
	var names []string
	for _, j := range jobs {
		names = append(names, j.String()+" is running")
	}
	return firstFew(names)
}

func firstFew(reasons []string) string {
	const few = 3
	if len(reasons) > few {
		return fmt.Sprintf("%s; and %d more", strings.Join(reasons[:few], "; "), len(reasons)-few)
	}
	return strings.Join(reasons, "; ")
}
