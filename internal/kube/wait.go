package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"smd/internal/kube/kubename"
)

// watchLength bounds one watch, and so how long a connection that died in silence goes unnoticed.
const watchLength = 20 * time.Second

// Rollout judges a workload as it is now, in one request. One that does not exist has failed.
func (c *Client) Rollout(ctx context.Context, w kubename.Workload) (Verdict, error) {
	found, err := c.find(ctx, &w)
	if err != nil {
		return Verdict{}, err
	}
	if len(found.Items) == 0 {
		return missing(w), nil
	}
	return judge(w.Kind, found.Items[0]), nil
}

func missing(w kubename.Workload) Verdict {
	return Verdict{Outcome: Failed, Reason: "it does not exist in namespace " + w.Namespace}
}

// find lists one name, because only a list gives a version to watch from. It fills in the namespace.
func (c *Client) find(ctx context.Context, w *kubename.Workload) (found listOf[workload], err error) {
	if w.Namespace == "" {
		w.Namespace, err = c.Namespace()
		if err != nil {
			return found, err
		}
	}
	return list[workload](ctx, c, collection(*w), url.Values{"fieldSelector": {"metadata.name=" + w.Name}})
}

// Wait waits until the generation that it first sees is rolled out, and says
// so. It outlasts dropped watches, throttling and a server that is down, so ctx
// must have a deadline; the error then wraps ErrGaveUp and tells what was lacking.
func (c *Client) Wait(ctx context.Context, w kubename.Workload, report Report) (string, error) {
	wait := &rolloutWait{client: c, workload: w, waiter: waiter{report: report}}
	if err := wait.until(ctx, func() (bool, error) { return wait.attempt(ctx) }); err != nil {
		return "", fmt.Errorf("%s: %w", w, err)
	}
	return fmt.Sprintf("%s: %s", w, wait.verdict.Reason), nil
}

type rolloutWait struct {
	waiter
	client   *Client
	workload kubename.Workload
	target   *target
	verdict  Verdict
}

func (r *rolloutWait) attempt(ctx context.Context) (bool, error) {
	found, err := r.client.find(ctx, &r.workload)
	if err != nil {
		return false, err
	}
	if len(found.Items) == 0 {
		return r.settle(missing(r.workload))
	}
	if done, err := r.see(found.Items[0]); done || err != nil {
		return done, err
	}
	return r.watch(ctx, found.Metadata.ResourceVersion)
}

func (r *rolloutWait) see(w workload) (bool, error) {
	if r.target == nil {
		r.target = new(targetOf(w))
	}
	return r.settle(r.target.judge(r.workload.Kind, w))
}

func (r *rolloutWait) settle(v Verdict) (bool, error) {
	r.verdict = v
	switch v.Outcome {
	case Failed:
		return false, finalError{errors.New(v.Reason)}
	case Rolling:
		r.waiting(v.Reason)
	}
	return v.Outcome == Done, nil
}

// watch follows the workload until the watch ends. How it ended does not
// matter: the next attempt starts from a fresh list.
func (r *rolloutWait) watch(ctx context.Context, from string) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, watchLength+time.Second)
	defer cancel()
	body, err := r.client.open(ctx, request{method: http.MethodGet, path: collection(r.workload), query: url.Values{
		"watch": {"true"}, "fieldSelector": {"metadata.name=" + r.workload.Name},
		"resourceVersion": {from}, "timeoutSeconds": {strconv.Itoa(int(watchLength.Seconds()))},
	}})
	if err != nil {
		return false, err
	}
	defer body.Close()
	events := json.NewDecoder(io.LimitReader(body, maxAnswer))
	for {
		var event struct {
			Type   string
			Object workload
		}
		if events.Decode(&event) != nil || (event.Type != "ADDED" && event.Type != "MODIFIED") {
			return false, nil
		}
		if done, err := r.see(event.Object); done || err != nil {
			return done, err
		}
	}
}
