package agent

import (
	"fmt"

	"smd/internal/config"
	"smd/internal/driver"
	"smd/internal/driver/host"
	"smd/internal/sys/proc"
)

// The exit codes. Those up to 7 also hold for an init script, except in its status action.
const (
	success       = 0
	badArguments  = 2
	unimplemented = 3
	notInstalled  = 5
	notConfigured = 6
	notRunning    = 7

	runningPromoted  = 8
	failedPromoted   = 9
	degraded         = 190
	degradedPromoted = 191

	// SM's own: one for each of dataConditions as a standby, then one for each as the active.
	firstDataCode = 32
)

var dataConditions = []string{"data-inconsistent", "data-outdated", "data-consistent", "data-syncing", "data-standalone"}

var codeNames = map[int]string{
	1: "error", badArguments: "invalid arguments", unimplemented: "not implemented", 4: "insufficient privileges",
	notInstalled: "not installed", notConfigured: "not configured", notRunning: "not running",
}

var ocfNames = map[int]string{
	runningPromoted: "promoted", failedPromoted: "failed while promoted", degraded: "degraded", degradedPromoted: "promoted but degraded",
}

// unfit reports whether a code says that the service cannot run here as it is.
func unfit(code int) bool { return code >= badArguments && code <= notConfigured }

// verdict says what an exit code means. A code of -1 is a death by a signal.
func verdict(s *config.Service, h History, action driver.Action, code int) driver.Result {
	switch {
	case action == driver.Probe && s.OCF == nil:
		return lsbStatus(code)
	case action == driver.Probe:
		return monitored(s, h, code)
	case code == success:
		return host.Healthy(goal(action))
	case action == driver.Stop || action == driver.Demote:
		// An agent that refuses to start a service refuses to stop it too, and that must block no takeover.
		if code == notRunning || (code == notInstalled && !h.Started) || (unfit(code) && h.Unfit) {
			return host.Healthy(driver.Absent)
		}
	}
	r := host.Failed(driver.Unknown, "")
	if s.OCF != nil && code != notRunning {
		r = state(s, code)
	}
	if code == degraded && action == driver.Promote {
		r.Presence = driver.Promoted
	}
	if r.Presence != goal(action) {
		r.Health = driver.Failed
	}
	r.Hopeless = unfit(code)
	return r
}

func goal(action driver.Action) driver.Presence {
	switch action {
	case driver.Stop:
		return driver.Absent
	case driver.Promote:
		return driver.Promoted
	default:
		return driver.Running
	}
}

// state reads an OCF code as a description of the service.
func state(s *config.Service, code int) driver.Result {
	promoted := driver.Running
	if s.Promotable() {
		promoted = driver.Promoted
	}
	switch data := code - firstDataCode; {
	case code == success:
		return host.Healthy(driver.Running)
	case code == notRunning:
		return host.Healthy(driver.Absent)
	case code == runningPromoted:
		return host.Healthy(promoted)
	case code == failedPromoted:
		return host.Failed(promoted, "")
	case code == degraded:
		return driver.Result{Presence: driver.Running, Health: driver.Degraded}
	case code == degradedPromoted:
		return driver.Result{Presence: promoted, Health: driver.Degraded}
	case data >= 0 && data < 2*len(dataConditions):
		r := driver.Result{Presence: driver.Running, Health: driver.Degraded, Condition: dataConditions[data%len(dataConditions)]}
		r.Reason = r.Condition
		if data >= len(dataConditions) {
			r.Presence = promoted
		}
		return r
	}
	return host.Failed(driver.Unknown, "")
}

func monitored(s *config.Service, h History, code int) driver.Result {
	r := state(s, code)
	switch {
	case unfit(code) && !h.Started:
		// On a standby, what the service needs is often not there.
		return host.Healthy(driver.Absent)
	case code == unimplemented && h.Promoted:
		return host.Healthy(driver.Promoted)
	case code == unimplemented:
		return host.Healthy(driver.Running)
	case h.Promoted && r.Presence == driver.Running:
		r.Health = driver.Failed
		r.Reason = "no longer promoted"
	}
	r.Hopeless = unfit(code)
	return r
}

func lsbStatus(code int) driver.Result {
	switch code {
	case 0, 160:
		return host.Healthy(driver.Running)
	case 1, 2:
		return host.Failed(driver.Absent, "dead, with its pid or lock file left")
	case 3:
		return driver.Result{Presence: driver.Absent, Health: driver.Healthy, Reason: "not running"}
	case 4:
		return host.Unsure("status unknown")
	case 161: // from StarlingX's openldap script, like 160
		return driver.Result{Presence: driver.Running, Health: driver.Degraded, Condition: "FD-limit-reached"}
	}
	return host.Failed(driver.Unknown, "")
}

// explain puts an exit into words, such as "its start action exited with status 5 (not installed)".
func explain(s *config.Service, action driver.Action, name string, status proc.Status, meaning string) string {
	if meaning == "" && (s.OCF != nil || action != driver.Probe) {
		meaning = codeNames[status.Code()]
	}
	if meaning == "" && s.OCF != nil {
		meaning = ocfNames[status.Code()]
	}
	text := fmt.Sprintf("its %s action %s", name, status)
	if meaning != "" {
		text += " (" + meaning + ")"
	}
	return text
}
