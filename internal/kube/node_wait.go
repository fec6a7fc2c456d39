package kube

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"smd/internal/text/say"
)

// NodeGoal is what a Node is waited for.
type NodeGoal struct {
	// Version, if set, is the kubelet's, such as v1.34.3.
	Version string
	// For is how long the Node must stay so. A Node whose kubelet has died is Ready for most of a minute more.
	For time.Duration
}

// WaitForNode waits until a Node is Ready and meets the goal, and says so. Its errors are those of Wait.
func (c *Client) WaitForNode(ctx context.Context, name string, goal NodeGoal, report Report) (string, error) {
	w := waiter{report: report}
	var n node
	var since, transition time.Time
	err := w.until(ctx, func() (done bool, err error) {
		n, err = c.node(ctx, name)
		if err != nil {
			return false, err
		}
		if lack := goal.lack(n); lack != "" {
			since = time.Time{}
			w.waiting(lack)
			return false, nil
		}
		// The condition's own time shows a lapse between two looks.
		if changed := n.Status.Conditions.get("Ready").LastTransitionTime; since.IsZero() || !changed.Equal(transition) {
			since = time.Now()
			transition = changed
		}
		if time.Since(since) < goal.For {
			w.waiting("it is Ready, and must stay so for " + say.Duration(goal.For))
			return false, nil
		}
		return true, nil
	})
	if err != nil {
		return "", fmt.Errorf("node/%s: %w", name, err)
	}
	return fmt.Sprintf("node/%s: it is Ready, with the kubelet %s", name, n.Status.NodeInfo.KubeletVersion), nil
}

func (g NodeGoal) lack(n node) string {
	// A distribution adds its own ending, as in v1.34.3+k3s1.
	version, want := strings.TrimPrefix(n.Status.NodeInfo.KubeletVersion, "v"), strings.TrimPrefix(g.Version, "v")
	switch plain, _, _ := strings.Cut(version, "+"); {
	case want != "" && version != want && plain != want:
		return fmt.Sprintf("its kubelet last reported %s, not %s", cmp.Or(n.Status.NodeInfo.KubeletVersion, "no version"), g.Version)
	case !n.ready():
		return "it is not Ready: " + cmp.Or(oneLine(n.Status.Conditions.get("Ready").Message), "its kubelet has not said why")
	}
	return ""
}
