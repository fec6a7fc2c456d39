// Mutants breaks each of smd's protections in turn, and checks that a test notices.
// It changes no file: the compiler reads the broken source from an overlay.
//
// Its arguments, if any, name the mutants to try.
package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// mutant is one protection, broken by replacing the only occurrence of a text.
type mutant struct {
	name, file, old, replacement string
	// The test of pkg that must fail, and words that show that it failed for the right reason.
	pkg, test, symptom string
	// also breaks a second protection that would make up for the first.
	also edit
	// effort is a flag that lets a random test try for longer than it does by default.
	effort string
}

type edit struct{ file, old, replacement string }

func (m mutant) edits() []edit {
	edits := []edit{{m.file, m.old, m.replacement}}
	if m.also.file != "" {
		edits = append(edits, m.also)
	}
	return edits
}

// apply returns the broken text of the file. It is read from an earlier edit's copy, if there is one.
func (e edit) apply(earlier string) (string, error) {
	source, err := os.ReadFile(cmp.Or(earlier, e.file))
	if err != nil {
		return "", err
	}
	if n := strings.Count(string(source), e.old); n != 1 {
		return "", fmt.Errorf("%s has %q %d times; bring the mutant up to date", e.file, e.old, n)
	}
	return strings.Replace(string(source), e.old, e.replacement, 1), nil
}

func main() {
	chosen, err := choose(os.Args[1:])
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(2)
	}
	var caught atomic.Int64
	var running errgroup.Group
	// Many tests mostly wait, so one more than there are cores keeps the compiler busy.
	running.SetLimit(runtime.GOMAXPROCS(0) + 1)
	for _, m := range chosen {
		running.Go(func() error {
			evidence, err := m.try()
			if err != nil {
				fmt.Printf("MISSED  %s: %v\n", m.name, err)
				return err
			}
			caught.Add(1)
			fmt.Printf("caught  %s, by %s\n        %.200s\n", m.name, m.test, evidence)
			return nil
		})
	}
	err = running.Wait()
	fmt.Printf("%d of %d mutants were caught\n", caught.Load(), len(chosen))
	if err != nil {
		os.Exit(1)
	}
}

// choose returns the named mutants, or all if none is named.
func choose(names []string) ([]mutant, error) {
	if len(names) == 0 {
		return mutants, nil
	}
	var chosen []mutant
	for _, name := range names {
		i := slices.IndexFunc(mutants, func(m mutant) bool { return m.name == name })
		if i < 0 {
			return nil, fmt.Errorf("no mutant is called %q; their names are in test/mutants", name)
		}
		chosen = append(chosen, mutants[i])
	}
	return chosen, nil
}

// errEscaped says that the test ran, and did not show the symptom.
var errEscaped = errors.New("it escaped")

// try returns the line with which the test convicted the mutant.
func (m mutant) try() (string, error) {
	evidence, err := m.runTest(m.edits())
	if err != nil || m.also.file == "" {
		return evidence, err
	}
	// If the second edit gives the symptom by itself, the test says nothing of the first.
	_, err = m.runTest([]edit{m.also})
	switch {
	case err == nil:
		return "", errors.New("its second edit alone gives the symptom")
	case errors.Is(err, errEscaped):
		return evidence, nil
	}
	return "", fmt.Errorf("with its second edit alone: %w", err)
}

// runTest runs the mutant's test on the edited source, and returns the line that shows the symptom.
func (m mutant) runTest(edits []edit) (string, error) {
	dir, err := os.MkdirTemp("", "smd-mutant")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	overlay, err := writeOverlay(dir, edits)
	if err != nil {
		return "", err
	}
	test := exec.Command("go", "test", "-overlay", overlay, "-tags", "chaos", "-vet=off", "-count=1", "-run", "^"+m.test+"$", m.pkg)
	if m.effort != "" {
		test.Args = append(test.Args, m.effort)
	}
	if strings.HasPrefix(m.pkg, "./test/") {
		binary := filepath.Join(dir, "smd")
		if out, err := exec.Command("go", "build", "-overlay", overlay, "-ldflags=-w", "-o", binary, "./cmd/smd").CombinedOutput(); err != nil {
			return "", fmt.Errorf("it does not compile: %s", out)
		}
		test.Env = append(os.Environ(), "SMD_TEST_BINARY="+binary, "SMD_TEST_OVERLAY="+overlay)
	}
	out, err := test.CombinedOutput()
	if err == nil {
		return "", fmt.Errorf("%w: %s did not fail (does it have root?): %s", errEscaped, m.test, out)
	}
	if strings.Contains(string(out), "[build failed]") {
		return "", fmt.Errorf("it does not compile: %s", out)
	}
	for line := range strings.Lines(string(out)) {
		if strings.Contains(line, m.symptom) && strings.Contains(string(out), "--- FAIL") {
			return strings.TrimSpace(line), nil
		}
	}
	return "", fmt.Errorf("%w: %s failed, but without %q:\n%.2000s", errEscaped, m.test, m.symptom, out)
}

func writeOverlay(dir string, edits []edit) (string, error) {
	replace := map[string]string{}
	for i, e := range edits {
		broken, err := e.apply(replace[e.file])
		if err != nil {
			return "", err
		}
		replace[e.file] = filepath.Join(dir, fmt.Sprint("broken", i, ".go"))
		if err := os.WriteFile(replace[e.file], []byte(broken), 0o644); err != nil {
			return "", err
		}
	}
	overlay := filepath.Join(dir, "overlay.json")
	table, err := json.Marshal(map[string]map[string]string{"Replace": replace})
	return overlay, errors.Join(err, os.Chmod(dir, 0o755), os.WriteFile(overlay, table, 0o644))
}
