// Package smtools stands in for the command-line tools of StarlingX's SM.
// Scripts depend on their output and exit codes, so both are kept, oddities included.
package smtools

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"os"
	"os/signal"
	"slices"
	"time"

	"smd/internal/api"
	"smd/internal/text/plain"
)

const (
	exitUsage = 2
	// exitException is how SM's tools end after any other error, which they print on standard output.
	exitException = 255

	// notAvailable is SM's message while it is down, which scripts poll for. smd has no such file.
	notAvailable = "/var/run/sm/sm.db not available."
	// timeout bounds a whole run.
	timeout = time.Minute
)

// daemon is the part of api.Client that the tools use.
type daemon interface {
	Status(context.Context, api.StatusQuery) (api.Status, error)
	Control(context.Context, api.ControlRequest) (api.Order, error)
	WatchProgress(context.Context, api.Order) iter.Seq2[api.Progress, error]
}

// tool is one run of one of the tools.
type tool struct {
	name     string
	daemon   daemon
	out, err io.Writer
}

var tools = map[string]func(tool, context.Context, []string) error{
	"sm-provision":    provision(true).run,
	"sm-deprovision":  provision(false).run,
	"sm-configure":    tool.configure,
	"sm-notify":       tool.notify,
	"sm-dump":         tool.dump,
	"sm-query":        tool.query,
	"sm-restart":      action{verb: "restart", says: "is restarting"}.run,
	"sm-restart-safe": action{verb: "restart", alone: true, says: "is restarting"}.run,
	"sm-manage":       action{verb: "manage", says: "is now being managed"}.run,
	"sm-unmanage":     action{verb: "unmanage", says: "is no longer being managed"}.run,
}

// Names lists the tools.
func Names() []string { return slices.Sorted(maps.Keys(tools)) }

// Main runs the tool of that name, which must be one of Names, and returns its exit code.
func Main(name string, args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	return tool{name, api.NewClient(""), os.Stdout, os.Stderr}.main(ctx, args)
}

// exit ends a tool that has said all it has to.
type exit int

func (e exit) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

func (t tool) main(ctx context.Context, args []string) int {
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := tools[t.name](t, limited, args)
	if code, ok := errors.AsType[exit](err); ok {
		return int(code)
	}
	if err == nil || ctx.Err() != nil {
		return 0
	}
	t.say("%s", err)
	return exitException
}

func (t tool) say(format string, args ...any) {
	fmt.Fprintln(t.out, plain.Line(fmt.Sprintf(format, args...)))
}

// look reads this node's state. With no daemon it says so, and ends the tool with success.
func (t tool) look(ctx context.Context) (api.Status, error) {
	status, err := t.daemon.Status(ctx, api.StatusQuery{Local: true})
	if code := api.CodeOf(err); code == api.Unreachable || code == api.Unavailable {
		t.say(notAvailable)
		return status, exit(0)
	}
	return status, err
}

func findService(s api.Status, name string) (api.Service, bool) {
	if i := slices.IndexFunc(s.Services, func(s api.Service) bool { return s.Name == name }); i >= 0 {
		return s.Services[i], true
	}
	return api.Service{}, false
}
