// Package crmtools stands in for the tools of Pacemaker that resource agents call.
// The binary runs one of them when it is called by that name.
package crmtools

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"smd/internal/api"
	"smd/internal/driver/agent/toolenv"
)

// The exit codes, which are Pacemaker's.
const (
	exitError       = 1
	exitUnsupported = 3
	exitNoQuorum    = 101
	exitNoDaemon    = 102
	exitNotSet      = 105
)

// A failure is an error with its exit code.
type failure struct {
	code int
	text string
}

func (f *failure) Error() string { return f.text }

func unsupported(format string, args ...any) error {
	return &failure{exitUnsupported, "smd does not support this call: " + fmt.Sprintf(format, args...)}
}

// tool is one run of a tool, for the agent whose environment it has.
type tool struct {
	getenv   func(string) string
	out, err io.Writer
	cluster  *cluster
}

var tools = map[string]func(*tool, []string) error{
	"attrd_updater": (*tool).attrdUpdater,
	"cibadmin":      (*tool).cibadmin,
	"crm_attribute": (*tool).crmAttribute,
	"crm_master":    (*tool).crmMaster,
	"crm_mon":       (*tool).crmMon,
	"crm_node":      (*tool).crmNode,
	"crm_resource":  (*tool).crmResource,
	"pacemakerd":    (*tool).pacemakerd,
}

// Main runs one of toolenv.Names, and returns its exit code.
func Main(name string, args []string) int {
	return run(name, args, api.NewClient(""), os.Getenv, os.Stdout, os.Stderr)
}

func run(name string, args []string, d daemon, getenv func(string) string, stdout, stderr io.Writer) int {
	t := &tool{getenv: getenv, out: stdout, err: stderr}
	t.cluster = &cluster{
		daemon:     d,
		node:       t.node(),
		service:    getenv("SMD_SERVICE"),
		notes:      toolenv.Notes(getenv(toolenv.NotesVar)),
		mustFinish: getenv(toolenv.MustFinishVar) != "",
		patience:   patience,
		warn:       func(text string) { fmt.Fprintf(stderr, "%s: %s\n", name, text) },
	}
	err := unsupported("it has no %s", name)
	if do, known := tools[name]; known {
		err = do(t, args)
	}
	if err == nil {
		return 0
	}
	if err.Error() != "" {
		t.cluster.warn(err.Error())
	}
	return exitCode(err)
}

func exitCode(err error) int {
	if f, ok := errors.AsType[*failure](err); ok {
		return f.code
	}
	switch troubleOf(err) {
	case toolenv.NoQuorum:
		return exitNoQuorum
	case toolenv.NoDaemon:
		return exitNoDaemon
	default:
		return exitError
	}
}

func (t *tool) node() string { return t.getenv("SMD_NODE") }

func (t *tool) instance() string { return t.getenv("OCF_RESOURCE_INSTANCE") }

func (t *tool) printf(format string, args ...any) { fmt.Fprintf(t.out, format, args...) }

// newFlags returns an empty set. Each key of synonyms is another name for the flag that is its value.
func newFlags(synonyms map[string]string) *pflag.FlagSet {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		if usual, ok := synonyms[name]; ok {
			name = usual
		}
		return pflag.NormalizedName(name)
	})
	return flags
}

func parse(flags *pflag.FlagSet, args []string) error {
	if err := flags.Parse(args); err != nil {
		return unsupported("%v", err)
	}
	if flags.NArg() > 0 {
		return unsupported("unexpected argument %q", flags.Arg(0))
	}
	return nil
}

// chosen returns the one of some flags that was given, or "" if none was.
func chosen(flags *pflag.FlagSet, names ...string) (string, error) {
	var given []string
	for _, name := range names {
		if flags.Changed(name) {
			given = append(given, name)
		}
	}
	if len(given) > 1 {
		return "", unsupported("--%s exclude each other", strings.Join(given, " and --"))
	}
	return strings.Join(given, ""), nil
}
