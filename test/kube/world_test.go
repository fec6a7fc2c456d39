//go:build chaos

package kube_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"smd/internal/kube"
	"smd/internal/kube/kubename"
	"smd/test/rig"
)

// object has the fields that the tests read, of any kind.
type object struct {
	Metadata struct {
		Name, DeletionTimestamp string
		Generation              int
		Annotations             map[string]string
	}
	Spec struct {
		NodeName, SchedulerName string
		Containers              []struct{ Image string }
		Unschedulable           bool
		Taints                  []struct{ Key, Value, Effect string }
		// Affinity is how a DaemonSet names its pod's node.
		Affinity json.RawMessage
	}
	Status struct {
		Phase                                  string
		ObservedGeneration, DisruptionsAllowed int
		Conditions                             []struct{ Reason string }
	}
}

// world is one test's namespace and nodes, with a scheduler and kubelets.
type world struct {
	*plane
	t     *testing.T
	ns    string
	nodes []string
	smd   *kube.Client
	// dead has the nodes whose kubelet does nothing.
	dead sync.Map
}

var worlds atomic.Int32

// newWorld makes the nodes NAMESPACE-controller-0 and -1. A pod runs at once, unless its image is "broken".
func newWorld(t *testing.T) *world {
	t.Parallel()
	w := &world{plane: controlPlane(t), t: t, ns: fmt.Sprint("test", worlds.Add(1))}
	w.smd = kube.New(w.kubeconfig)
	w.create("/api/v1/namespaces", "metadata: {name: $NS}")
	for i := range 2 {
		name := fmt.Sprintf("%s-controller-%d", w.ns, i)
		w.nodes = append(w.nodes, name)
		w.create("/api/v1/nodes", `{metadata: {name: `+name+`, labels: {test: $NS}}, status: {conditions: [{type: Ready, status: "True"}]}}`)
	}
	for _, name := range w.nodes {
		w.eventually("the node takes pods", func() bool { return w.marks(name) == "" })
	}
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		for t.Context().Err() == nil {
			for _, p := range w.pods() {
				w.advancePod(p)
			}
			time.Sleep(100 * time.Millisecond)
		}
	})
	return w
}

const (
	pods        = "/api/v1/namespaces/$NS/pods"
	apps        = "/apis/apps/v1/namespaces/$NS/"
	deployments = apps + "deployments"
)

func (w *world) try(method, path, body string, into any) error {
	fill := strings.NewReplacer("$NS", w.ns).Replace
	return w.send(method, fill(path), fill(body), into)
}

func (w *world) create(path, body string) {
	w.t.Helper()
	rig.Must(w.t, w.try(http.MethodPost, path, body, nil))
}

func (w *world) patch(path, body string) {
	w.t.Helper()
	rig.Must(w.t, w.try(http.MethodPatch, path, body, nil))
}

func (w *world) get(path string) (o object) {
	if err := w.try(http.MethodGet, path, "", &o); err != nil {
		w.t.Error(err)
	}
	return o
}

func (w *world) list(path string) []object {
	var list struct{ Items []object }
	if err := w.try(http.MethodGet, path, "", &list); err != nil {
		w.t.Error(err)
	}
	return list.Items
}

func (w *world) pods() []object { return w.list(pods) }

// podsOn names a node's pods, without the random ending of each name.
func (w *world) podsOn(node string) string {
	var names []string
	for _, p := range w.pods() {
		if name, _, _ := strings.Cut(p.Metadata.Name, "-"); p.Spec.NodeName == node {
			names = append(names, name)
		}
	}
	return strings.Join(names, " ")
}

// marks lists a node's cordon, and its taints other than those that Kubernetes derives.
func (w *world) marks(node string) string {
	var marks []string
	n := w.get("/api/v1/nodes/" + node)
	if n.Spec.Unschedulable {
		marks = append(marks, "cordon")
	}
	_, dead := w.dead.Load(node)
	for _, t := range n.Spec.Taints {
		if derived := strings.HasSuffix(t.Key, "/unschedulable") || dead && strings.HasSuffix(t.Key, "/unreachable"); !derived {
			marks = append(marks, t.Key+"="+t.Value+":"+t.Effect)
		}
	}
	return strings.Join(marks, " ")
}

func (w *world) wantMarks(node, want string) {
	w.t.Helper()
	if got := w.marks(node); got != want {
		w.t.Fatalf("%s has %q, want %q", node, got, want)
	}
}

func (w *world) eventually(what string, condition func() bool) {
	w.t.Helper()
	if !rig.Poll(2*rig.Patience, condition) {
		w.t.Fatalf("waited in vain until %s", what)
	}
}

func (w *world) ctx() context.Context {
	ctx, cancel := context.WithTimeout(w.t.Context(), 2*rig.Patience)
	w.t.Cleanup(cancel)
	return ctx
}

// until returns a context that ends when an operation reports a text, and the Report to give it.
func (w *world) until(text string) (context.Context, kube.Report) {
	ctx, cancel := context.WithCancel(w.ctx())
	return ctx, func(said string) {
		if strings.Contains(said, text) {
			cancel()
		}
	}
}

func (w *world) wantError(err error, text string) {
	w.t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		w.t.Fatalf("got the error %v, want one with %q", err, text)
	}
}

// workload returns a Deployment, DaemonSet or StatefulSet, with more keys for its spec.
func workload(name, image, more string) string {
	return fmt.Sprintf(`{metadata: {name: %s}, spec: {selector: {matchLabels: {app: %[1]s}}, template: {metadata: {labels: {app: %[1]s}},
  spec: {nodeSelector: {test: $NS}, containers: [{name: main, image: %s}]}}, %s}}`, name, image, more)
}

func image(name string) string {
	return "spec: {template: {spec: {containers: [{name: main, image: " + name + "}]}}}"
}

func (w *world) rolledOut(kind kubename.Kind, name string) string {
	w.t.Helper()
	said, err := w.smd.Wait(w.ctx(), kubename.Workload{Kind: kind, Namespace: w.ns, Name: name}, nil)
	rig.Must(w.t, err)
	return said
}

// runJob starts a labelled Job on the last node, and returns what completes it.
func (w *world) runJob(name string) (finish func()) {
	w.create("/apis/batch/v1/namespaces/$NS/jobs", `{metadata: {name: `+name+`, labels: {smd/job: "true"}},
  spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: work}]}}}}`)
	var running []object
	w.eventually("the Job runs", func() bool {
		running = w.list(pods + "?fieldSelector=status.phase=Running&labelSelector=job-name=" + name)
		return len(running) == 1
	})
	return func() { w.patch(pods+"/"+running[0].Metadata.Name+"/status", "status: {phase: Succeeded}") }
}

// protect gives an app a disruption budget that allows no eviction, and returns what lifts it.
func (w *world) protect(app string) (lift func()) {
	const budgets = "/apis/policy/v1/namespaces/$NS/poddisruptionbudgets"
	w.create(budgets, "{metadata: {name: keep-"+app+"}, spec: {maxUnavailable: 0, selector: {matchLabels: {app: "+app+"}}}}")
	w.eventually("the budget is in force", func() bool { return w.get(budgets+"/keep-"+app).Status.ObservedGeneration > 0 })
	return func() { w.patch(budgets+"/keep-"+app, "spec: {maxUnavailable: 1}") }
}
