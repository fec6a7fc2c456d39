// Mutants breaks each of smd's protections in turn, and checks that a test notices.
// It changes no file: the compiler reads the broken source from an overlay.
//
// Its arguments, if any, name the mutants to try.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// mutant is one protection, broken by replacing the only occurrence of a text.
type mutant struct {
	name, file, old, replacement string
	// The test of pkg that must fail, and words that show that it failed for the right reason.
	pkg, test, symptom string
}

func main() {
	tried, missed := 0, 0
	for _, m := range mutants {
		if len(os.Args) > 1 && !slices.Contains(os.Args[1:], m.name) {
			continue
		}
		tried++
		if evidence, err := m.try(); err != nil {
			missed++
			fmt.Printf("MISSED  %s: %v\n", m.name, err)
		} else {
			fmt.Printf("caught  %s, by %s\n        %.200s\n", m.name, m.test, evidence)
		}
	}
	fmt.Printf("%d of %d mutants were caught\n", tried-missed, tried)
	if missed > 0 || tried == 0 {
		os.Exit(1)
	}
}

// try returns the line with which the test convicted the mutant.
func (m mutant) try() (string, error) {
	dir, err := os.MkdirTemp("", "smd-mutant")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	overlay, err := m.writeOverlay(dir)
	if err != nil {
		return "", err
	}
	test := exec.Command("go", "test", "-overlay", overlay, "-tags", "chaos", "-count=1", "-run", "^"+m.test+"$", m.pkg)
	if strings.HasPrefix(m.pkg, "./test/") {
		binary := filepath.Join(dir, "smd")
		if out, err := exec.Command("go", "build", "-overlay", overlay, "-ldflags=-w", "-o", binary, "./cmd/smd").CombinedOutput(); err != nil {
			return "", fmt.Errorf("it does not compile: %s", out)
		}
		test.Env = append(os.Environ(), "SMD_TEST_BINARY="+binary)
	}
	out, err := test.CombinedOutput()
	if err == nil {
		return "", fmt.Errorf("%s did not fail (does it have root?): %s", m.test, out)
	}
	for line := range strings.Lines(string(out)) {
		if strings.Contains(line, m.symptom) && strings.Contains(string(out), "--- FAIL") {
			return strings.TrimSpace(line), nil
		}
	}
	return "", fmt.Errorf("%s failed, but without %q:\n%.2000s", m.test, m.symptom, out)
}

func (m mutant) writeOverlay(dir string) (string, error) {
	source, err := os.ReadFile(m.file)
	if err != nil {
		return "", err
	}
	if n := strings.Count(string(source), m.old); n != 1 {
		return "", fmt.Errorf("%s has %q %d times; bring the mutant up to date", m.file, m.old, n)
	}
	broken, overlay := filepath.Join(dir, "broken.go"), filepath.Join(dir, "overlay.json")
	table, err := json.Marshal(map[string]map[string]string{"Replace": {m.file: broken}})
	return overlay, errors.Join(err, os.Chmod(dir, 0o755), os.WriteFile(overlay, table, 0o644),
		os.WriteFile(broken, []byte(strings.Replace(string(source), m.old, m.replacement, 1)), 0o644))
}
