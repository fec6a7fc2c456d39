package kube

import (
	"encoding/json"
	"strings"
	"testing"

	"smd/internal/kube/kubename"

	"sigs.k8s.io/yaml"
)

func object[T any](t *testing.T, text string) T {
	t.Helper()
	var v T
	data, err := yaml.YAMLToJSON([]byte("{" + text + "}"))
	if err == nil {
		err = json.Unmarshal(data, &v)
	}
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func TestJudge(t *testing.T) {
	const (
		meta    = `metadata: {generation: 2, managedFields: [{time: "2026-01-01T10:00:00Z", fieldsV1: {"f:spec": {}}}, {time: "2026-01-01T12:00:00Z", fieldsV1: {"f:status": {}}}]}, `
		three   = `spec: {replicas: 3}, `
		expired = `conditions: [{type: Progressing, reason: ProgressDeadlineExceeded, lastUpdateTime: "2026-01-01T`
	)
	for _, c := range []struct {
		name   string
		kind   kubename.Kind
		object string
		want   Outcome
		reason string
	}{
		{"complete for the old generation", kubename.Deployment, three + `status: {observedGeneration: 1, replicas: 3, updatedReplicas: 3, availableReplicas: 3}`, Rolling, "not yet seen generation 2"},
		{"failed for the old generation", kubename.Deployment, three + `status: {observedGeneration: 1, ` + expired + `11:00:00Z"}]}`, Rolling, "not yet seen"},
		{"failure carried over", kubename.Deployment, three + `status: {observedGeneration: 2, ` + expired + `09:59:00Z"}]}`, Rolling, "0 of 3 pods are updated"},
		{"failure of this generation", kubename.Deployment, three + `status: {observedGeneration: 2, ` + expired + `10:10:00Z"}]}`, Failed, "passed its progress deadline: 0 of 3"},
		{"complete despite a failure", kubename.Deployment, three + `status: {observedGeneration: 2, replicas: 3, updatedReplicas: 3, availableReplicas: 3, ` + expired + `10:10:00Z"}]}`, Done, "3 of 3"},
		{"an old pod makes up the number", kubename.Deployment, three + `status: {observedGeneration: 2, replicas: 4, updatedReplicas: 3, availableReplicas: 3}`, Rolling, "1 of 4 pods have yet to stop"},
		{"not available", kubename.Deployment, three + `status: {observedGeneration: 2, replicas: 3, updatedReplicas: 3, readyReplicas: 3, availableReplicas: 2}`, Rolling, "2 of 3 pods are available"},
		{"no replicas", kubename.Deployment, `spec: {replicas: 0}, status: {observedGeneration: 2}`, Done, "0 of 0"},
		{"paused", kubename.Deployment, `spec: {paused: true}, status: {observedGeneration: 2}`, Rolling, "paused"},
		{"quota", kubename.Deployment, three + `status: {observedGeneration: 2, conditions: [{type: ReplicaFailure, status: "True", message: "over\nquota\e[2J"}]}`, Rolling, ": over quota [2J"},
		{"daemons not updated", kubename.DaemonSet, `status: {observedGeneration: 2, desiredNumberScheduled: 2, updatedNumberScheduled: 1, numberAvailable: 2}`, Rolling, "1 of 2 pods are updated"},
		{"daemons not available", kubename.DaemonSet, `status: {observedGeneration: 2, desiredNumberScheduled: 2, updatedNumberScheduled: 2, numberAvailable: 1}`, Rolling, "1 of 2 pods are available"},
		{"daemons on no node", kubename.DaemonSet, `status: {observedGeneration: 2}`, Done, "0 of 0"},
		{"on delete", kubename.DaemonSet, `spec: {updateStrategy: {type: OnDelete}}, status: {observedGeneration: 2, desiredNumberScheduled: 2}`, Rolling, "someone deletes them"},
		{"partition reached", kubename.StatefulSet, `spec: {replicas: 3, updateStrategy: {rollingUpdate: {partition: 2}}}, status: {observedGeneration: 2, replicas: 3, updatedReplicas: 1, readyReplicas: 3}`, Done, "3 of 3"},
		{"ready but old", kubename.StatefulSet, three + `status: {observedGeneration: 2, replicas: 3, updatedReplicas: 2, readyReplicas: 3}`, Rolling, "2 of 3 pods are updated"},
		{"ready for too short", kubename.StatefulSet, `spec: {replicas: 1, minReadySeconds: 9}, status: {observedGeneration: 2, replicas: 1, updatedReplicas: 1, readyReplicas: 1}`, Rolling, "0 of 1 pods are available"},
	} {
		if got := judge(c.kind, object[workload](t, meta+c.object)); got.Outcome != c.want || !strings.Contains(got.Reason, c.reason) {
			t.Errorf("%s: got %+v, want %s with %q", c.name, got, c.want, c.reason)
		}
	}
}

func TestAWaitJudgesOnlyItsOwnRollout(t *testing.T) {
	pinned := targetOf(object[workload](t, `metadata: {uid: a, generation: 2}, spec: {template: {image: two}}`))
	for text, want := range map[string]Outcome{
		`metadata: {uid: a, generation: 2}, spec: {replicas: 0, template: {image: two}}`:   Done,
		`metadata: {uid: a, generation: 3}, spec: {replicas: 0, template: {image: two}}`:   Done,
		`metadata: {uid: a, generation: 3}, spec: {replicas: 0, template: {image: three}}`: Failed,
		`metadata: {uid: a, generation: 1}, spec: {replicas: 0, template: {image: one}}`:   Rolling,
		`metadata: {uid: b, generation: 2}, spec: {replicas: 0, template: {image: two}}`:   Failed,
	} {
		if got := pinned.judge(kubename.Deployment, object[workload](t, text+`, status: {observedGeneration: 3}`)); got.Outcome != want {
			t.Errorf("%s: got %+v, want %s", text, got, want)
		}
	}
}
