// Package edit changes single keys in a config's text, and leaves its comments and layout as they are.
package edit

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"
)

// ErrNotFound means that the text has nothing at a path.
var ErrNotFound = errors.New("it is not in the config")

// Path leads to a map. In a map a step is a key, and in a list it is an item's name.
type Path []string

// Group is the path of a group.
func Group(name string) Path { return Path{"groups", name} }

// Service is the path of a service, or of a map within it.
func Service(group, name string, keys ...string) Path {
	return append(Path{"groups", group, "services", name}, keys...)
}

// Value is what a key can be set to.
type Value interface {
	string | bool | map[string]string
}

// Has reports whether there is a map at a path.
func Has(source string, at Path) bool {
	_, found := lookUp(decode(source), at)
	return found
}

// HasKey reports whether the map at a path has a key.
func HasKey(source string, at Path, key string) bool {
	m, _ := lookUp(decode(source), at)
	return m[key] != nil
}

// GroupOf names the group that lists a service, provisioned or not.
func GroupOf(source, service string) string {
	root, _ := lookUp(decode(source), nil)
	groups, _ := root["groups"].([]any)
	for _, item := range groups {
		if _, found := lookUp(item, Path{"services", service}); found {
			return fmt.Sprint(item.(map[string]any)["name"])
		}
	}
	return ""
}

// Set gives a key of the map at a path a value. The source must be a valid config's.
func Set[T Value](source string, at Path, key string, value T) (string, error) {
	written, _ := json.Marshal(value) // JSON is YAML too, and fits on one line
	want := decode(source)
	target, found := lookUp(want, at)
	if !found {
		return "", ErrNotFound
	}
	next := decode(string(written))
	if reflect.DeepEqual(target[key], next) {
		return source, nil
	}
	target[key] = next
	edited := rewrite(source, at, key, string(written))
	// Whatever the layout, the edit must mean this one change.
	if !reflect.DeepEqual(decode(edited), want) {
		return "", fmt.Errorf("cannot set %s of %s in this layout, as when it is shared through an anchor; edit the config by hand", key, strings.Join(at, "/"))
	}
	return edited, nil
}

// decode returns plain data that shares nothing, or nil.
func decode(source string) (data any) {
	if text, err := yaml.YAMLToJSON([]byte(source)); err == nil {
		_ = json.Unmarshal(text, &data)
	}
	return data
}

func lookUp(data any, at Path) (map[string]any, bool) {
	for _, step := range at {
		switch here := data.(type) {
		case map[string]any:
			data = here[step]
		case []any:
			i := slices.IndexFunc(here, func(item any) bool {
				m, _ := item.(map[string]any)
				return fmt.Sprint(m["name"]) == step
			})
			if i < 0 {
				return nil, false
			}
			data = here[i]
		default:
			return nil, false
		}
	}
	m, ok := data.(map[string]any)
	return m, ok
}

func pairOf(m *ast.MappingNode, key string) *ast.MappingValueNode {
	if i := slices.IndexFunc(m.Values, func(p *ast.MappingValueNode) bool { return p.Key.GetToken().Value == key }); i >= 0 {
		return m.Values[i]
	}
	return nil
}

func walk(node ast.Node, at Path) *ast.MappingNode {
	switch n := node.(type) {
	case *ast.AnchorNode:
		return walk(n.Value, at)
	case *ast.MappingNode:
		if len(at) == 0 {
			return n
		} else if pair := pairOf(n, at[0]); pair != nil {
			return walk(pair.Value, at[1:])
		}
	case *ast.SequenceNode:
		for _, item := range n.Values {
			if m := walk(item, nil); m != nil && len(at) > 0 {
				if name := pairOf(m, "name"); name != nil && name.Value.GetToken().Value == at[0] {
					return walk(m, at[1:])
				}
			}
		}
	}
	return nil
}

// rewrite returns the source as it is if it cannot find the place.
func rewrite(source string, at Path, key, value string) string {
	file, err := parser.ParseBytes([]byte(source), 0)
	if err != nil || len(file.Docs) == 0 {
		return source
	}
	m := walk(file.Docs[len(file.Docs)-1].Body, at)
	if m == nil || len(m.Values) == 0 {
		return source
	}
	pair := pairOf(m, key)
	entry := key + ": " + value
	if pair != nil {
		from, to := extent(source, pair, m.IsFlowStyle)
		return source[:from] + entry + source[to:]
	}
	_, end := extent(source, m.Values[0], m.IsFlowStyle)
	if m.IsFlowStyle {
		return source[:end] + ", " + entry + source[end:]
	}
	end += strings.IndexByte(source[end:]+"\n", '\n')
	return source[:end] + "\n" + strings.Repeat(" ", m.Values[0].Key.GetToken().Position.Column-1) + entry + source[end:]
}
