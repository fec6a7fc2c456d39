package cli

import (
	"bufio"
	"context"
	"errors"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"smd/internal/api"
)

// readTimeout is how long a command that waits for nothing gives the daemon.
const readTimeout = 15 * time.Second

// A runner is the body of a command. Its context ends at --timeout or Ctrl-C.
type runner func(ctx context.Context, args []string) error

// reads makes cmd a read, with -o and --timeout. If it has --follow or --watch,
// that lifts the default timeout.
func (a *app) reads(cmd *cobra.Command, run runner) *cobra.Command {
	a.formatFlag(cmd)
	timeout := cmd.Flags().Duration("timeout", readTimeout, "give up after this long; 0 is never")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if (cmd.Flags().Changed("follow") || cmd.Flags().Changed("watch")) && !cmd.Flags().Changed("timeout") {
			*timeout = 0
		}
		return runWithin(cmd.Context(), *timeout, args, run)
	}
	return cmd
}

// waiting holds the flags of a command that waits for its outcome.
type waiting struct {
	noWait  bool
	timeout time.Duration
}

// changes makes cmd a change that waits, with -o, --no-wait and --timeout. The
// timeout's default is in wait. ask, unless nil, comes first on a terminal and
// adds --yes; the time that a person takes does not count.
func (a *app) changes(cmd *cobra.Command, wait *waiting, ask, run runner) *cobra.Command {
	a.formatFlag(cmd)
	cmd.Flags().BoolVar(&wait.noWait, "no-wait", false, "return once the request is stored")
	cmd.Flags().DurationVar(&wait.timeout, "timeout", wait.timeout, "stop waiting after this long; 0 is never")
	var yes bool
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask first")
	cmd.Flags().Lookup("yes").Hidden = ask == nil // harmless, so scripts may always pass it
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if ask != nil && a.interactive && !yes {
			ctx, cancel := context.WithTimeout(cmd.Context(), readTimeout)
			defer cancel()
			if err := ask(ctx, args); err != nil {
				return err
			}
		}
		return runWithin(cmd.Context(), wait.timeout, args, run)
	}
	return cmd
}

func runWithin(ctx context.Context, timeout time.Duration, args []string, run runner) error {
	if timeout < 0 {
		return usagef("--timeout is %s, but cannot be negative", timeout)
	}
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second Ctrl-C ends the command at once
	if timeout > 0 {
		limited, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		return run(limited, args)
	}
	return run(ctx, args)
}

// confirm asks a person at a terminal. Anything but yes is an error.
func (a *app) confirm(question string) error {
	a.err.printf("%s [y/N] ", question)
	answer, _ := bufio.NewReader(a.in).ReadString('\n')
	if slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer))) {
		return nil
	}
	return errors.New("not confirmed; nothing changed")
}

// leftWaiting is the error of a wait that ended before what it waited for, which goes on.
func leftWaiting(ctx context.Context, err error, what, next string) error {
	cause := err.Error()
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		cause = "timed out"
	} else if ctx.Err() != nil {
		cause = "interrupted"
	}
	return api.Errorf(api.OutcomeUnknown, "%s; %s may still finish, see '%s'", cause, what, next)
}

// endOfFollow is the outcome of --follow or --watch, whose normal end is Ctrl-C or --timeout.
func endOfFollow(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// warnIfStale is for reads whose own output has no place for its age.
func (a *app) warnIfStale(status api.Status) {
	if !status.Quorum {
		a.err.printf("%s\n", yellow.of(staleness(status)))
	}
}

// warnWithoutQuorum is warnIfStale for a read that has no status at hand.
func (a *app) warnWithoutQuorum(ctx context.Context) {
	if status, err := a.client().Status(ctx, api.StatusQuery{Brief: true}); err == nil {
		a.warnIfStale(status)
	}
}

func staleness(s api.Status) string {
	if s.Revision == 0 {
		return "no quorum: " + s.Node + " has not heard from the cluster yet"
	}
	return "no quorum: this is what " + s.Node + " knew " + span(seconds(s.AgeSeconds)) + " ago"
}

// format is the value of -o.
type format struct{ json bool }

func (f *format) Type() string { return "format" }

func (f *format) String() string {
	if f.json {
		return "json"
	}
	return "text"
}

func (f *format) Set(value string) error {
	if value != "text" && value != "json" {
		return errors.New("it must be text or json")
	}
	f.json = value == "json"
	return nil
}

func (a *app) formatFlag(cmd *cobra.Command) {
	cmd.Flags().VarP(&a.format, "output", "o", "text or json")
	completeFlag(cmd, "output", cobra.FixedCompletions([]string{"text", "json"}, cobra.ShellCompDirectiveNoFileComp))
}

// show prints a command's result: value with -o json, and otherwise what text writes.
func (a *app) show(value any, text func(p *printer)) error {
	if a.format.json {
		return a.out.json(value, "  ")
	}
	text(a.out)
	return nil
}
