package rig

import (
	"os/exec"
	"strings"
	"testing"

	"smd/internal/testenv"
)

// Must ends the test on an error.
func Must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// WantText fails the test unless a text has each of the parts. The test goes on.
func WantText(tb testing.TB, what, text string, parts ...string) {
	tb.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			tb.Errorf("%s lacks %q:\n%s", what, part, text)
		}
	}
}

// Shellcheck fails the test if shellcheck objects to one of the repository's scripts.
func Shellcheck(tb testing.TB, scripts ...string) {
	tb.Helper()
	cmd := exec.Command(testenv.Program(tb, "shellcheck"), scripts...)
	cmd.Dir = RepoFile(tb, "")
	if out, err := cmd.CombinedOutput(); err != nil {
		tb.Errorf("%v\n%s", err, out)
	}
}
