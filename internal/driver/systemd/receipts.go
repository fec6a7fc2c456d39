package systemd

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// receipts say how the runs of a lingering part have ended. systemd itself forgets that once a unit
// starts again, so commands in a drop-in leave them, whether or not a guard is looking.
// Each is an empty directory.
type receipts []string

const (
	// lastRun holds the receipt that the next start removes: the run's result.
	lastRun = "last/"
	// wentWell is the result of a run that systemd calls a success.
	wentWell = lastRun + "success"
	// endedAs begins the receipt of an ending.
	endedAs = "ended,"
	// undone is an operator's word that the part's work has ended.
	undone = "undone"
)

func receiptDir(unit string) string { return besidePermit(unit, ".receipts") }

// ReceiptProgram is the name under which smd is ReceiptMain.
const ReceiptProgram = "smd-receipt"

// receiptCommands returns the settings that leave a unit's receipts. They must come after its own.
//
// They run as root with the unit's environment, which its user may be able to change.
// So they run smd, which is static and loads no library that a variable names.
func receiptCommands(unit string) string {
	self, _ := os.Executable()
	run := fmt.Sprintf("%q %s %s", "-+@"+strings.ReplaceAll(self, "%", "%%"), ReceiptProgram, receiptDir(unit))
	return "ExecCondition=" + run + "\n" +
		"ExecStopPost=" + run + " " + lastRun + "${SERVICE_RESULT} " + endedAs + "${SERVICE_RESULT},${EXIT_CODE},${EXIT_STATUS}\n"
}

// ReceiptMain leaves the named receipts in a directory. Without names, it removes those of the last run.
func ReceiptMain(args []string) (status int) {
	if err := changeReceipts(args); err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", ReceiptProgram, err)
		return 1
	}
	return 0
}

func changeReceipts(args []string) error {
	if len(args) == 0 {
		return errors.New("only systemd runs this program")
	}
	dir, names := args[0], args[1:]
	if len(names) == 0 {
		return os.RemoveAll(filepath.Join(dir, lastRun))
	}
	for _, name := range names {
		// The unit's environment can override systemd's words, and must not reach another receipt by them.
		if !filepath.IsLocal(name) || strings.Contains(name, "..") {
			return fmt.Errorf("%q is no receipt", name)
		}
		if err := os.MkdirAll(filepath.Join(dir, name), 0o700); err != nil {
			return err
		}
	}
	return nil
}

func (c command) leavesReceipt() bool { return len(c.args) > 0 && c.args[0] == ReceiptProgram }

func readReceipts(unit string) (r receipts) {
	for _, sub := range []string{"", lastRun} {
		found, _ := os.ReadDir(filepath.Join(receiptDir(unit), sub))
		for _, f := range found {
			r = append(r, sub+f.Name())
		}
	}
	return r
}

func dropReceipts(unit string) { _ = os.RemoveAll(receiptDir(unit)) }

func (r receipts) has(name string) bool { return slices.Contains(r, name) }

func (r receipts) endings() (all []ending) {
	for _, name := range r {
		if words := strings.Split(name, ","); strings.HasPrefix(name, endedAs) && len(words) == 4 {
			all = append(all, ending{result: words[1], code: words[2], status: words[3]})
		}
	}
	return all
}
