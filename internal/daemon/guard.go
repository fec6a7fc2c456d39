package daemon

import (
	"context"
	"errors"
	"fmt"
	"time"

	"smd/internal/engine"
	"smd/internal/guard"
	"smd/internal/guard/wire"
	"smd/internal/state"
	"smd/internal/sys/clock"
)

// guardRetry spaces the attempts to replace a guard.
const guardRetry = 500 * time.Millisecond

func (d *daemon) guardOptions() guard.Options {
	return guard.Options{Node: d.Node, DataDir: d.DataDir, Socket: d.Socket, Logger: d.Logger}
}

var errSignalled = errors.New("a signal came")

// firstGuard connects to the guard. Once the daemon is asked to end, it waits only a second more.
func (d *daemon) firstGuard(asked context.Context) (*guard.Client, wire.Hello, error) {
	ctx, cancel := context.WithCancelCause(d.done)
	defer cancel(nil)
	defer context.AfterFunc(asked, func() { time.AfterFunc(time.Second, func() { cancel(errSignalled) }) })()
	return guard.Connect(ctx, d.guardOptions())
}

// followGuard passes on what the guard says. When the guard is gone, or the
// engine has given it up, it does the guard's killing and finds a new one.
func (d *daemon) followGuard(client *guard.Client) {
	for {
		for event := range client.Events() {
			d.tell(func(e *engine.Engine) {
				e.FromGuard(event)
				if event.Kind == wire.Protected {
					e.SetProblems("guard", exposure(d.Node, event.Protection))
				}
			})
		}
		if d.done.Err() != nil {
			return
		}
		if !d.killLostGuard(client) || d.snapshot().Quitting {
			return
		}
		if !d.retry("start a new guard", func() error {
			next, hello, err := guard.Connect(d.done, d.guardOptions())
			if err == nil {
				client = next
				d.tell(func(e *engine.Engine) {
					d.guard.Store(next)
					e.GuardFound(hello)
				})
			}
			return err
		}) {
			return
		}
	}
}

// exposure raises the alarm of a guard that has no sentinel.
func exposure(node string, p wire.Protection) []state.Alarm {
	if p.Exposed == "" {
		return nil
	}
	why := fmt.Sprintf("the children of services on %s would run on if its guard and daemon were killed together: %s", node, p.Exposed)
	return []state.Alarm{state.AlarmGuardExposed.Raise(node, why)}
}

// killLostGuard does a lost guard's killing, and keeps the daemon from ending before that has been tried.
func (d *daemon) killLostGuard(client *guard.Client) bool {
	d.killing.Lock()
	d.tell((*engine.Engine).GuardLost)
	err := client.KillGuard(d.done)
	d.killing.Unlock()
	return err == nil || d.retry("end the guard's services", func() error { return client.KillGuard(d.done) })
}

// retry tries until it succeeds, or reports false when the daemon ends.
func (d *daemon) retry(what string, try func() error) bool {
	for {
		err := try()
		if err == nil || d.done.Err() != nil {
			return err == nil
		}
		d.Logger.Error("cannot "+what, "error", err)
		if !clock.Sleep(d.done, guardRetry) {
			return false
		}
	}
}
