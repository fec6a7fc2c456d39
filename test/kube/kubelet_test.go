//go:build chaos

package kube_test

import (
	"bytes"
	"net/http"
	"slices"
)

// advancePod takes one step for a pod. A step that loses a race is taken again on the next round.
func (w *world) advancePod(p object) {
	path := pods + "/" + p.Metadata.Name
	switch _, dead := w.dead.Load(p.Spec.NodeName); {
	case dead:
	case p.Metadata.DeletionTimestamp != "":
		_ = w.try(http.MethodDelete, path+"?gracePeriodSeconds=0", "", nil)
	case p.Spec.NodeName == "" && p.Spec.SchedulerName == realScheduler:
	case p.Spec.NodeName == "":
		if node := w.schedule(p); node != "" {
			_ = w.try(http.MethodPost, path+"/binding", "{metadata: {name: "+p.Metadata.Name+"}, target: {name: "+node+"}}", nil)
		}
	case p.Status.Phase == "Pending" && p.Spec.Containers[0].Image != "broken":
		_ = w.try(http.MethodPatch, path+"/status", `status: {phase: Running, conditions: [{type: Ready, status: "True", lastTransitionTime: "2020-01-01T00:00:00Z"}]}`, nil)
	}
}

// schedule prefers the last node, which the tests then take away.
func (w *world) schedule(p object) string {
	for _, node := range slices.Backward(w.nodes) {
		_, dead := w.dead.Load(node)
		if bytes.Contains(p.Spec.Affinity, []byte(node)) || p.Spec.Affinity == nil && !dead && w.marks(node) == "" {
			return node
		}
	}
	return ""
}

func (w *world) killNode(node string) {
	w.dead.Store(node, true)
	w.patch("/api/v1/nodes/"+node+"/status", `status: {conditions: [{type: Ready, status: Unknown}]}`)
}
