package engine

import "smd/internal/attribute"

// Attributes is the input of the decider for the calls of this node's agents.
func (s *Snapshot) Attributes() attribute.Cluster {
	return attribute.Cluster{Config: s.Config, View: s.Stored, Node: s.Node, Boot: s.boot}
}
