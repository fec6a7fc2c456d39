package agent

import (
	"context"
	"fmt"

	"smd/internal/driver"
	"smd/internal/driver/host"
	"smd/internal/driver/output"
)

// reload calls the agent's or the script's reload action.
func (a *Agent) reload(ctx context.Context, call host.Call) driver.Result {
	described, _ := a.description(ctx, call)
	if described != nil && !described.offers("reload") {
		return host.Failed(driver.Running, "its agent has no reload action; restart it instead")
	}
	ctx, cancel := host.WithTimeout(ctx, max(call.Timeout, described.advertised("reload")))
	defer cancel()
	// Some daemons replace their process. A probe tells if none has come instead.
	a.pids.stop()
	defer a.host.Changed()
	end, err := a.invoke(ctx, call, nil)
	r := host.Healthy(driver.Running)
	switch {
	case err != nil:
		r = host.Failed(driver.Unknown, fmt.Sprintf("its reload action %v", err))
	case end.status.Code() != success:
		r = host.Failed(driver.Unknown, explain(&a.service, call.Action, end.name, end.status, ""))
		r.Said = exitReason(end.printed)
	}
	if !r.OK() {
		r.Output = output.Last(end.printed, driver.MaxOutput)
	}
	return r
}
