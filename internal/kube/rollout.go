package kube

import (
	"fmt"

	"smd/internal/kube/kubename"
)

func collection(w kubename.Workload) string {
	return "/apis/apps/v1/namespaces/" + w.Namespace + "/" + string(w.Kind) + "s"
}

// Outcome is how a rollout stands.
type Outcome string

// The outcomes.
const (
	Rolling Outcome = "rolling"
	Done    Outcome = "done"
	Failed  Outcome = "failed"
)

// Verdict is the judgement of a rollout.
type Verdict struct {
	Outcome Outcome
	Reason  string
	// Serving says that a pod of any generation is available, or that none is wanted.
	Serving bool
}

// counts is a workload's status in words that fit every kind.
type counts struct {
	wanted, toUpdate          int
	total, updated, available int
}

func count(kind kubename.Kind, w workload) counts {
	s := w.Status
	wanted := 1
	if w.Spec.Replicas != nil {
		wanted = *w.Spec.Replicas
	}
	c := counts{wanted: wanted, toUpdate: wanted, total: s.Replicas, updated: s.UpdatedReplicas, available: s.AvailableReplicas}
	switch kind {
	case kubename.DaemonSet:
		n := s.DesiredNumberScheduled
		c = counts{wanted: n, toUpdate: n, total: n, updated: s.UpdatedNumberScheduled, available: s.NumberAvailable}
	case kubename.StatefulSet:
		c.toUpdate -= w.Spec.UpdateStrategy.RollingUpdate.Partition
		if w.Spec.MinReadySeconds == 0 {
			c.available = s.ReadyReplicas
		}
	}
	return c
}

// judge reads the workload alone, never a ReplicaSet or a pod: those can
// belong to any generation.
func judge(kind kubename.Kind, w workload) Verdict {
	c := count(kind, w)
	verdict := func(o Outcome, format string, args ...any) Verdict {
		return Verdict{Outcome: o, Reason: fmt.Sprintf(format, args...), Serving: c.available > 0 || c.wanted == 0}
	}
	generation := w.Metadata.Generation
	if w.Metadata.DeletionTimestamp != nil {
		return verdict(Failed, "it is being deleted")
	}
	if w.Status.ObservedGeneration < max(generation, 1) {
		return verdict(Rolling, "the controller has not yet seen generation %d", generation)
	}
	whatIsMissing := c.whatIsMissing()
	switch {
	case whatIsMissing == "":
		return verdict(Done, "generation %d is rolled out, with %d of %d pods available", generation, c.available, c.wanted)
	case pastProgressDeadline(w):
		return verdict(Failed, "generation %d passed its progress deadline: %s", generation, whatIsMissing)
	}
	return verdict(Rolling, "%s%s", whatIsMissing, obstacle(w, c))
}

func (c counts) whatIsMissing() string {
	switch {
	case c.updated < c.toUpdate:
		return fmt.Sprintf("%d of %d pods are updated", c.updated, c.toUpdate)
	case c.total > c.wanted:
		return fmt.Sprintf("%d of %d pods have yet to stop", c.total-c.wanted, c.total)
	case c.available < c.wanted:
		return fmt.Sprintf("%d of %d pods are available", c.available, c.wanted)
	}
	return ""
}

// pastProgressDeadline ignores a failure that is older than the spec. The
// controller carries that condition over into the next generation until
// something moves, so it would fail a rollback that is going well.
func pastProgressDeadline(w workload) bool {
	c := w.Status.Conditions.get("Progressing")
	return c.Reason == "ProgressDeadlineExceeded" && c.LastUpdateTime.After(w.Metadata.specWritten())
}

func obstacle(w workload, c counts) string {
	switch {
	case w.Spec.Paused:
		return ", and the rollout is paused"
	case w.Status.Conditions.holds("ReplicaFailure"):
		return ": " + oneLine(w.Status.Conditions.get("ReplicaFailure").Message)
	case w.Spec.UpdateStrategy.Type == "OnDelete" && c.updated < c.toUpdate:
		return ", and the others are replaced only when someone deletes them"
	}
	return ""
}

// target is the rollout that a wait began with.
type target struct {
	uid        string
	generation int64
	template   string
}

func targetOf(w workload) target {
	return target{w.Metadata.UID, w.Metadata.Generation, string(w.Spec.Template)}
}

// judge refuses to take another rollout for the target. A later generation
// with the same pods, such as an autoscaler makes, is still the same rollout.
func (t target) judge(kind kubename.Kind, w workload) Verdict {
	switch now := targetOf(w); {
	case now.uid != t.uid:
		return Verdict{Outcome: Failed, Reason: "it was deleted and made anew"}
	case now.generation < t.generation:
		return Verdict{Outcome: Rolling, Reason: fmt.Sprintf("the API server has not yet seen generation %d", t.generation)}
	case now.generation > t.generation && now.template != t.template:
		return Verdict{Outcome: Failed, Reason: fmt.Sprintf("generation %d replaced generation %d before that was rolled out", now.generation, t.generation)}
	}
	return judge(kind, w)
}
