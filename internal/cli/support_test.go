package cli

import (
	"archive/tar"
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"smd/internal/api"
)

func TestASupportBundleTakesWhatItCanGetAndMasksIt(t *testing.T) {
	d := serveStatus(t, inCrashLoop(healthyCluster("vim", "vim-api"), "vim"))
	d.events = []api.Event{{Output: "cannot use open-sesame or stored-only"}}
	dir := t.TempDir()
	config := filepath.Join(dir, "smd.yaml")
	file := filepath.Join(dir, "b.tar.gz")
	source := "{cluster: edge, nodes: [{name: a}], groups: [{name: g, services: [{name: vim, exec: {command: [vim], env: {TOKEN: open-sesame}}}]}]}"
	if err := os.WriteFile(config, []byte(source), 0o600); err != nil {
		t.Fatal(err)
	}
	if r := d.smd("support-bundle", "--config", config, "--out", file); r.code != 0 || strings.Count(r.err, "controller-1 does not answer") != 1 {
		t.Fatalf("got %+v", r)
	}
	parts := unpack(t, file)
	for name, want := range map[string]string{
		"status.json": "crash-loop", "events.json": "cannot use *** or ***", "config-stored.json": "--token", "config-file.json": `"TOKEN": "***"`,
		"logs/controller-0/vim-api.log": "login with password=***", "about.txt": "missing: output of vim on controller-1",
	} {
		if !strings.Contains(parts[name], want) {
			t.Errorf("%s lacks %q:\n%s", name, want, parts[name])
		}
	}
	if r := d.smd("support-bundle", "--out", file); r.code != 1 || len(unpack(t, file)) != len(parts) {
		t.Errorf("over an earlier bundle: %+v", r)
	}
}

func unpack(t *testing.T, file string) map[string]string {
	t.Helper()
	f, err := os.Open(file)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	unzipped, err := gzip.NewReader(f)
	if err != nil {
		t.Fatal(err)
	}
	parts := map[string]string{}
	archive := tar.NewReader(unzipped)
	for header, err := archive.Next(); err == nil; header, err = archive.Next() {
		data, _ := io.ReadAll(archive)
		parts[strings.TrimPrefix(header.Name, "smd-support/")] = string(data)
	}
	return parts
}
