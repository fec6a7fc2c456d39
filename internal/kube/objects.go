package kube

import (
	"encoding/json"
	"time"
)

// The fields of Kubernetes objects that smd reads.

type metadata struct {
	Name, Namespace, UID string
	ResourceVersion      string
	Generation           int64
	DeletionTimestamp    *time.Time
	Labels, Annotations  map[string]string
	OwnerReferences      []struct {
		Kind, UID  string
		Controller bool
	}
	ManagedFields []struct {
		Time     time.Time
		FieldsV1 struct {
			Spec *struct{} `json:"f:spec"`
		}
	}
}

func (m metadata) fullName() string { return m.Namespace + "/" + m.Name }

// controller returns the kind and the UID of the object that manages this one.
func (m metadata) controller() (kind, uid string) {
	for _, owner := range m.OwnerReferences {
		if owner.Controller {
			return owner.Kind, owner.UID
		}
	}
	return "", ""
}

// specWritten is when the spec last changed, or zero if the server does not say.
func (m metadata) specWritten() time.Time {
	var last time.Time
	for _, entry := range m.ManagedFields {
		if entry.FieldsV1.Spec != nil && entry.Time.After(last) {
			last = entry.Time
		}
	}
	return last
}

type condition struct {
	Type, Status, Reason, Message      string
	LastUpdateTime, LastTransitionTime time.Time
}

type conditions []condition

func (cs conditions) get(kind string) condition {
	for _, c := range cs {
		if c.Type == kind {
			return c
		}
	}
	return condition{}
}

func (cs conditions) holds(kind string) bool { return cs.get(kind).Status == "True" }

// workload is a Deployment, a DaemonSet or a StatefulSet.
type workload struct {
	Metadata metadata
	Spec     struct {
		Replicas        *int
		Paused          bool
		MinReadySeconds int
		Template        json.RawMessage
		UpdateStrategy  struct {
			Type          string
			RollingUpdate struct{ Partition int }
		}
	}
	Status struct {
		ObservedGeneration int64
		Conditions         conditions

		Replicas, UpdatedReplicas, ReadyReplicas, AvailableReplicas int

		DesiredNumberScheduled, UpdatedNumberScheduled, NumberAvailable int
	}
}

type podSpec struct {
	NodeName     string
	NodeSelector map[string]string
}

type pod struct {
	Metadata metadata
	Spec     podSpec
	Status   struct{ Phase string }
}

func (p pod) finished() bool { return p.Status.Phase == "Succeeded" || p.Status.Phase == "Failed" }

type batchJob struct {
	Metadata metadata
	Spec     struct {
		Suspend  bool
		Template struct{ Spec podSpec }
	}
	Status struct{ Conditions conditions }
}

func (j batchJob) running() bool {
	c := j.Status.Conditions
	return !j.Spec.Suspend && j.Metadata.DeletionTimestamp == nil && !c.holds("Complete") && !c.holds("Failed")
}

// taint has every field of a taint, because a patch writes the whole list back.
type taint struct {
	Key       string `json:"key"`
	Value     string `json:"value,omitempty"`
	Effect    string `json:"effect"`
	TimeAdded string `json:"timeAdded,omitempty"`
}

type node struct {
	Metadata metadata
	Spec     struct {
		Unschedulable bool
		Taints        []taint
	}
	Status struct {
		Conditions conditions
		NodeInfo   struct{ KubeletVersion string }
	}
}

func (n node) ready() bool { return n.Status.Conditions.holds("Ready") }
