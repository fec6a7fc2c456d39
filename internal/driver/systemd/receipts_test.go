package systemd

import (
	"errors"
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

// An earlier success would count a start that fails at once as a run that owes its stop.
func TestAStartVoidsTheLastResultAndKeepsTheEndings(t *testing.T) {
	dir := t.TempDir()
	const ending = endedAs + "success,exited,0"
	if err := errors.Join(changeReceipts([]string{dir, wentWell, ending}), changeReceipts([]string{dir})); err != nil {
		t.Fatal(err)
	}
	if left, _ := os.ReadDir(dir); len(left) != 1 || left[0].Name() != ending {
		t.Errorf("the start has left %v", left)
	}
}
