//go:build chaos

// Package model checks the rules of a takeover with the spin model checker.
package model

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"smd/internal/testenv"
)

var states = regexp.MustCompile(`\d+ states, stored`)

// verify searches all of a model's states, and returns spin's report.
func verify(t *testing.T, model string, macros ...string) string {
	t.Helper()
	path, err := filepath.Abs(model)
	if err != nil {
		t.Fatal(err)
	}
	var args []string
	for _, macro := range macros {
		args = append(args, "-D"+macro)
	}
	spin := exec.CommandContext(t.Context(), testenv.Program(t, "spin"), append(args, "-search", "-bfs", "-O0", path)...)
	spin.Dir = t.TempDir()
	report, err := spin.CombinedOutput()
	if err != nil || !states.Match(report) {
		t.Fatalf("spin failed: %v\n%s", err, report)
	}
	return string(report)
}

func TestTheModelsKeepThePromise(t *testing.T) {
	for _, args := range [][]string{{"takeover.pml"}, {"pair.pml"}, {"pair.pml", "SHARED"}} {
		t.Run(strings.Join(args, " "), func(t *testing.T) {
			report := verify(t, args[0], args[1:]...)
			if !strings.Contains(report, "errors: 0") || strings.Contains(report, "Search not completed") {
				t.Error(report)
			}
			t.Log(states.FindString(report))
		})
	}
}

func TestTheModelsBreakWithoutEachRule(t *testing.T) {
	for _, broken := range []struct{ model, macro, assertion string }{
		{"takeover.pml", "FROM_REPLY", "process"},
		{"takeover.pml", "TRUST_CONFIG", "mount"},
		{"takeover.pml", "GUARD_FIRST", "mount"},
		{"takeover.pml", "TRUST_DEVICE", "mount"},
		{"takeover.pml", "NO_OWN_CLOCK", "mount"},
		{"pair.pml", "RETRIES", "off[0]&&off[1]"},
		{"pair.pml", "FROM_NOTICE", "off[0]&&off[1]"},
	} {
		t.Run(broken.macro, func(t *testing.T) {
			report := verify(t, broken.model, broken.macro)
			violated := regexp.MustCompile(`assertion violated.*`).FindString(report)
			if !strings.Contains(violated, broken.assertion) {
				t.Error(report)
			}
			t.Log(violated)
		})
	}
}
