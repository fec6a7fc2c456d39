package structure

import (
	"io/fs"
	"slices"
	"strings"
	"testing"
)

// layers lists the top-level folders of internal/, from the top down. A folder
// may import those on later lines, and none on its own line or an earlier one.
var layers = [][]string{
	{"cli"},
	{"daemon", "sim", "dev", "rescue", "starlingx", "support", "jobrun", "crmtools"},
	{"web", "metrics"},
	{"status", "datadir"},
	{"api", "engine"},
	{"strategy", "reconfig"},
	{"maintenance", "notice"},
	{"services", "swact"},
	{"health", "attribute", "trust", "replica"},
	{"state", "guard"},
	{"ha"},
	{"driver"},
	{"config"},
	{"kube"},
	{"sys", "text", "version", "testenv"},
}

// layerOf returns the index of a folder's layer, or -1.
func layerOf(folder string) int {
	return slices.IndexFunc(layers, func(layer []string) bool { return slices.Contains(layer, folder) })
}

// topFolder returns the first folder of a path after a prefix, and whether the path has that prefix.
func topFolder(path, prefix string) (string, bool) {
	rest, ok := strings.CutPrefix(path, prefix)
	folder, _, _ := strings.Cut(rest, "/")
	return folder, ok
}

func TestEveryFolderHasOneLayer(t *testing.T) {
	entries, err := fs.ReadDir(repository, "internal")
	if err != nil {
		t.Fatal(err)
	}
	unmatched := slices.Concat(layers...)
	for _, entry := range entries {
		if i := slices.Index(unmatched, entry.Name()); i >= 0 {
			unmatched = slices.Delete(unmatched, i, i+1)
		} else if entry.IsDir() {
			t.Errorf("internal/%s is in no layer; add it to the list in layers_test.go", entry.Name())
		}
	}
	for _, folder := range unmatched {
		t.Errorf("internal/%s is listed twice in layers_test.go, or does not exist", folder)
	}
}

// A test file may import upwards, to drive its package through a higher one.
func TestImportsRunOneWay(t *testing.T) {
	for _, file := range parseTree(t, "internal") {
		from, _ := topFolder(file.path, "internal/")
		if file.isTest() {
			continue
		}
		for _, spec := range file.Imports {
			to, internal := topFolder(importPath(spec), "smd/internal/")
			if internal && to != from && layerOf(to) <= layerOf(from) {
				t.Errorf("%s imports %s, but %s is not below %s in the list in layers_test.go", file.at(spec), importPath(spec), to, from)
			}
		}
	}
}
