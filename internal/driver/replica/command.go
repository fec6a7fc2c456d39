package replica

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"smd/internal/config"
	"smd/internal/driver"
	"smd/internal/driver/exec"
	"smd/internal/driver/host"
	"smd/internal/driver/output"
	"smd/internal/sys/proc"
)

// asExec returns a service that runs a command as the given service's own program runs.
func asExec(s config.Service, command []string) config.Service {
	var e config.Exec
	if s.Exec != nil {
		e = *s.Exec
	}
	e.Command = command
	s.Exec = &e
	return s
}

// Preflight checks that the service's replica commands exist on this node.
func Preflight(s config.Service) error {
	if s.Replica == nil {
		return nil
	}
	var errs []error
	for _, command := range [][]string{s.Replica.Promote, s.Replica.Follow, s.Replica.Position} {
		if len(command) > 0 {
			errs = append(errs, exec.Preflight(asExec(s, command)))
		}
	}
	return errors.Join(errs...)
}

// run carries out one command, and also returns its standard output, if that is short.
func (c *Copy) run(ctx context.Context, call host.Call, name string, command []string) (driver.Result, string) {
	log := c.host.Log
	if call.Action == driver.Probe {
		log = &output.Log{} // a line every few seconds would push the service's own out
	}
	capture, err := log.Capture(driver.MaxOutput)
	if err != nil {
		return host.Failed(driver.Running, err.Error()), ""
	}
	status, err := c.runTree(ctx, call, command, capture)
	_, printed := capture.Text()
	r := host.Healthy(driver.Running)
	switch {
	case err != nil:
		r = host.Failed(driver.Running, fmt.Sprintf("its %s command %v", name, err))
		r.Hopeless = errors.Is(err, os.ErrNotExist) || errors.Is(err, os.ErrPermission)
	case status.Code() != 0:
		r = host.Failed(driver.Running, fmt.Sprintf("its %s command %s", name, status))
	}
	if !r.OK() {
		r.Output = output.Last(printed, driver.MaxOutput)
	}
	return r, capture.Whole()
}

// runTree returns once nothing of the command is left, so that the kill of the service covers all of it.
func (c *Copy) runTree(ctx context.Context, call host.Call, command []string, capture *output.Capture) (proc.Status, error) {
	service, env := asExec(c.service, command), slices.Concat(call.Env, variables(call.Copies))
	cmd, err := proc.Abandonable(ctx, func() (proc.Command, error) {
		return exec.Command(service, env, exec.AskThrough(ctx, c.host.Procs))
	})
	var tree *proc.Tree
	if err == nil {
		if cmd.User != nil {
			capture.Chown(cmd.User.Uid, cmd.User.Gid)
		}
		cmd.Stdout = capture.Stdout
		cmd.Stderr = capture.Stderr
		cmd.Allowed = call.Allowed
		tree, err = c.host.Procs.Start(ctx, cmd)
	}
	capture.Started()
	if err != nil {
		return 0, fmt.Errorf("did not start: %w", err)
	}
	select {
	case <-tree.Exited():
	case <-ctx.Done():
		err = context.Cause(ctx)
		if !errors.Is(err, host.ErrTimeout) {
			err = fmt.Errorf("was cut short: %w", err)
		}
	}
	kill, cancel := host.KillContext(ctx)
	defer cancel()
	if left := tree.Kill(kill); left != nil {
		return 0, errors.Join(err, left)
	}
	tree.Discard()
	return tree.Status(), err
}

func (c *Copy) position(ctx context.Context, call host.Call) driver.Position {
	r, stdout := c.run(ctx, call, "position", c.service.Replica.Position)
	if !r.OK() {
		return driver.Position{Trouble: r.Reason}
	}
	return parsePosition(stdout)
}

// parsePosition leaves what the command printed out of its complaint, since that may be private.
func parsePosition(stdout string) driver.Position {
	value, err := strconv.ParseUint(strings.TrimSpace(stdout), 10, 64)
	if err != nil {
		return driver.Position{Trouble: "its position command must print one whole number from 0 to 2^64-1, and nothing else"}
	}
	return driver.Position{Value: value, Known: true}
}
