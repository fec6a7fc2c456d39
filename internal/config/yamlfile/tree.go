package yamlfile

import (
	"errors"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
)

type kind string

const (
	null    kind = "nothing"
	scalar  kind = "a single value"
	list    kind = "a list"
	mapping kind = "a map"
)

// node is a value with its aliases and merge keys resolved. Aliases share nodes.
type node struct {
	kind    kind
	line    int
	text    string
	items   []*node
	entries []entry
	// weight is about the size in bytes of the value written out without aliases.
	weight int
}

type entry struct {
	key   string
	line  int
	value *node
}

// parse returns the tree of Source, or nil after recording why there is none.
func (f *File) parse() (root *node) {
	// A file can come from the API, so a bug in the library must not end the daemon.
	defer func() {
		if recover() != nil {
			f.Errorf(1, "this is not valid YAML")
			root = nil
		}
	}()
	tokens := lexer.Tokenize(f.Source + "\n")
	if !f.withinLimits(tokens) {
		return nil
	}
	parsed, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if err != nil {
		f.syntaxError(err)
		return nil
	}
	body := f.onlyDocument(parsed)
	if body == nil {
		return nil
	}
	b := builder{file: f, anchors: map[string]*node{}}
	if root = b.build(body); b.failed {
		return nil
	}
	return root
}

func (f *File) syntaxError(err error) {
	line, message := 1, err.Error()
	if e, ok := errors.AsType[yaml.Error](err); ok && e.GetToken() != nil {
		line, message = e.GetToken().Position.Line, e.GetMessage()
	}
	lines := strings.Split(f.Source, "\n")
	line = max(min(line, len(lines)), 1)
	text := lines[line-1]
	switch indent := text[:len(text)-len(strings.TrimLeft(text, " \t\u00a0"))]; {
	case strings.Contains(indent, "\t"):
		message = "indent with spaces, not tabs"
	case strings.Contains(indent, "\u00a0"):
		message = "indent with plain spaces, not no-break spaces"
	case strings.Contains(text, "${") && strings.ContainsAny(strings.Split(text, "${")[0], "[{"):
		message += `; inside [] or {}, put quotes around a value with "${"`
	}
	f.Errorf(line, "this is not valid YAML: %.200s", message)
}

func (f *File) onlyDocument(parsed *ast.File) ast.Node {
	var body ast.Node
	for _, doc := range parsed.Docs {
		if doc.Body == nil || doc.Body.Type() == ast.DirectiveType {
			continue
		}
		if body != nil {
			f.Errorf(lineOf(doc.Body), `a second YAML document starts here; remove the "---" before it`)
			return nil
		}
		body = doc.Body
	}
	if body == nil {
		f.Errorf(1, "the file is empty")
	}
	return body
}

// withinLimits refuses deep nesting and long maps before the parser sees them:
// its cost is quadratic in both.
func (f *File) withinLimits(tokens token.Tokens) bool {
	type level struct{ column, keys int }
	var blocks []level
	flow := 0
	for _, t := range tokens {
		isKey := t.Next != nil && t.Next.Type == token.MappingValueType
		switch {
		case t.Type == token.SequenceStartType || t.Type == token.MappingStartType:
			flow++
		case t.Type == token.SequenceEndType || t.Type == token.MappingEndType:
			flow = max(flow-1, 0)
		case flow == 0 && (isKey || t.Type == token.SequenceEntryType || t.Type == token.MappingKeyType):
			for len(blocks) > 0 && blocks[len(blocks)-1].column > t.Position.Column {
				blocks = blocks[:len(blocks)-1]
			}
			if len(blocks) == 0 || blocks[len(blocks)-1].column < t.Position.Column {
				blocks = append(blocks, level{column: t.Position.Column})
			}
			if top := &blocks[len(blocks)-1]; t.Type != token.SequenceEntryType {
				if top.keys++; top.keys > MaxKeys {
					f.Errorf(t.Position.Line, "this map has more than the limit of %d keys", MaxKeys)
					return false
				}
			}
		}
		if len(blocks)+flow > MaxDepth {
			f.Errorf(t.Position.Line, "this is nested deeper than the limit of %d levels", MaxDepth)
			return false
		}
	}
	return true
}

func lineOf(n ast.Node) int { return n.GetToken().Position.Line }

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
		return b.fail(line, "no anchor named %s ends above this alias", Quote(name))
	case *ast.TagNode:
		if tag := from.Start.Value; tag != "!!str" {
			return b.fail(line, "the YAML tag %s has no meaning here; if it is text, put quotes around it", Quote(tag))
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
			b.file.Errorf(at, "the key %s is already set on line %d", Quote(key.text), earlier)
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
