//go:build chaos

package kube_test

import (
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"smd/internal/kube"
	"smd/internal/kube/kubename"
	"smd/test/rig"
)

func (w *world) web() kubename.Workload {
	return kubename.Workload{Kind: kubename.Deployment, Namespace: w.ns, Name: "web"}
}

func TestARolloutEndsOnlyWhenEveryPodIsNew(t *testing.T) {
	for kind, more := range map[kubename.Kind]string{kubename.Deployment: "replicas: 2", kubename.StatefulSet: "replicas: 2", kubename.DaemonSet: ""} {
		t.Run(string(kind), func(t *testing.T) {
			w := newWorld(t)
			path := apps + string(kind) + "s"
			w.create(path, workload("web", "one", more))
			w.rolledOut(kind, "web")
			w.patch(path+"/web", image("two"))
			if said := w.rolledOut(kind, "web"); !strings.Contains(said, "generation 2 is rolled out, with 2 of 2") {
				t.Error(said)
			}
			var states []string
			for _, p := range w.pods() {
				if p.Metadata.DeletionTimestamp == "" {
					states = append(states, p.Spec.Containers[0].Image+" "+p.Status.Phase)
				}
			}
			if !slices.Equal(states, []string{"two Running", "two Running"}) {
				t.Errorf("the wait ended with the pods %q", states)
			}
			if n := len(w.list(apps + "replicasets")); kind == kubename.Deployment && n != 2 {
				t.Errorf("there are %d ReplicaSets; the old, empty one should still be there", n)
			}
		})
	}
}

func TestARollbackIsNotBlamedForTheFailureBeforeIt(t *testing.T) {
	w := newWorld(t)
	w.create(deployments, workload("web", "broken", "progressDeadlineSeconds: 2"))
	_, err := w.smd.Wait(w.ctx(), w.web(), nil)
	w.wantError(err, "generation 1 passed its progress deadline")

	// The controller takes up this generation and leaves the old failure in its status.
	w.patch(deployments+"/web", "spec: {progressDeadlineSeconds: 600}")
	w.eventually("the new generation shows the old failure", func() bool {
		s := w.get(deployments + "/web").Status
		return s.ObservedGeneration == 2 && slices.ContainsFunc(s.Conditions, func(c struct{ Reason string }) bool { return c.Reason == "ProgressDeadlineExceeded" })
	})
	ctx, report := w.until("0 of 1 pods are available")
	_, err = w.smd.Wait(ctx, w.web(), report)
	w.wantError(err, "gave up: 0 of 1 pods are available")

	w.patch(deployments+"/web", image("good"))
	w.rolledOut(kubename.Deployment, "web")
}

func TestAWaitDoesNotTakeALaterRolloutForItsOwn(t *testing.T) {
	w := newWorld(t)
	w.create(deployments, workload("web", "broken", ""))
	replace := sync.OnceFunc(func() { w.patch(deployments+"/web", image("good")) })
	_, err := w.smd.Wait(w.ctx(), w.web(), func(string) { replace() })
	w.wantError(err, "generation 2 replaced generation 1")
}

func TestAWaitOutlastsDroppedConnections(t *testing.T) {
	w := newWorld(t)
	w.create(deployments, workload("web", "one", "paused: true"))
	client, cut := w.throughRelay()
	resume := sync.OnceFunc(func() { w.patch(deployments+"/web", "spec: {paused: false}") })
	cuts := 0
	_, err := client.Wait(w.ctx(), w.web(), func(said string) {
		cuts += cut()
		if strings.Contains(said, "paused") {
			resume()
		}
	})
	if err != nil || cuts == 0 {
		t.Fatalf("after %d cuts: %v", cuts, err)
	}
}

// throughRelay returns a client whose connections cut closes and counts.
func (w *world) throughRelay() (client *kube.Client, cut func() int) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	rig.Must(w.t, err)
	open := make(chan net.Conn, 100)
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			open <- near
			if far, err := net.Dial("tcp", strings.TrimPrefix(w.url, "https://")); err == nil {
				go func() { _, _ = io.Copy(far, near); far.Close() }()
				go func() { _, _ = io.Copy(near, far); near.Close() }()
			}
		}
	}()
	cut = func() (n int) {
		for ; len(open) > 0; n++ {
			(<-open).Close()
		}
		return n
	}
	w.t.Cleanup(func() { listener.Close(); cut() })
	return kube.New(w.kubeconfigFor(listener)), cut
}

// silentServer returns the kubeconfig of a server that takes connections and never answers.
func (w *world) silentServer() string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	rig.Must(w.t, err)
	w.t.Cleanup(func() { listener.Close() })
	return w.kubeconfigFor(listener)
}

func (w *world) kubeconfigFor(listener net.Listener) string {
	path := filepath.Join(w.t.TempDir(), "kubeconfig")
	rig.Must(w.t, os.WriteFile(path, []byte(w.kubeconfigText("https://"+listener.Addr().String(), "smd-token")), 0o600))
	return path
}
