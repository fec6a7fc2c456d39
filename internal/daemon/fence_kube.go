package daemon

import (
	"context"
	"time"

	"smd/internal/engine"
	"smd/internal/kube"
)

// taintPatience bounds one attempt on an API server, which may itself have been on the fenced node.
const taintPatience = 10 * time.Second

// taintFencedNodes keeps Kubernetes's out-of-service taint on exactly the nodes that are known to be off.
func (d *daemon) taintFencedNodes() {
	tainted := map[string]bool{}
	for {
		reconfigured, changed, s := *d.reconfigured.Load(), d.Changed(), d.look()
		node := d.wronglyTainted(s, tainted)
		if node == "" {
			if s.Config.Kubernetes == nil {
				changed = nil // most sites need no look at each change
			}
			select {
			case <-reconfigured:
			case <-changed:
			case <-d.done.Done():
				return
			}
			continue
		}
		client, off := kube.New(s.Config.ForNode(d.Node).Kubernetes.Kubeconfig), s.Stored.StillOff(node)
		set := client.Unmark
		if off {
			set = client.Mark
		}
		ctx, cancel := context.WithTimeout(d.done, taintPatience)
		err := set(ctx, s.Config.ForNode(node).Kubernetes.NodeName, func(string) {}, kube.OutOfService)
		cancel()
		if delete(tainted, node); err == nil {
			tainted[node] = off
			continue
		}
		d.Logger.Warn("cannot set the out-of-service taint", "subject", node, "wanted", off, "error", err)
		if !d.sleep(time.Second) {
			return
		}
	}
}

// wronglyTainted names a node whose taint this one has yet to set or take off.
func (d *daemon) wronglyTainted(s *engine.Snapshot, tainted map[string]bool) string {
	if k := s.Config.Kubernetes; k == nil || !k.OutOfServiceTaint || !s.Fresh || s.Stored.Coordinator(s.Config) != d.Node {
		clear(tainted)
		return ""
	}
	for _, n := range s.Config.Nodes {
		if is, known := tainted[n.Name]; s.Stored.Fences.Rev(n.Name) != 0 && (!known || is != s.Stored.StillOff(n.Name)) {
			return n.Name
		}
	}
	return ""
}
