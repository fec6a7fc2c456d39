package agent

import (
	"crypto/rand"
	"os"
	"strings"

	"smd/internal/driver"
	"smd/internal/driver/host"
	"smd/internal/sys/clock"
	"smd/internal/text/textfile"
)

// A service that needs no lease outlives its guard, and is in no journal. So a file tells the next
// guard of its start. Otherwise an agent that has been deleted since would pass for one that never ran.

// thisGuard tells this program's files from those of earlier guards.
var thisGuard = rand.Text()

// startOf is how the file begins. The directory may outlast a boot, and the name may pass to another service.
func (a *Agent) startOf() string { return clock.BootID() + " " + a.service.Fingerprint() + " " }

// recallStart finds out, once, whether an earlier guard has left the service running.
func (a *Agent) recallStart(call host.Call) {
	if a.recalled || !a.service.NeedsNoLease() {
		return
	}
	a.recalled = true
	if text, err := textfile.Read(toolDirOf(call).started(a.service.Name), maxMemory); err == nil {
		guard, same := strings.CutPrefix(text, a.startOf())
		a.left = same && guard != thisGuard
	}
}

// rememberStart keeps the file in step with a result.
func (a *Agent) rememberStart(call host.Call, r driver.Result) {
	dir := toolDirOf(call)
	switch path := dir.started(a.service.Name); {
	case !a.service.NeedsNoLease():
	case call.Action == driver.Start && r.OK():
		dir.write(path, []byte(a.startOf()+thisGuard))
	case r.Presence == driver.Absent && (call.Action == driver.Stop && r.OK() || call.Action == driver.Probe && !a.history.Started):
		a.left = false
		_ = os.Remove(path)
	}
}

// wholeHistory includes a start by an earlier guard.
func (a *Agent) wholeHistory() History {
	if a.left {
		return History{Started: true, Promoted: a.history.Promoted}
	}
	return a.history
}
