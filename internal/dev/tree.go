package dev

import (
	"slices"

	"go.yaml.in/yaml/v3"
)

// A tree is a YAML node without aliases, so that editing one part changes no
// other. Scalars keep their text: 1.10 and 007 stay as they were written.
type tree struct{ *yaml.Node }

func parseTree(source string) (tree, error) {
	var doc yaml.Node
	if err := yaml.Unmarshal([]byte(source), &doc); err != nil {
		return tree{}, err
	}
	return tree{expand(doc.Content[0])}, nil
}

// expand copies a node. The config's parser has already bounded the result.
func expand(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return expand(n.Alias)
	}
	out := tree{&yaml.Node{Kind: n.Kind, Tag: n.Tag, Value: n.Value, Style: n.Style}}
	for _, child := range n.Content {
		out.Content = append(out.Content, expand(child))
	}
	if merged := out.get("<<"); merged.Node != nil {
		out.remove("<<")
		for _, source := range merged.items() {
			for pair := range slices.Chunk(source.Content, 2) {
				if out.get(pair[0].Value).Node == nil {
					out.Content = append(out.Content, pair...)
				}
			}
		}
	}
	return out.Node
}

func (t tree) index(key string) int {
	if t.Node != nil && t.Kind == yaml.MappingNode {
		for i := 0; i < len(t.Content); i += 2 {
			if t.Content[i].Value == key {
				return i
			}
		}
	}
	return -1
}

// get returns a key's value. Its Node is nil if there is none.
func (t tree) get(key string) tree {
	if i := t.index(key); i >= 0 {
		return tree{t.Content[i+1]}
	}
	return tree{}
}

func (t tree) name() string { return t.get("name").Value }

// remove reports whether the key was there.
func (t tree) remove(key string) bool {
	i := t.index(key)
	if i >= 0 {
		t.Content = slices.Delete(t.Content, i, i+2)
	}
	return i >= 0
}

// setList gives a key a list, and removes it for an empty one.
func (t tree) setList(key string, items []tree) {
	if t.remove(key); len(items) == 0 {
		return
	}
	list := &yaml.Node{Kind: yaml.SequenceNode}
	for _, item := range items {
		list.Content = append(list.Content, item.Node)
	}
	t.Content = append(t.Content, text(key).Node, list)
}

// items lists a sequence. Any other value is a list of one.
func (t tree) items() []tree {
	switch {
	case t.Node == nil || t.Tag == "!!null":
		return nil
	case t.Kind != yaml.SequenceNode:
		return []tree{t}
	}
	var items []tree
	for _, n := range t.Content {
		items = append(items, tree{n})
	}
	return items
}

func text(s string) tree { return tree{&yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: s}} }

func texts(all []string) []tree {
	var items []tree
	for _, s := range all {
		items = append(items, text(s))
	}
	return items
}
