package kube

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
)

// Drain evicts the pods of a cordoned node and waits until they are gone. It
// first waits for labelled jobs there, unless forced. It tries until ctx ends;
// the error then wraps ErrGaveUp and names the pods in the way.
//
// It evicts only the pods that were there when it began to. One that tolerates
// the cordon comes back as a new pod, and would be evicted without end.
//
// The pods of a node that is not Ready are asked to go and not waited for,
// since no kubelet is there to confirm their end.
func (c *Client) Drain(ctx context.Context, name string, force bool, report Report) error {
	w := waiter{report: report}
	var leaving map[string]bool // by UID
	return w.until(ctx, func() (bool, error) {
		seen, err := c.localWork(ctx, name)
		if err != nil {
			return false, err
		}
		if jobs := seen.running(); len(jobs) > 0 && !force {
			w.waiting(stillRunning(jobs))
			return false, nil
		}
		if leaving == nil {
			leaving = map[string]bool{}
			for _, p := range seen.local {
				leaving[p.Metadata.UID] = true
			}
		}
		left, err := c.evictAll(ctx, slices.DeleteFunc(seen.local, func(p pod) bool { return !leaving[p.Metadata.UID] }))
		if err != nil || len(left) == 0 || !seen.node.ready() {
			return true, err
		}
		w.waiting(firstFew(left))
		return false, nil
	})
}

// stays reports whether a drain leaves a pod alone, as one that would only come back or is over.
func (p pod) stays() bool {
	kind, _ := p.Metadata.controller()
	_, mirror := p.Metadata.Annotations["kubernetes.io/config.mirror"]
	return kind == "DaemonSet" || mirror || p.finished()
}

// evictAll says why each pod is still there, those that were refused first.
func (c *Client) evictAll(ctx context.Context, pods []pod) ([]string, error) {
	var refused, stopping []string
	for _, p := range pods {
		if p.stays() {
			continue
		}
		var err error
		if p.Metadata.DeletionTimestamp == nil {
			err = c.evict(ctx, p)
		}
		why, isRefusal := refusal(err)
		switch {
		case err == nil:
			stopping = append(stopping, fmt.Sprintf("pod %s is stopping", p.Metadata.fullName()))
		case hasCode(err, http.StatusNotFound):
		case isRefusal:
			refused = append(refused, fmt.Sprintf("pod %s cannot be evicted: %s", p.Metadata.fullName(), why))
		default:
			return nil, err
		}
	}
	return append(refused, stopping...), nil
}

// refusal tells an answer about one pod from trouble with the server or with our rights.
func refusal(err error) (string, bool) {
	status, ok := errors.AsType[*statusError](err)
	if !ok {
		return "", false
	}
	for _, cause := range status.Details.Causes {
		if cause.Reason == "DisruptionBudget" || cause.Reason == "NamespaceTerminating" {
			return oneLine(cause.Message), true
		}
	}
	// A pod under two budgets gets 500, and one that was replaced meanwhile 409.
	return status.Message, status.Code == http.StatusInternalServerError || status.Code == http.StatusConflict
}

type eviction struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Metadata   struct {
		Name string `json:"name"`
	} `json:"metadata"`
	DeleteOptions struct {
		Preconditions struct {
			UID string `json:"uid"`
		} `json:"preconditions"`
	} `json:"deleteOptions"`
}

func (c *Client) evict(ctx context.Context, p pod) error {
	e := eviction{APIVersion: "policy/v1", Kind: "Eviction"}
	// The UID spares a StatefulSet's next pod of the same name, on another node.
	e.Metadata.Name = p.Metadata.Name
	e.DeleteOptions.Preconditions.UID = p.Metadata.UID
	path := "/api/v1/namespaces/" + p.Metadata.Namespace + "/pods/" + p.Metadata.Name + "/eviction"
	_, err := call[struct{}](ctx, c, request{method: http.MethodPost, path: path, body: e})
	return err
}

// Evacuate cordons a node, drains it, and only then taints it: the taint heeds no disruption budget.
func (c *Client) Evacuate(ctx context.Context, name string, force bool, report Report) error {
	if err := c.Mark(ctx, name, report, Cordon); err != nil {
		return err
	}
	if err := c.Drain(ctx, name, force, report); err != nil {
		return err
	}
	return c.Mark(ctx, name, report, Disabled)
}

// Restore undoes Evacuate, however far that came. It writes the Node even if
// that has no mark, so that a patch which is still on its way meets a conflict.
func (c *Client) Restore(ctx context.Context, name string, report Report) error {
	if err := c.Mark(ctx, name, report, restoring); err != nil && !errors.Is(err, ErrNoNode) {
		return err
	}
	return c.Unmark(ctx, name, report, Cordon, Disabled, restoring)
}
