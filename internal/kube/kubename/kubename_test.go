package kubename

import (
	"strings"
	"testing"
)

func TestParseWorkload(t *testing.T) {
	for text, want := range map[string]string{
		"deploy/web": "deployment/web", "Deployment.apps/web": "deployment/web", "sts/db.1": "statefulset/db.1",
		"web": "is not KIND/NAME", "pod/web": "has no rollout", "ds/": "not a Kubernetes name", "ds/../x": "not a Kubernetes name",
	} {
		w, err := ParseWorkload(text, "")
		got := w.String()
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
	if _, err := ParseWorkload("ds/a", "x/y"); err == nil {
		t.Error("a namespace with a slash was taken")
	}
}
