package datadir

import (
	"os"
	"testing"
)

func TestADirectoryKeepsItsIdentityAndACopyHasAnother(t *testing.T) {
	dir := t.TempDir()
	first := Identity(dir, "first")
	if again := Identity(dir, "after the store has rejoined"); again != first {
		t.Errorf("the identity went from %+v to %+v", first, again)
	}
	copied := t.TempDir()
	if err := os.CopyFS(copied, os.DirFS(dir)); err != nil {
		t.Fatal(err)
	}
	if clone := Identity(copied, "first"); clone.Continues(first) {
		t.Errorf("the copy %+v passes for %+v", clone, first)
	}
}
