package api

import (
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"smd/internal/config"
	"smd/internal/state"
)

// A field with a closed set of words has an enum tag, which names where they are declared:
//
//	state.Admin         every constant of that type
//	state.Initial...    every constant in the same const block
//	state.Disabled      one constant
//	state.AlarmKinds()  one of wordLists
//	empty               the empty string
//	-                   nothing: despite its name, the field holds free text
//
// A name without a package is in this one. The constants are read from the
// source, so one that is added reaches the OpenAPI description by itself.

// wordLists has the sets of words that are not constants.
var wordLists = map[string][]string{
	"state.AlarmKinds()":   names(state.AlarmKinds(), func(k state.AlarmInfo) string { return k.Name }),
	"state.EventKinds()":   names(state.EventKinds(), func(k state.EventInfo) string { return k.Name }),
	"config.DriverKinds()": config.DriverKinds(),
	"httpStatus":           names(slices.Sorted(maps.Keys(httpStatus)), func(c Code) string { return string(c) }),
	"empty":                {""},
}

func names[T any](all []T, name func(T) string) []string {
	var found []string
	for _, item := range all {
		found = append(found, name(item))
	}
	return found
}

// closedNames are the names of fields that must have an enum tag.
var closedNames = []string{
	"action", "admin", "cause", "code", "desired", "driver", "impact", "kind",
	"mode", "phase", "role", "severity", "state", "status", "vote",
}

// fieldSchema is the schema of a field's type, with the field's enum.
func (d describer) fieldSchema(owner reflect.Type, f jsonField) object {
	schema := d.schema(f.Type)
	tag := f.Tag.Get("enum")
	if tag == "" && f.Type.Kind() == reflect.String && slices.Contains(closedNames, f.name) {
		d.t.Errorf("%s.%s needs an enum tag; see enums_test.go", owner.Name(), f.Name)
	}
	if tag == "" || tag == "-" {
		return schema
	}
	var words []string
	for source := range strings.FieldsSeq(tag) {
		found := d.words(source)
		if len(found) == 0 {
			d.t.Errorf("%s.%s takes its words from %s, which has none", owner.Name(), f.Name, source)
		}
		words = append(words, found...)
	}
	if items, isList := schema["items"].(object); isList {
		items["enum"] = words
	} else {
		schema["enum"] = words
	}
	return schema
}

func (d describer) words(source string) []string {
	if list, ok := wordLists[source]; ok {
		return list
	}
	source, wholeBlock := strings.CutSuffix(source, "...")
	dir, name, qualified := strings.Cut(source, ".")
	if !qualified {
		dir = "api"
		name = source
	}
	var words []string
	for _, block := range constBlocks(d.t, filepath.Join("..", dir)) {
		inBlock := wholeBlock && slices.ContainsFunc(block, func(c constant) bool { return c.name == name })
		for _, c := range block {
			if c.value != "" && (inBlock || c.name == name || c.typeName == name) {
				words = append(words, c.value)
			}
		}
	}
	return words
}

type constant struct{ name, typeName, value string }

// constBlocks reads the string constants of a package, block by block.
func constBlocks(t *testing.T, dir string) [][]constant {
	var blocks [][]constant
	for _, decl := range declarations(t, dir) {
		if decl.Tok != token.CONST {
			continue
		}
		var block []constant
		for _, spec := range decl.Specs {
			if c, ok := stringConstant(spec.(*ast.ValueSpec)); ok {
				block = append(block, c)
			}
		}
		blocks = append(blocks, block)
	}
	return blocks
}

func stringConstant(spec *ast.ValueSpec) (constant, bool) {
	if len(spec.Values) != 1 {
		return constant{}, false
	}
	value, err := strconv.Unquote(types.ExprString(spec.Values[0]))
	c := constant{name: spec.Names[0].Name, value: value}
	if spec.Type != nil {
		c.typeName = types.ExprString(spec.Type)
	}
	return c, err == nil
}
