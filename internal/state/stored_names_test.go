package state

import (
	"cmp"
	"encoding"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
)

const storedNamesFile = "testdata/stored_names.txt"

// Nodes of two versions share one store during an upgrade, so a name that was
// ever stored must keep its spelling and its type. -update only adds lines.
func TestStoredNamesNeverChange(t *testing.T) {
	data, err := os.ReadFile(storedNamesFile)
	if err != nil {
		t.Fatal(err)
	}
	listed := strings.FieldsFunc(string(data), func(r rune) bool { return r == '\n' })
	current := storedNames()
	for _, name := range listed {
		if !slices.Contains(current, name) {
			t.Errorf("%q is no longer stored; give the field its old name with a json tag, and keep its type", name)
		}
	}
	if t.Failed() {
		return
	}
	if *update {
		if err := os.WriteFile(storedNamesFile, []byte(strings.Join(current, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
		return
	}
	for _, name := range current {
		if !slices.Contains(listed, name) {
			t.Errorf("%q is new; run this test with -update to add it to %s", name, storedNamesFile)
		}
	}
}

// storedNames lists the JSON path and type of each value in each table's records.
func storedNames() []string {
	var names []string
	for prefix, table := range new(View).tables() {
		value, _ := reflect.TypeOf(table).MethodByName("Value")
		names = append(names, jsonPaths(prefix+"*", value.Type.Out(0))...)
	}
	slices.Sort(names)
	return names
}

// jsonPaths follows the rules by which encoding/json names a type's parts.
func jsonPaths(path string, typ reflect.Type) []string {
	if typ.Implements(reflect.TypeFor[encoding.TextMarshaler]()) {
		return []string{path + " string"}
	}
	switch typ.Kind() {
	case reflect.Pointer:
		return jsonPaths(path, typ.Elem())
	case reflect.Slice, reflect.Array:
		return jsonPaths(path+"[]", typ.Elem())
	case reflect.Map:
		return jsonPaths(path+"{}", typ.Elem())
	case reflect.Struct:
		return fieldPaths(path, typ)
	default:
		return []string{path + " " + typ.Kind().String()}
	}
}

func fieldPaths(path string, typ reflect.Type) []string {
	var paths []string
	for i := range typ.NumField() {
		field := typ.Field(i)
		tag := field.Tag.Get("json")
		name, _, _ := strings.Cut(tag, ",")
		switch {
		case tag == "-":
		case field.Anonymous && name == "":
			paths = append(paths, jsonPaths(path, field.Type)...)
		case field.IsExported():
			paths = append(paths, jsonPaths(path+"."+cmp.Or(name, field.Name), field.Type)...)
		}
	}
	return paths
}
