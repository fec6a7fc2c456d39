package systemd

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// receipts say how the runs of a lingering part have ended. systemd itself forgets that once a unit
// is inactive or starts again, so commands in a drop-in leave them, whether or not a guard is looking.
// Each is an empty directory, which takes no shell to make.
type receipts []string

const (
	// lastRun holds the receipts that the next start removes: stopRan, and the run's result.
	lastRun = "last/"
	// stopRan says that systemd has come to the end of ExecStop=.
	stopRan = lastRun + "stopped"
	// wentWell is the result of a run that systemd calls a success.
	wentWell = lastRun + "success"
	// endedAs begins the receipt of an ending.
	endedAs = "ended,"
	// killedInStop is smd's own, for a stop that it has cut off.
	killedInStop = "killed"
	// undone is an operator's word that the part's work has ended.
	undone = "undone"
)

func receiptDir(unit string) string { return besidePermit(unit, ".receipts") }

// receiptCommands returns the settings that leave a unit's receipts. They must come after its own.
func receiptCommands(unit string) string {
	dir := receiptDir(unit) + "/"
	return fmt.Sprintf("ExecCondition=-+rm -rf %[1]s\nExecStop=-+mkdir -p %[2]s\n"+
		"ExecStopPost=-+mkdir -p %[1]s${SERVICE_RESULT} %[3]s${SERVICE_RESULT},${EXIT_CODE},${EXIT_STATUS}\n",
		dir+lastRun, dir+stopRan, dir+endedAs)
}

func (c command) leavesReceipt() bool {
	return slices.ContainsFunc(c.args, func(arg string) bool {
		return strings.HasPrefix(arg, permitDir+"/") && strings.Contains(arg, ".receipts/"+lastRun)
	})
}

func readReceipts(unit string) (r receipts) {
	for _, sub := range []string{"", lastRun} {
		found, _ := os.ReadDir(filepath.Join(receiptDir(unit), sub))
		for _, f := range found {
			r = append(r, sub+f.Name())
		}
	}
	return r
}

func leaveReceipt(unit, name string) {
	_ = os.MkdirAll(filepath.Join(receiptDir(unit), name), 0o700)
}

func dropReceipts(unit string) { _ = os.RemoveAll(receiptDir(unit)) }

func (r receipts) has(name string) bool { return slices.Contains(r, name) }

// lastRunFailed reports whether the last run has left the unit failed.
func (r receipts) lastRunFailed() bool {
	return slices.ContainsFunc(r, func(name string) bool {
		result, last := strings.CutPrefix(name, lastRun)
		return last && name != stopRan && name != wentWell && result != "exec-condition"
	})
}

func (r receipts) endings() (all []ending) {
	for _, name := range r {
		if words := strings.Split(name, ","); strings.HasPrefix(name, endedAs) && len(words) == 4 {
			all = append(all, ending{result: words[1], code: words[2], status: words[3]})
		}
	}
	return all
}
