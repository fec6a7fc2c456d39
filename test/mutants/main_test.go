package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// A full run takes long and needs root, so this tells at once of a mutant that a change has outdated.
func TestEveryMutantMatchesItsTextAndNamesATest(t *testing.T) {
	t.Chdir("../..")
	seen := map[string]bool{}
	for _, m := range mutants {
		if seen[m.name] {
			t.Errorf("two mutants are called %s", m.name)
		}
		seen[m.name] = true
		for _, e := range m.edits() {
			if _, err := e.apply(""); err != nil {
				t.Errorf("%s: %v", m.name, err)
			}
		}
		if test, _, _ := strings.Cut(m.test, "/"); !hasTest(t, m.pkg, test) {
			t.Errorf("%s: %s has no %s", m.name, m.pkg, test)
		}
	}
}

func hasTest(t *testing.T, dir, pattern string) bool {
	declaration := regexp.MustCompile(`(?m)^func (` + strings.TrimSuffix(pattern, "$") + `)\(`)
	files, _ := filepath.Glob(filepath.Join(dir, "*_test.go")) // the pattern is well formed
	for _, file := range files {
		source, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		if declaration.Match(source) {
			return true
		}
	}
	return false
}
