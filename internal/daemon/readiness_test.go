package daemon

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"smd/internal/config"
)

func TestAFileThatCannotBeLookedAtCountsAgainstTheNode(t *testing.T) {
	dir := t.TempDir()
	file, loop := filepath.Join(dir, "file"), filepath.Join(dir, "loop")
	if err := os.WriteFile(file, nil, 0o644); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink(loop, loop); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		files config.Readiness
		want  string
	}{
		{config.Readiness{Require: []string{file}, Forbid: []string{dir + "/absent", file + "/below"}}, ""},
		{config.Readiness{Require: []string{file, dir + "/absent"}}, dir + "/absent does not exist"},
		{config.Readiness{Forbid: []string{file}}, file + " exists"},
		{config.Readiness{Forbid: []string{loop}}, "cannot tell whether " + loop + " exists: too many levels of symbolic links"},
	} {
		if got := lookAtReadiness(c.files).Obstacle; got != c.want {
			t.Errorf("%v gives %q, want %q", c.files, got, c.want)
		}
	}
}

func TestOnlyAGateThatClosesOnAReadyNodeIsInDoubt(t *testing.T) {
	dir := t.TempDir()
	with := func(gate string) *config.Config {
		cfg, err := config.Parse("config", []byte("cluster: c\nnodes: [{name: a}]\n"+strings.ReplaceAll(gate, "DIR", dir)))
		if err != nil {
			t.Fatal(err)
		}
		return cfg
	}
	const open, closed, closedToo = "readiness: {require: DIR}", "readiness: {require: DIR/absent}", "readiness: {forbid: DIR}"
	for _, c := range []struct {
		old, next string
		doubted   bool
	}{{"", closed, true}, {open, closed, true}, {"", open, false}, {closed, closedToo, false}, {closed, "", false}} {
		if got := closedByChange(with(c.old), with(c.next), "a"); (len(got) > 0) != c.doubted {
			t.Errorf("from %q to %q: %q", c.old, c.next, got)
		}
	}
}
