package systemd

import (
	"os"
	"testing"
)

func TestAUnitsEnvironmentCannotSpeakForTheOperator(t *testing.T) {
	dir := t.TempDir()
	err := changeReceipts([]string{dir, lastRun + "../" + undone})
	if left, _ := os.ReadDir(dir); err == nil || len(left) > 0 {
		t.Errorf("it has left %v", left)
	}
}
