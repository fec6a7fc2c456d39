package yamlfile

import (
	"errors"
	"fmt"
	"regexp"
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

var blankWithTab = regexp.MustCompile(`(?m)^ *\t[ \t]*$`)

// parse returns the tree of Source, or nil after recording why there is none.
func (f *File) parse() (root *node) {
	// A file can come from the API, so a bug in the library must not end the daemon.
	defer func() {
		if recover() != nil {
			f.Errorf(1, "this is not valid YAML")
			root = nil
		}
	}()
	if !f.accepted && !f.fewEnoughMarks() {
		return nil
	}
	// The library takes a tab on a blank line for indentation.
	tokens := lexer.Tokenize(blankWithTab.ReplaceAllString(f.Source, "") + "\n")
	if !f.withinLimits(tokens) || !f.accepted && !f.fewEnoughEmpty(tokens) {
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
	root = b.build(body)
	if b.failed {
		return nil
	}
	return root
}

func (f *File) syntaxError(err error) {
	line := 1
	message := err.Error()
	if e, ok := errors.AsType[yaml.Error](err); ok && e.GetToken() != nil {
		line = e.GetToken().Position.Line
		message = e.GetMessage()
	}
	lines := strings.Split(f.Source, "\n")
	line = max(min(line, len(lines)), 1)
	text := lines[line-1]
	upToHere := strings.Join(lines[:line], "\n")
	switch {
	case strings.HasPrefix(strings.TrimLeft(text, " "), "\t"):
		message = "indent with spaces, not tabs"
	case strings.Contains(upToHere, "\u00a0"):
		message += fmt.Sprintf("; line %d has a no-break space where YAML needs a plain one",
			strings.Count(upToHere[:strings.LastIndex(upToHere, "\u00a0")], "\n")+1)
	case strings.HasPrefix(text, "```"):
		message = "remove the Markdown fence"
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
				top.keys++
				if top.keys > MaxKeys {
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
