// Package cli is smd's command line. A command is one file, and one line in commands.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"smd/internal/api"
	"smd/internal/text/plain"
	"smd/internal/version"
)

// The exit codes.
const (
	exitFailed  = 1
	exitUsage   = 2
	exitUnknown = 3
)

// commands lists every command, in the order of the help.
func (a *app) commands() []commandGroup {
	return []commandGroup{
		{"Look:", []*cobra.Command{
			a.statusCommand(),
			a.waitCommand(),
			a.dumpCommand(),
			a.whyCommand(),
			a.alarmsCommand(),
			a.eventsCommand(),
			a.logsCommand(),
			a.supportBundleCommand(),
			a.membersCommand(),
		}},
		{"Operate:", []*cobra.Command{
			a.swactCommand(),
			a.lockCommand(),
			a.unlockCommand(),
			a.jobCommand(),
			a.serviceCommand(),
			a.replicaCommand(),
			a.pauseCommand(),
			a.resumeCommand(),
			a.configCommand(),
			a.nodeCommand(),
			a.fenceAgentCommand(),
			a.strategyCommand(),
			a.kubeCommand(),
		}},
		{"After a disaster:", []*cobra.Command{
			a.backupCommand(),
			a.restoreCommand(),
			a.recoverCommand(),
		}},
		{"Set up and run:", []*cobra.Command{
			a.devCommand(),
			a.validateCommand(),
			a.importCommand(),
			a.certsCommand(),
			a.runCommand(),
			a.guardCommand(),
			a.starlingXCommand(),
			a.versionCommand(),
			a.manCommand(),
		}},
	}
}

type commandGroup struct {
	title    string
	commands []*cobra.Command
}

// app is what every command shares.
type app struct {
	in io.Reader
	// out is for data, and err for progress, prompts and errors.
	out, err *printer
	// interactive says that a person can answer a prompt.
	interactive bool
	now         func() time.Time

	socket string
	format format
	api    *api.Client
	// began says that the command line was understood.
	began bool
}

// Main runs the command in args, which leave out the program's name, and returns its exit code.
func Main(args []string) int {
	a := &app{in: os.Stdin, out: newPrinter(os.Stdout), err: newPrinter(os.Stderr), now: time.Now}
	a.interactive = isTerminal(os.Stdin) && isTerminal(os.Stderr)
	return a.main(context.Background(), args)
}

func (a *app) main(ctx context.Context, args []string) int {
	root := a.rootCommand()
	root.SetArgs(append([]string{}, args...)) // cobra takes nil for os.Args
	cmd, err := root.ExecuteContextC(ctx)
	if a.api != nil {
		a.api.Close()
	}
	if err == nil {
		err = a.out.failure
	}
	code := a.exitCode(err)
	if _, silent := errors.AsType[exitStatus](err); err != nil && !silent {
		fmt.Fprintf(a.err.w, "%s %s\n", a.err.render(red.of("smd:")), strings.TrimSpace(plain.Text(err.Error())))
		if code == exitUsage {
			a.err.printf("Usage: %s\nSee '%s --help'.\n", cmd.UseLine(), cmd.CommandPath())
		}
	}
	return code
}

func (a *app) rootCommand() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:   "smd",
		Short: "Keep services running on exactly one of several controllers",
		Long: `smd keeps services running on exactly one of several controllers, moves them
when that helps (a swact), and refuses to move them when it does not.

Any node takes any command. To try smd on this machine, run 'smd dev'.

Exit codes: 0 done, 1 failed or refused, 2 usage, 3 outcome unknown.`,
		Version:       version.Version,
		SilenceErrors: true, SilenceUsage: true,
	}
	root.SetIn(a.in)
	root.SetOut(a.out.w)
	root.SetErr(a.err.w)
	root.PersistentFlags().StringVar(&a.socket, "socket", "", "`PATH` of the daemon's socket (default $SMD_SOCKET, or "+api.SystemSocket+")")
	for _, group := range a.commands() {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		root.SetCompletionCommandGroupID(group.title)
		root.SetHelpCommandGroupID(group.title)
		for _, cmd := range group.commands {
			cmd.GroupID = group.title
			root.AddCommand(cmd)
		}
	}
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		a.prepare(cmd)
	}
	return root
}

// prepare makes every mistake in a command line a usage error.
func (a *app) prepare(cmd *cobra.Command) {
	for _, sub := range cmd.Commands() {
		a.prepare(sub)
	}
	if !cmd.Runnable() {
		cmd.Args = cobra.ArbitraryArgs
		cmd.RunE = needSubcommand
	}
	if cmd.Args == nil {
		cmd.Args = takes()
		cmd.ValidArgsFunction = cobra.NoFileCompletions
	}
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			a.began = true
			return run(cmd, args)
		}
	}
}

func needSubcommand(cmd *cobra.Command, args []string) error {
	var names []string
	for _, sub := range cmd.Commands() {
		if sub.IsAvailableCommand() {
			names = append(names, sub.Name())
		}
	}
	if len(args) > 0 {
		return usagef("%s has no command %q; it has %s", cmd.CommandPath(), args[0], strings.Join(names, ", "))
	}
	return usagef("%s needs one of %s", cmd.CommandPath(), strings.Join(names, ", "))
}

// takes requires exactly the named arguments.
func takes(names ...string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		switch {
		case len(args) < len(names):
			return usagef("missing %s", names[len(args)])
		case len(args) > len(names):
			return usagef("unexpected argument %q", args[len(names)])
		}
		return nil
	}
}

// usageError is a command line that makes no sense.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// exitStatus is an exit code without a message, for a command that has printed its own.
type exitStatus int

func (e exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

func (a *app) exitCode(err error) int {
	status, isStatus := errors.AsType[exitStatus](err)
	_, isUsage := errors.AsType[usageError](err)
	switch {
	case err == nil:
		return 0
	case isStatus:
		return int(status)
	case isUsage || !a.began:
		return exitUsage
	case api.CodeOf(err) == api.OutcomeUnknown:
		return exitUnknown
	}
	return exitFailed
}

func (a *app) client() *api.Client {
	if a.api == nil {
		a.api = api.NewClient(a.socket)
	}
	return a.api
}
