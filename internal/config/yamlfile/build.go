package yamlfile

import (
	"strings"

	"smd/internal/text/say"

	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/token"
)

// builder turns the library's syntax tree into nodes.
type builder struct {
	file    *File
	anchors map[string]*node
	failed  bool
}

func (b *builder) fail(line int, format string, args ...any) *node {
	b.file.Errorf(line, format, args...)
	b.failed = true
	return &node{kind: null, line: line}
}

func (b *builder) build(from ast.Node) *node {
	n := b.convert(from)
	if n.weight > MaxExpanded {
		return b.fail(n.line, "with its aliases written out, this is larger than the limit of %d MiB", MaxExpanded>>20)
	}
	return n
}

func (b *builder) convert(from ast.Node) *node {
	line := lineOf(from)
	text := func(s string) *node { return &node{kind: scalar, line: line, text: s, weight: len(s) + 4} }
	switch from := from.(type) {
	case *ast.NullNode:
		return &node{kind: null, line: line, weight: 4}
	case *ast.StringNode:
		if from.Token.Type == token.StringType {
			b.checkPasted(line, from.Value, from.Token.Origin)
		}
		return text(from.Value)
	case *ast.LiteralNode:
		return text(from.Value.Value)
	case *ast.IntegerNode, *ast.FloatNode, *ast.BoolNode, *ast.InfinityNode, *ast.NanNode:
		return text(from.GetToken().Value) // as written: 0755 and 1.10 stay what they are
	case *ast.AnchorNode:
		n := b.build(from.Value)
		b.anchors[from.Name.GetToken().Value] = n
		return n
	case *ast.AliasNode:
		name := from.Value.GetToken().Value
		if n, ok := b.anchors[name]; ok {
			return n
		}
		return b.fail(line, "no anchor named %s ends above this alias", say.Quote(name))
	case *ast.TagNode:
		if tag := from.Start.Value; tag != "!!str" {
			return b.fail(line, "the YAML tag %s has no meaning here; if it is text, put quotes around it", say.Quote(tag))
		}
		return b.build(from.Value)
	case *ast.MappingKeyNode:
		return b.build(from.Value)
	case *ast.SequenceNode:
		n := &node{kind: list, line: line, weight: 4}
		for _, item := range from.Values {
			built := b.build(item)
			n.items = append(n.items, built)
			n.weight += built.weight
		}
		return n
	case *ast.MappingNode:
		return b.mapping(line, from.Values)
	case *ast.MappingValueNode:
		return b.mapping(line, []*ast.MappingValueNode{from})
	}
	return b.fail(line, "this is not valid YAML: unexpected %s", from.Type())
}

// checkPasted catches what web pages and word processors make of spaces and
// quotes. YAML would take it as part of the text.
func (b *builder) checkPasted(line int, unquoted, written string) {
	switch {
	case strings.Contains(strings.TrimSpace(written), "\t"): // the library would drop it
		b.fail(line, "%s holds a tab; use a space, or put quotes around it", say.Quote(strings.TrimSpace(written)))
	case strings.HasPrefix(unquoted, "\u00a0"):
		b.fail(line, "this line is indented with no-break spaces; use plain ones")
	case strings.HasSuffix(unquoted, "\u00a0"):
		b.fail(line, "%s ends with a no-break space; remove it", say.Quote(unquoted))
	case strings.IndexAny(unquoted, "“„‘") == 0:
		b.fail(line, "%s is in typographic quotes; use plain ones", say.Quote(unquoted))
	}
}

func (b *builder) mapping(line int, pairs []*ast.MappingValueNode) *node {
	if len(pairs) > MaxKeys {
		return b.fail(line, "this map has more than the limit of %d keys", MaxKeys)
	}
	n := &node{kind: mapping, line: line, weight: 4}
	first := map[string]int{}
	var merged []*node
	for _, pair := range pairs {
		at := lineOf(pair.Key)
		if pair.Key.IsMergeKey() {
			value := b.build(pair.Value)
			n.weight += value.weight
			merged = append(merged, b.mergeSources(at, value)...)
			continue
		}
		key, value := b.build(pair.Key), b.build(pair.Value)
		n.weight += key.weight + value.weight
		if key.kind != scalar {
			b.file.Errorf(at, "a key must be a single value, not %s", key.kind)
		} else if earlier, ok := first[key.text]; ok {
			b.file.Errorf(at, "the key %s is already set on line %d", say.Quote(key.text), earlier)
		} else {
			first[key.text] = at
			n.entries = append(n.entries, entry{key.text, at, value})
		}
	}
	if n.weight > MaxExpanded || b.failed {
		return n
	}
	// The map's own keys win, then those of the earliest source.
	for _, source := range merged {
		for _, e := range source.entries {
			if _, ok := first[e.key]; !ok {
				first[e.key] = e.line
				n.entries = append(n.entries, e)
			}
		}
	}
	return n
}

func (b *builder) mergeSources(line int, value *node) []*node {
	sources := []*node{value}
	if value.kind == list {
		sources = value.items
	}
	for _, s := range sources {
		if s.kind != mapping && !b.failed {
			b.file.Errorf(line, `"<<" merges maps, not %s`, s.kind)
			return nil
		}
	}
	return sources
}
