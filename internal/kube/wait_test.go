package kube

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"smd/internal/kube/kubename"
)

var web = kubename.Workload{Kind: kubename.Deployment, Name: "web"}

// script serves each request with the next handler, and repeats the last.
func script(t *testing.T, steps ...http.HandlerFunc) *Client {
	t.Parallel()
	var served atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		steps[min(int(served.Add(1)), len(steps))-1](w, r)
	}))
	t.Cleanup(server.Close)
	path := filepath.Join(t.TempDir(), "kubeconfig")
	text := fmt.Sprintf("{current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: %q}}]}", server.URL)
	if err := os.WriteFile(path, []byte("# test\n"+text), 0o600); err != nil {
		t.Fatal(err)
	}
	return New(path)
}

func answer(code int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(code)
		fmt.Fprint(w, body)
	}
}

func hang(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func deployment(available int) string {
	return fmt.Sprintf(`{"metadata":{"uid":"a","generation":2},"spec":{"replicas":2},
		"status":{"observedGeneration":2,"replicas":2,"updatedReplicas":2,"availableReplicas":%d}}`, available)
}

func listed(available int) http.HandlerFunc {
	return answer(200, `{"items":[`+deployment(available)+`]}`)
}

func within(t *testing.T, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	t.Cleanup(cancel)
	return ctx
}

func TestWaitOutlastsThrottlingAndBrokenWatches(t *testing.T) {
	var throttled, resumed atomic.Int64
	c := script(t,
		func(w http.ResponseWriter, _ *http.Request) {
			throttled.Store(time.Now().UnixNano())
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusTooManyRequests)
		},
		func(w http.ResponseWriter, r *http.Request) {
			resumed.Store(time.Now().UnixNano())
			listed(0)(w, r)
		},
		answer(200, `{"type":"ERROR","object":{"kind":"Status","status":"Failure","code":410}}`),
		listed(0), answer(200, `{"type":"MODIFIED","obj`),
		answer(502, "<html>"),
		listed(1), answer(200, `{"type":"MODIFIED","object":`+deployment(2)+`}`),
	)
	var reports []string
	got, err := c.Wait(within(t, time.Minute), web, func(s string) { reports = append(reports, s) })
	if err != nil || !strings.Contains(got, "generation 2 is rolled out") {
		t.Fatalf("got %q, %v", got, err)
	}
	if pause := time.Duration(resumed.Load() - throttled.Load()); pause < time.Second {
		t.Errorf("asked again after %s, despite Retry-After", pause)
	}
	want := "the Kubernetes API answered 429: Too Many Requests|0 of 2 pods are available|" +
		"the Kubernetes API answered 502: Bad Gateway; last known: 0 of 2 pods are available|1 of 2 pods are available"
	if got := strings.Join(reports, "|"); got != want {
		t.Errorf("reported %s", got)
	}
}

func TestWaitSaysWhatWasLackingAtItsDeadline(t *testing.T) {
	c := script(t, listed(1), hang)
	ctx, cancel := context.WithCancel(within(t, time.Minute))
	_, err := c.Wait(ctx, web, func(string) { cancel() })
	if !errors.Is(err, ErrGaveUp) || err.Error() != "deployment/web: gave up: 1 of 2 pods are available" {
		t.Fatal(err)
	}
}

func TestWaitFailsWhenTheWorkloadIsDeleted(t *testing.T) {
	c := script(t, listed(1), answer(200, `{"type":"DELETED","object":`+deployment(2)+`}`), answer(200, `{"items":[]}`))
	if _, err := c.Wait(within(t, time.Minute), web, nil); err == nil || !strings.Contains(err.Error(), "does not exist in namespace default") {
		t.Fatal(err)
	}
}

func TestWaitFailsAtOnceWithoutTheRight(t *testing.T) {
	c := script(t, answer(403, `{"message":"cannot list deployments"}`))
	if _, err := c.Wait(within(t, time.Minute), web, nil); errors.Is(err, ErrGaveUp) || !hasCode(err, 403) {
		t.Fatal(err)
	}
}

func TestASilentServerStallsNothing(t *testing.T) {
	c := script(t, hang)
	for name, op := range map[string]func(context.Context) error{
		"wait":    func(ctx context.Context) error { _, err := c.Wait(ctx, web, nil); return err },
		"rollout": func(ctx context.Context) error { _, err := c.Rollout(ctx, web); return err },
		"jobs":    func(ctx context.Context) error { return c.WaitForJobs(ctx, "a", nil) },
		"drain":   func(ctx context.Context) error { return c.Drain(ctx, "a", false, nil) },
		"unmark":  func(ctx context.Context) error { return c.Unmark(ctx, "a", nil, Cordon) },
	} {
		if err := op(within(t, 50*time.Millisecond)); err == nil || !strings.Contains(err.Error(), "does not answer") {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestAKubeconfigThatAppearsLaterIsUsed(t *testing.T) {
	ready := script(t, listed(2))
	late := New(filepath.Join(t.TempDir(), "late"))
	_, err := late.Wait(within(t, time.Minute), web, func(s string) {
		if !strings.Contains(s, "cannot use the kubeconfig") {
			t.Errorf("reported %q", s)
		}
		if err := os.Rename(ready.kubeconfig, late.kubeconfig); err != nil {
			t.Error(err)
		}
	})
	if err != nil {
		t.Fatal(err)
	}
}
