package cli

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestTheDevConsoleTakesQuotes(t *testing.T) {
	for line, want := range map[string][]string{
		"  ":                               nil,
		`lock a  --reason="a long day"`:    {"lock", "a", "--reason=a long day"},
		`job run j -- sh -c 'echo "x"' ""`: {"job", "run", "j", "--", "sh", "-c", `echo "x"`, ""},
	} {
		if got, err := splitWords(line); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s gave %q, %v", line, got, err)
		}
	}
	if got, err := splitWords(`quit "`); err == nil || got != nil {
		t.Errorf("an open quote gave %q, %v", got, err)
	}
}

func TestDevNamesTheProgramSoThatItCanBeRun(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err == nil {
		err = os.WriteFile(dir+"/smd", nil, 0o700)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir)
	if onPath, other := typedAs(dir+"/smd"), typedAs("/clone/bin/smd"); onPath != "smd" || other != "/clone/bin/smd" {
		t.Errorf("got %q and %q", onPath, other)
	}
}
