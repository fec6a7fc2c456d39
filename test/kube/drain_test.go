//go:build chaos

package kube_test

import (
	"errors"
	"fmt"
	"testing"

	"smd/internal/kube"
	"smd/internal/kube/kubename"
	"smd/test/rig"
)

const disabled = "services=disabled:NoExecute"

func TestADrainHeedsBudgetsAndLeavesTheNodesOwnPods(t *testing.T) {
	w := newWorld(t)
	node := w.nodes[1]
	w.create(deployments, workload("web", "one", ""))
	w.create(apps+"daemonsets", workload("agent", "one", ""))
	w.create(pods, "{metadata: {name: static, annotations: {kubernetes.io/config.mirror: x}}, spec: {nodeName: "+node+", containers: [{name: main, image: one}]}}")
	w.rolledOut(kubename.Deployment, "web")
	w.rolledOut(kubename.DaemonSet, "agent")
	lift := w.protect("web")

	rig.Must(t, w.smd.Mark(w.ctx(), node, nil, kube.Cordon))
	ctx, report := w.until("cannot be evicted")
	err := w.smd.Drain(ctx, node, false, report)
	w.wantError(err, "gave up: pod "+w.ns+"/web-")
	w.wantError(err, "keep-web")

	lift()
	rig.Must(t, w.smd.Drain(w.ctx(), node, false, nil))
	if got := w.podsOn(node); got != "agent static" {
		t.Errorf("the drained node has %q", got)
	}
}

func TestADrainWaitsForALabelledJob(t *testing.T) {
	w := newWorld(t)
	node := w.nodes[1]
	finish := w.runJob("apply")
	if jobs, err := w.smd.Jobs(w.ctx(), w.nodes[0]); err != nil || len(jobs) > 0 {
		t.Errorf("the other node has %v, %v", jobs, err)
	}
	want := "Job " + w.ns + "/apply is running"
	ctx, report := w.until(want)
	w.wantError(w.smd.WaitForJobs(ctx, node, report), want)
	ctx, report = w.until(want)
	w.wantError(w.smd.Drain(ctx, node, false, report), want)

	finish()
	rig.Must(t, w.smd.WaitForJobs(w.ctx(), node, nil))
	rig.Must(t, w.smd.Drain(w.ctx(), node, false, nil))
}

func TestPodsOnADeadNodeHoldNothing(t *testing.T) {
	w := newWorld(t)
	node := w.nodes[1]
	w.create(deployments, workload("web", "one", ""))
	w.rolledOut(kubename.Deployment, "web")
	w.runJob("apply")
	w.killNode(node)

	rig.Must(t, w.smd.WaitForJobs(w.ctx(), node, nil))
	rig.Must(t, w.smd.Drain(w.ctx(), node, false, nil))
	w.patch(deployments+"/web", image("two"))
	w.rolledOut(kubename.Deployment, "web")
	if got := w.podsOn(node); got != "apply web" {
		t.Errorf("the dead node has %q; nobody should have confirmed its pods' end", got)
	}
}

func TestOnlyOurOwnMarksAreTakenOff(t *testing.T) {
	w := newWorld(t)
	all := []kube.Mark{kube.Cordon, kube.Disabled, kube.OutOfService}
	w.patch("/api/v1/nodes/"+w.nodes[0], "spec: {unschedulable: true, taints: [{key: gpu, value: a, effect: NoSchedule}]}")
	for i, theirs := range []string{"cordon gpu=a:NoSchedule", ""} {
		node := w.nodes[i]
		for range 2 {
			rig.Must(t, w.smd.Mark(w.ctx(), node, nil, all...))
		}
		w.wantMarks(node, fmt.Sprint([]string{theirs, "cordon"}[i], " ", disabled, " node.kubernetes.io/out-of-service=nodeshutdown:NoExecute"))
		// Another client stands for a daemon that has lost its memory.
		rig.Must(t, kube.New(w.kubeconfig).Unmark(w.ctx(), node, nil, all...))
		w.wantMarks(node, theirs)
		if left, ok := w.get("/api/v1/nodes/" + node).Metadata.Annotations[kube.AddedAnnotation]; ok {
			t.Errorf("%s still records %q", node, left)
		}
	}
	if err := w.smd.Mark(w.ctx(), "typo", nil, kube.Cordon); !errors.Is(err, kube.ErrNoNode) {
		t.Errorf("marking a node that does not exist: %v", err)
	}
}
