package edit

import (
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"
)

// Node is the path of a node, or of a map within it.
func Node(name string, keys ...string) Path { return append(Path{"nodes", name}, keys...) }

// Texts returns the plain values of the map at a path as they are written, so that 0755 stays 0755.
// It leaves out lists and maps. whole is false if it has left anything out, or if the map is shared through an anchor.
func Texts(source string, at Path) (texts map[string]string, whole bool) {
	texts = map[string]string{}
	file, err := parser.ParseBytes([]byte(source), 0)
	if err != nil || len(file.Docs) == 0 {
		return texts, false
	}
	m := walk(file.Docs[len(file.Docs)-1].Body, at)
	if m == nil {
		return texts, !Has(source, at)
	}
	whole = true
	for _, pair := range m.Values {
		switch value := pair.Value.(type) {
		case *ast.StringNode:
			texts[pair.Key.GetToken().Value] = value.Value
		case *ast.IntegerNode, *ast.FloatNode, *ast.BoolNode:
			texts[pair.Key.GetToken().Value] = value.GetToken().Value
		default:
			whole = false
		}
	}
	return texts, whole
}
