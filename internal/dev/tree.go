package dev

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/goccy/go-yaml"

	"smd/internal/config/yamlfile"
)

// A tree is a copy of a YAML value without aliases, so that editing one part changes no other.
// It is a single value, a list or a map. A nil tree is a value that is not set.
type tree struct {
	// text is a single value as it was written, so 1.10 and 007 stay what they are.
	text *string
	// children are a list's items or a map's values.
	children []*tree
	// keys is nil for a list. In a map it has the key of each child.
	keys []string
}

// parseTree reads a config as the daemon does.
func parseTree(source string) (*tree, error) {
	file, err := yamlfile.Parse("the config", []byte(source))
	if err != nil {
		return nil, err
	}
	return copyTree(file.Root()), nil
}

func copyTree(v yamlfile.Value) *tree {
	switch {
	case v.IsText():
		return text(v.Text(""))
	case v.IsList():
		t := &tree{}
		for _, item := range v.List(math.MaxInt) {
			t.children = append(t.children, copyTree(item))
		}
		return t
	case v.IsMap():
		t := &tree{keys: []string{}}
		for _, entry := range v.Entries() {
			t.add(entry.Key(), copyTree(entry))
		}
		return t
	}
	return nil
}

// MarshalYAML gives the tree to the YAML encoder.
func (t *tree) MarshalYAML() (any, error) {
	switch {
	case t.text != nil:
		return scalar(*t.text), nil
	case t.keys == nil:
		return t.children, nil
	}
	pairs := yaml.MapSlice{}
	for i, key := range t.keys {
		pairs = append(pairs, yaml.MapItem{Key: key, Value: t.children[i]})
	}
	return pairs, nil
}

// scalar is a single value that is written in quotes unless it is a simple word.
// Left to itself, the encoder writes control characters as they are, which no config may hold.
type scalar string

var simpleWord = regexp.MustCompile(`^[\w/][\w./-]*$`)

// MarshalYAML gives the text to the YAML encoder.
func (s scalar) MarshalYAML() ([]byte, error) {
	if simpleWord.MatchString(string(s)) && !strings.EqualFold(string(s), "null") {
		return []byte(s), nil
	}
	return []byte(strconv.Quote(string(s))), nil
}

// get returns a key's value, or nil.
func (t *tree) get(key string) *tree {
	if i := slices.Index(t.keys, key); i >= 0 {
		return t.children[i]
	}
	return nil
}

func (t *tree) name() string { return *t.get("name").text }

func (t *tree) add(key string, value *tree) {
	t.keys = append(t.keys, key)
	t.children = append(t.children, value)
}

// remove reports whether the key was there.
func (t *tree) remove(key string) bool {
	i := slices.Index(t.keys, key)
	if i >= 0 {
		t.keys = slices.Delete(t.keys, i, i+1)
		t.children = slices.Delete(t.children, i, i+1)
	}
	return i >= 0
}

// setList gives a key a list, and removes the key for an empty one.
func (t *tree) setList(key string, items []*tree) {
	t.remove(key)
	if len(items) > 0 {
		t.add(key, &tree{children: items})
	}
}

// items returns the items of a list. Any other value that is set counts as a list of one.
func (t *tree) items() []*tree {
	switch {
	case t == nil:
		return nil
	case t.text != nil || t.keys != nil:
		return []*tree{t}
	}
	return t.children
}

func text(s string) *tree { return &tree{text: &s} }

func texts(all []string) []*tree {
	var items []*tree
	for _, s := range all {
		items = append(items, text(s))
	}
	return items
}
