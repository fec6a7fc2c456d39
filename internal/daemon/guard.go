package daemon

import (
	"context"
	"errors"
	"time"

	"smd/internal/config"
	"smd/internal/engine"
	"smd/internal/ha/guard"
	"smd/internal/ha/guard/wire"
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
			d.tell(func(e *engine.Engine) { e.FromGuard(event) })
		}
		if d.done.Err() != nil {
			return
		}
		if !d.abolish(client) || d.look().Quitting {
			return
		}
		if !d.persist("start a new guard", func() error {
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

// abolish does a lost guard's killing, and keeps the daemon from ending before that has been tried.
func (d *daemon) abolish(client *guard.Client) bool {
	d.killing.Lock()
	d.tell((*engine.Engine).GuardLost)
	err := client.Abolish(d.done)
	d.killing.Unlock()
	return err == nil || d.persist("end the guard's services", func() error { return client.Abolish(d.done) })
}

// persist tries until it succeeds, or reports false when the daemon ends.
func (d *daemon) persist(what string, try func() error) bool {
	for {
		err := try()
		if err == nil || d.done.Err() != nil {
			return err == nil
		}
		d.Logger.Error("cannot "+what, "error", err)
		if !d.sleep(guardRetry) {
			return false
		}
	}
}

// configureGuard passes the settings to a guard that is new, or after a change of config.
func (d *daemon) configureGuard(client *guard.Client, changed *config.Config) {
	if changed != nil {
		d.settings, d.configured = wire.SettingsOf(changed, d.Node), nil
	}
	if d.configured != client {
		d.configured = client
		client.Send(wire.Request{Op: wire.Configure, Settings: d.settings})
	}
}
