//go:build chaos

package kube_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"smd/internal/kube"
	"smd/internal/kube/kubename"
	"smd/internal/testenv"
	"smd/test/rig"
)

// realScheduler is the name by which a pod asks for kube-scheduler, instead of the tests' own.
const realScheduler = "real"

func (w *world) startScheduler() {
	testenv.Program(w.t, "kube-scheduler")
	config := filepath.Join(w.t.TempDir(), "scheduler.yaml")
	rig.Must(w.t, os.WriteFile(config, fmt.Appendf(nil, `apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection: {kubeconfig: %s}
leaderElection: {leaderElect: false}
profiles: [{schedulerName: %s}]
`, w.path("admin.conf"), realScheduler), 0o600))
	cmd := exec.Command("kube-scheduler", "--config="+config, "--secure-port=0")
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	rig.Must(w.t, cmd.Start())
	w.t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
}

func TestAPodThatToleratesTheCordonIsEvictedOnce(t *testing.T) {
	w := newWorld(t)
	node := w.nodes[1]
	w.patch("/api/v1/nodes/"+node+"/status", `status: {capacity: {pods: "100"}, allocatable: {pods: "100"}}`)
	w.startScheduler()
	w.create(deployments, strings.Replace(workload("web", "one", ""), "containers:",
		"schedulerName: "+realScheduler+", tolerations: [{operator: Exists}], containers:", 1))
	w.rolledOut(kubename.Deployment, "web")
	// A budget keeps the drain going until the pod's successor is there too.
	w.create(deployments, workload("held", "one", ""))
	w.rolledOut(kubename.Deployment, "held")
	lift := w.protect("held")
	web := func() (names []string) {
		for _, p := range w.list(pods + "?labelSelector=app=web&fieldSelector=status.phase=Running,spec.nodeName=" + node) {
			names = append(names, p.Metadata.Name+p.Metadata.DeletionTimestamp)
		}
		return names
	}
	first := web()[0]
	drained := make(chan error, 1)
	go func() { drained <- w.smd.Evacuate(w.ctx(), node, false, nil) }()
	var second []string
	w.eventually("its successor runs on the node", func() bool {
		second = web()
		return len(second) == 1 && !strings.HasPrefix(second[0], first)
	})
	lift()
	rig.Must(t, <-drained)
	if now := web(); len(now) != 1 || now[0] != second[0] {
		t.Errorf("the successor %v was evicted too: now there is %v", second, now)
	}
}

func TestANodeIsWaitedForUntilItStaysReadyAtItsVersion(t *testing.T) {
	w := newWorld(t)
	node := w.nodes[0]
	report := func(ready, version string) {
		w.patch("/api/v1/nodes/"+node+"/status", fmt.Sprintf(`status: {nodeInfo: {kubeletVersion: %s}, conditions: [{type: Ready, status: "%s", message: no runtime}]}`, version, ready))
	}
	lacks := func(goal kube.NodeGoal, want string) {
		t.Helper()
		ctx, said := w.until(want)
		_, err := w.smd.WaitForNode(ctx, node, goal, said)
		w.wantError(err, want)
	}
	goal := kube.NodeGoal{Version: "v1.34.3"}
	report("True", "v1.34.30")
	lacks(goal, "last reported v1.34.30, not v1.34.3")
	report("False", "v1.34.3+k3s1")
	lacks(goal, "not Ready: no runtime")
	report("True", "v1.34.3+k3s1")
	lacks(kube.NodeGoal{For: time.Hour}, "must stay so for 1h")
	_, err := w.smd.WaitForNode(w.ctx(), node, goal, nil)
	rig.Must(t, err)
}
