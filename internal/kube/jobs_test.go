package kube

import (
	"fmt"
	"testing"
)

func TestWhichWorkNeedsANode(t *testing.T) {
	const (
		here  = `, spec: {nodeName: a}`
		label = `labels: {smd/job: "true"}`
		all   = `labels: {smd/job: all-nodes}`
		owned = `ownerReferences: [{kind: Job, uid: j, controller: true}]`
	)
	meta := func(fields string) string { return `metadata: {namespace: ns, name: x, uid: j, ` + fields + `}` }
	for _, c := range []struct{ name, pod, job, want string }{
		{"a plain pod", meta("") + here, "", "[]"},
		{"a labelled pod", meta(label) + here, "", "[pod ns/x]"},
		{"a finished pod", meta(label) + here + `, status: {phase: Failed}`, "", "[]"},
		{"a pod elsewhere", meta(label) + `, spec: {nodeName: b}`, "", "[]"},
		{"a pod that needs all nodes", meta(all) + `, spec: {nodeName: b}`, "", "[pod ns/x]"},
		{"the same on a dead node", meta(all) + `, spec: {nodeName: dead}`, "", "[]"},
		{"a labelled Job's plain pod", meta(owned) + here, meta(label), "[Job ns/x]"},
		{"a Job and its pod, both labelled", meta(owned+", "+label) + here, meta(label), "[Job ns/x]"},
		{"a Job that can run anywhere", "", meta(label), "[]"},
		{"a pinned Job between two pods", "", meta(label) + `, spec: {template: {spec: {nodeSelector: {kubernetes.io/hostname: host-a}}}}`, "[Job ns/x]"},
		{"a Job that needs all nodes", "", meta(all), "[Job ns/x]"},
		{"the same, suspended", "", meta(all) + `, spec: {suspend: true}`, "[]"},
		{"the same, complete", "", meta(all) + `, status: {conditions: [{type: Complete, status: "True"}]}`, "[]"},
	} {
		w := work{dead: map[string]bool{"dead": true}, node: object[node](t,
			`metadata: {name: a, labels: {kubernetes.io/hostname: host-a}}, status: {conditions: [{type: Ready, status: "True"}]}`)}
		p := object[pod](t, c.pod)
		if p.Spec.NodeName == "a" {
			w.local = []pod{p}
		}
		if p.Metadata.Labels != nil {
			w.pods = []pod{p}
		}
		if c.job != "" {
			w.jobs = []batchJob{object[batchJob](t, c.job)}
		}
		if got := fmt.Sprint(w.needing()); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
		w.node.Status.Conditions[0].Status = "Unknown"
		if got := w.needing(); len(got) > 0 {
			t.Errorf("%s: %s holds a dead node", c.name, got)
		}
	}
}
