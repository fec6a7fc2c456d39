package agent

import (
	"strconv"
	"strings"
	"time"

	"smd/internal/driver"
	"smd/internal/driver/host"
	"smd/internal/sys/clock"
)

// maxAdvertised bounds what an agent can ask for.
const maxAdvertised = 24 * time.Hour

// units are those of Pacemaker. A bare number is in seconds.
var units = map[string]time.Duration{
	"": time.Second, "s": time.Second, "sec": time.Second, "ms": time.Millisecond, "msec": time.Millisecond,
	"m": time.Minute, "min": time.Minute, "h": time.Hour, "hr": time.Hour,
}

// parseTimeout returns zero for what it cannot read.
func parseTimeout(text string) time.Duration {
	text = strings.TrimSpace(text)
	unit := strings.TrimLeft(text, "0123456789")
	count, err := strconv.ParseUint(strings.TrimSuffix(text, unit), 10, 20)
	if err != nil {
		return 0
	}
	return min(time.Duration(count)*units[strings.ToLower(strings.TrimSpace(unit))], maxAdvertised)
}

// advertised is the longest timeout that the agent gives for an action, or zero.
func (m *metadata) advertised(name string) time.Duration {
	var longest time.Duration
	if m != nil {
		for _, action := range m.Actions {
			if action.Name == name {
				longest = max(longest, parseTimeout(action.Timeout))
			}
		}
	}
	return longest
}

// timeout is the config's, or the agent's own if that is longer and the config gives none.
func (a *Agent) timeout(call host.Call, action driver.Action, described *metadata) time.Duration {
	configured := host.Timeout(call.Service, action)
	o := call.Service.OCF
	if o == nil {
		return configured
	}
	isDefault := map[driver.Action]bool{
		driver.Start: o.Defaults.Start, driver.Stop: o.Defaults.Stop, driver.Probe: o.Defaults.Monitor,
		driver.Promote: o.Defaults.Promote, driver.Demote: o.Defaults.Demote,
	}
	if !isDefault[action] {
		return configured
	}
	return max(configured, a.inTimeForTakeover(call, action, described.advertised(actionName(o, action))))
}

func (a *Agent) notifyTimeout(call host.Call, described *metadata) time.Duration {
	return max(host.Timeout(call.Service, driver.Stop), a.inTimeForTakeover(call, call.Action, described.advertised("notify")))
}

// inTimeForTakeover shortens a stop after a lapse. Agents plan their kills by the
// timeout, and another node is about to assume that the service has stopped.
func (a *Agent) inTimeForTakeover(call host.Call, action driver.Action, timeout time.Duration) time.Duration {
	assumed := call.Service.OCF.Defaults.AssumedStop
	if deadline, _ := a.host.Lease(); assumed == 0 || clock.Now() < deadline || (action != driver.Stop && action != driver.Demote) {
		return timeout
	}
	return min(timeout, assumed)
}
