// Package kubename reads the names of Kubernetes objects, and needs no client.
package kubename

import (
	"fmt"
	"regexp"
	"strings"
)

// Kind is a kind of workload, as kubectl writes it.
type Kind string

// The kinds.
const (
	Deployment  Kind = "deployment"
	DaemonSet   Kind = "daemonset"
	StatefulSet Kind = "statefulset"
)

var kinds = map[string]Kind{
	"deployment": Deployment, "deployments": Deployment, "deploy": Deployment,
	"daemonset": DaemonSet, "daemonsets": DaemonSet, "ds": DaemonSet,
	"statefulset": StatefulSet, "statefulsets": StatefulSet, "sts": StatefulSet,
}

var namePattern = regexp.MustCompile(`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`)

// Valid reports whether an object can have this name. A count in the pattern would slow the start of every command.
func Valid(name string) bool { return len(name) <= 253 && namePattern.MatchString(name) }

// Workload names something that rolls out.
type Workload struct {
	Kind Kind
	// Namespace, if empty, is the kubeconfig's.
	Namespace, Name string
}

// ParseWorkload reads KIND/NAME in any of kubectl's spellings.
func ParseWorkload(text, namespace string) (Workload, error) {
	word, name, ok := strings.Cut(text, "/")
	kind := kinds[strings.TrimSuffix(strings.ToLower(word), ".apps")]
	switch {
	case !ok:
		return Workload{}, fmt.Errorf("%q is not KIND/NAME, such as deployment/web", text)
	case kind == "":
		return Workload{}, fmt.Errorf("%q has no rollout; use deployment, daemonset or statefulset", word)
	case !Valid(name):
		return Workload{}, fmt.Errorf("%q is not a Kubernetes name: use lower-case letters, digits, dots and dashes", name)
	case namespace != "" && !Valid(namespace):
		return Workload{}, fmt.Errorf("%q is not a namespace: use lower-case letters, digits and dashes", namespace)
	}
	return Workload{Kind: kind, Namespace: namespace, Name: name}, nil
}

func (w Workload) String() string { return string(w.Kind) + "/" + w.Name }
