package systemd

import (
	"os"
	"path/filepath"
	"testing"
)

// systemd would take the stump in /etc over the whole file of that name in /run.
func TestAFullDiskKeepsNoPartOfADropIn(t *testing.T) {
	full, other := t.TempDir(), t.TempDir()
	d := dropIn{unit: "db.service", file: namedDropIn, text: heading, dirs: []string{full, other}}
	if err := os.Mkdir(filepath.Dir(d.path(full)), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink("/dev/full", d.path(full)+"~"); err != nil {
		t.Fatal(err)
	}
	if path, _, err := d.write(); path != d.path(other) || err != nil {
		t.Fatalf("got %q and %v", path, err)
	}
	if _, err := os.Lstat(d.path(full)); err == nil {
		t.Error("the failed write has left a drop-in")
	}
}
