package kube

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"smd/internal/kube/kubename"
)

// AddedAnnotation lists the marks that smd put on a Node. It is written in
// the same patch as the mark, so no crash can leave one without the other.
const AddedAnnotation = "smd/added"

// Mark is something that smd puts on a Node, and later takes off.
type Mark string

// The marks.
const (
	Cordon Mark = "cordon"
	// Disabled is the taint services=disabled:NoExecute.
	Disabled Mark = "disabled"
	// OutOfService tells Kubernetes that the node is off, so that its pods and volumes can move at once.
	OutOfService Mark = "out-of-service"
	// restoring exists only in the annotation.
	restoring Mark = "restoring"
)

var taints = map[Mark]taint{
	Disabled:     {Key: "services", Value: "disabled", Effect: "NoExecute"},
	OutOfService: {Key: "node.kubernetes.io/out-of-service", Value: "nodeshutdown", Effect: "NoExecute"},
}

// ErrNoNode is wrapped by the error for a name that Kubernetes does not know.
var ErrNoNode = errors.New("there is no such node in Kubernetes")

// marks is the part of a Node that smd edits.
type marks struct {
	cordoned bool
	taints   []taint
	added    []string
}

func marksOf(n node) marks {
	return marks{n.Spec.Unschedulable, slices.Clone(n.Spec.Taints), strings.Fields(n.Metadata.Annotations[AddedAnnotation])}
}

// add reports whether it changed anything. A mark that is there already is not recorded as smd's, so smd never removes it.
func (m *marks) add(mark Mark) bool {
	switch mark {
	case restoring:
	case Cordon:
		if m.cordoned {
			return false
		}
		m.cordoned = true
	default:
		want := taints[mark]
		// Kubernetes allows one taint for each key and effect.
		if slices.ContainsFunc(m.taints, func(t taint) bool { return t.Key == want.Key && t.Effect == want.Effect }) {
			return false
		}
		m.taints = append(m.taints, want)
	}
	if !slices.Contains(m.added, string(mark)) {
		m.added = append(m.added, string(mark))
	}
	return true
}

// remove takes a mark off if smd added it, and reports whether it changed anything.
func (m *marks) remove(mark Mark) bool {
	at := slices.Index(m.added, string(mark))
	if at < 0 {
		return false
	}
	m.added = slices.Delete(m.added, at, at+1)
	if mark == Cordon {
		m.cordoned = false
	}
	m.taints = slices.DeleteFunc(m.taints, func(t taint) bool {
		t.TimeAdded = ""
		return t == taints[mark]
	})
	return true
}

type nodePatch struct {
	Metadata struct {
		ResourceVersion string             `json:"resourceVersion"`
		Annotations     map[string]*string `json:"annotations"`
	} `json:"metadata"`
	Spec struct {
		Unschedulable bool    `json:"unschedulable"`
		Taints        []taint `json:"taints"`
	} `json:"spec"`
}

// patch names the version that it was made from, so that it overwrites nobody's change.
func (m marks) patch(version string) nodePatch {
	var p nodePatch
	p.Metadata.ResourceVersion = version
	p.Metadata.Annotations = map[string]*string{AddedAnnotation: nil}
	if len(m.added) > 0 {
		p.Metadata.Annotations[AddedAnnotation] = new(strings.Join(m.added, " "))
	}
	p.Spec.Unschedulable = m.cordoned
	p.Spec.Taints = m.taints
	return p
}

func (c *Client) node(ctx context.Context, name string) (node, error) {
	noNode := finalError{fmt.Errorf("%q: %w", name, ErrNoNode)}
	if !kubename.Valid(name) {
		return node{}, noNode
	}
	n, err := call[node](ctx, c, request{method: http.MethodGet, path: "/api/v1/nodes/" + name})
	if hasCode(err, http.StatusNotFound) {
		err = noNode
	}
	return n, err
}

// edit applies each mark to a Node in one patch. It tries until ctx ends.
func (c *Client) edit(ctx context.Context, name string, report Report, apply func(*marks, Mark) bool, which []Mark) error {
	w := waiter{report: report}
	return w.until(ctx, func() (bool, error) {
		n, err := c.node(ctx, name)
		if err != nil {
			return false, err
		}
		m := marksOf(n)
		changed := false
		for _, mark := range which {
			changed = apply(&m, mark) || changed
		}
		if changed {
			_, err = call[struct{}](ctx, c, request{method: http.MethodPatch, path: "/api/v1/nodes/" + name, body: m.patch(n.Metadata.ResourceVersion)})
		}
		return true, err
	})
}

// Mark puts marks on a node. It tries until ctx ends, and can be repeated.
func (c *Client) Mark(ctx context.Context, name string, report Report, which ...Mark) error {
	return c.edit(ctx, name, report, (*marks).add, which)
}

// Unmark takes off those of the marks that smd itself added. It tries until ctx ends, and can be repeated.
func (c *Client) Unmark(ctx context.Context, name string, report Report, which ...Mark) error {
	if err := c.edit(ctx, name, report, (*marks).remove, which); !errors.Is(err, ErrNoNode) {
		return err
	}
	return nil
}
