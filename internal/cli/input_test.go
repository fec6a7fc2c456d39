package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"smd/internal/config/yamlfile"
)

const smallConfig = "cluster: edge\nnodes: [{name: a}]\n"

func typing(text string) func(*app) {
	return func(a *app) { a.in = strings.NewReader(text) }
}

// With Windows' line ends, a file is larger than the text that the limit is for.
func TestALongConfigOnStandardInputIsReadToItsEnd(t *testing.T) {
	comment := "#" + strings.Repeat("x", 125) + "\r\n"
	text := smallConfig + strings.Repeat(comment, yamlfile.MaxSize/len(comment)+1) + "groups: [{name: g}]\r\n"
	got := new(fakeDaemon).smdAs(typing(text), "validate", "-")
	if got.code != 0 || !strings.Contains(got.out, "in 1 group") {
		t.Errorf("got %+v", got)
	}
}

// A socket, or another user's pipe, can be read but not opened again as /dev/stdin.
func TestAPlanIsReadFromTheStandardInputThatIsOpen(t *testing.T) {
	file := filepath.Join(t.TempDir(), "smd.yaml")
	if err := os.WriteFile(file, []byte(smallConfig), 0o600); err != nil {
		t.Fatal(err)
	}
	plan := "{name: p, stages: [{name: s, steps: [{name: one, run: [/bin/true]}]}]}"
	got := new(fakeDaemon).smdAs(typing(plan), "strategy", "create", "-", "--dry-run", "--config", file)
	if got.code != 0 || !strings.Contains(got.out, "with 1 step") {
		t.Errorf("got %+v", got)
	}
}

func TestValidateReadsStandardInput(t *testing.T) {
	piped := typing("\uFEFFcluster: edge\r\nnodes: [{name: a, address: \"10.0.0.1:7420\"}]\r\ngroups: [{name: g, services: [{name: s, exec: {command: [/bin/s]}}]}]\r\n")
	if r := serveStatus(t, healthyCluster("vim")).smdAs(piped, "validate", "-"); r.code != 0 || !strings.Contains(r.out, "standard input is valid") {
		t.Errorf("got %+v", r)
	}
}
