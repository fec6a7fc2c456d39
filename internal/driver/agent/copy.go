package agent

import (
	"context"
	"encoding/json"
	"os"
	"reflect"

	"smd/internal/driver"
	"smd/internal/driver/host"
	"smd/internal/text/textfile"
)

// memory is what the driver knows of a promotable service's running copy. It is kept in a file,
// since a new guard must neither repeat a notification nor miss one: mysql's resets the replication.
type memory struct {
	Told driver.Copies
	// Unfollowed says that the post-promote for Told has failed.
	Unfollowed bool `json:",omitempty"`
	// ScoreUnknown says that the copy started when no score could be stored.
	ScoreUnknown bool `json:",omitempty"`
}

const maxMemory = 64 << 10

// recall loads the memory of a copy that this instance has not started.
func (a *Agent) recall(call host.Call) {
	if a.memory != nil {
		return
	}
	a.memory = &memory{}
	text, err := textfile.Read(toolDirOf(call).memory(a.service.Name), maxMemory)
	if err != nil || json.Unmarshal([]byte(text), a.memory) != nil {
		// A guard that handed its services over, and left no file, had no tools to offer.
		a.remember(call, memory{Told: call.Copies, ScoreUnknown: a.resumed})
	}
}

func (a *Agent) remember(call host.Call, m memory) {
	if a.memory != nil && reflect.DeepEqual(*a.memory, m) {
		return
	}
	a.memory = &m
	dir := toolDirOf(call)
	text, _ := json.Marshal(m) // it holds plain data only
	// Without the file, the next guard only starts from the present.
	dir.write(dir.memory(a.service.Name), text)
}

// doOnCopy carries out an action on a promotable service, with the notifications that belong to it.
func (a *Agent) doOnCopy(ctx context.Context, call host.Call) driver.Result {
	a.recall(call)
	if len(call.Copies.Nodes) == 0 {
		call.Copies = a.memory.Told
	}
	var r driver.Result
	switch call.Action {
	case driver.Start:
		a.remember(call, memory{Told: toldByStart(nodeOf(call), call.Copies)})
		r = a.act(ctx, call)
	case driver.Reload:
		return a.reload(ctx, call)
	case driver.Follow:
		return a.follow(ctx, call)
	case driver.Promote:
		a.follow(ctx, call)
		r = a.act(ctx, call)
	case driver.Demote:
		r = a.demote(ctx, call)
	case driver.Stop:
		a.notify(ctx, call, notification{"pre", driver.Stop, a.transition(call)})
		r = a.act(ctx, call)
	case driver.Probe:
		r = a.act(ctx, call)
		if a.service.DRBD() && r.OK() && r.Presence != driver.Absent {
			described, _ := a.description(ctx, call)
			call.Timeout = a.timeout(call, driver.Probe, described)
			r.Link, r.InStep = a.askDRBD(ctx, call)
		}
	}
	if r.ScoreUnknown {
		next := *a.memory
		next.ScoreUnknown = true
		a.remember(call, next)
	}
	r.ScoreUnknown = a.memory.ScoreUnknown
	if call.Action == driver.Stop && r.OK() {
		_ = os.Remove(toolDirOf(call).memory(a.service.Name)) // a start replaces it anyway
	}
	return r
}

func (a *Agent) transition(call host.Call) transition {
	// Told that a failed primary will be promoted again, pgsqlms starts it as a primary in order to stop it cleanly.
	restarts := a.failed.Load() && (call.Action == driver.Stop || call.HoldsEpoch())
	return localTransition(call.Action, nodeOf(call), call.Copies, restarts)
}

// demote makes sure of its result if the notification failed, since that is where mysql ends the writing.
func (a *Agent) demote(ctx context.Context, call host.Call) driver.Result {
	announced := a.announceDemotion(ctx, call)
	r := a.act(ctx, call)
	if announced.OK() || !r.OK() {
		return r
	}
	call.Action = driver.Probe
	if !a.act(ctx, call).ConfirmsEnd(true) {
		return announced
	}
	return r
}

// announceDemotion also fails if the agent may have missed the news. A new guard has
// yet to get the meta-data, and knows of no nodes to name if the memory has been removed.
func (a *Agent) announceDemotion(ctx context.Context, call host.Call) driver.Result {
	if described, _ := a.description(ctx, call); described == nil {
		return host.Failed(driver.Unknown, "has given no meta-data in time, and so has had no pre-demote notification")
	}
	r := a.notify(ctx, call, notification{"pre", driver.Demote, a.transition(call)})
	if r.OK() && len(call.Copies.Nodes) == 0 {
		return host.Failed(driver.Unknown, "has had no pre-demote notification that names its node")
	}
	return r
}

// follow sends the notifications that the copy has yet to hear. Like Pacemaker it passes over one that
// fails, except for post-promote: by that a standby follows its primary, so the next Follow repeats it.
func (a *Agent) follow(ctx context.Context, call host.Call) driver.Result {
	told := a.memory.Told
	if a.memory.Unfollowed && !call.Copies.Deposes(told) {
		told.Promoted = false
	}
	next := memory{Told: call.Copies, ScoreUnknown: a.memory.ScoreUnknown}
	for _, n := range notifications(told, call.Copies) {
		switch r := a.notify(ctx, call, n); {
		case r.OK():
		case n.operation == driver.Promote && n.when == "post":
			next.Unfollowed = true
			a.remember(call, next)
			return r
		case ctx.Err() != nil && (n.operation == driver.Demote || n.operation == driver.Promote):
			return r // it was cut short, so the next Follow begins with it
		}
	}
	a.remember(call, next)
	return host.Healthy(driver.Running)
}

// notify calls the agent's notify action, unless its meta-data shows that it has none. A standby may follow by nothing else.
func (a *Agent) notify(ctx context.Context, call host.Call, n notification) driver.Result {
	described, refusal := a.description(ctx, call)
	if described != nil && !described.offers("notify") || a.service.OCF.Meta["notify"] == "false" {
		return host.Healthy(driver.Running)
	}
	if described == nil && refusal == unimplemented {
		return host.Healthy(driver.Running) // it says that it has no meta-data, so it advertises nothing
	}
	call.Timeout = a.notifyTimeout(call, described)
	ctx, cancel := host.WithTimeout(ctx, call.Timeout)
	defer cancel()
	end, err := a.invoke(ctx, call, &n)
	code := end.status.Code()
	// A script that knows neither action ends both in the same way.
	unknown := code == unimplemented || described == nil && code == refusal
	r := host.Failed(driver.Unknown, "its "+n.String()+" notification ")
	switch {
	case err != nil:
		r.Reason += "did not finish: " + err.Error()
	case code != success && !unknown:
		r.Reason += end.status.String()
		r.Said = exitReason(end.printed)
	case end.missedStore():
		r.Reason += "could not reach the store"
	default:
		return host.Healthy(driver.Running)
	}
	a.host.Log.Note("smd: " + r.Reason)
	return r
}
