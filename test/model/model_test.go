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

var states = regexp.MustCompile(`\S+ states, stored`)

// verify searches all states of a variant, which is a model's file and then its macros. It returns spin's report.
func verify(t *testing.T, variant string) string {
	t.Helper()
	words := strings.Fields(variant)
	path, err := filepath.Abs(words[0])
	if err != nil {
		t.Fatal(err)
	}
	var args []string
	for _, macro := range words[1:] {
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
	for _, variant := range []string{"takeover.pml", "pair.pml", "pair.pml SHARED", "pair.pml FLAPS", "pair.pml FLAPS SHARED"} {
		t.Run(variant, func(t *testing.T) {
			report := verify(t, variant)
			if !strings.Contains(report, "errors: 0") || strings.Contains(report, "Search not completed") {
				t.Error(report)
			}
			t.Log(states.FindString(report))
		})
	}
}

func TestTheModelsBreakWithoutEachRule(t *testing.T) {
	for _, broken := range []struct{ variant, assertion string }{
		{"takeover.pml FROM_REPLY", "process"},
		{"takeover.pml TRUST_CONFIG", "mount"},
		{"takeover.pml GUARD_FIRST", "mount"},
		{"takeover.pml TRUST_DEVICE", "mount"},
		{"takeover.pml NO_OWN_CLOCK", "mount"},
		{"pair.pml RETRIES", "off[0]&&off[1]"},
		{"pair.pml FROM_NOTICE", "off[0]&&off[1]"},
		{"pair.pml FLAPS NO_HOLD", "off[0]&&off[1]"},
		{"pair.pml FLAPS SHARED NO_DOUBT", "off[0]"},
	} {
		t.Run(broken.variant, func(t *testing.T) {
			report := verify(t, broken.variant)
			violated := regexp.MustCompile(`assertion violated.*`).FindString(report)
			if !strings.Contains(violated, broken.assertion) {
				t.Error(report)
			}
			t.Log(violated)
		})
	}
}
