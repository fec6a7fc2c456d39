package config

import (
	"fmt"
	"slices"
	"strings"
	"syscall"

	"smd/internal/config/yamlfile"
	"smd/internal/text/say"
)

// Exec is a foreground process, run as a child of the guard.
type Exec struct {
	Command     []string
	User, Group string
	Dir         string
	Env         map[string]string
	EnvFile     string
	// EnvFileOptional says that a missing EnvFile is an empty one.
	EnvFileOptional bool `json:",omitempty"`
	// Umask has four octal digits, or is empty for the guard's own.
	Umask      string `json:",omitempty"`
	Limits     Limits `json:",omitzero"`
	StopSignal syscall.Signal
	// ReloadSignal, if not zero, has the process read its files again.
	ReloadSignal syscall.Signal `json:",omitzero"`
	// Notify makes the start last until the process sends READY=1 by sd_notify.
	Notify bool
}

// Limits bounds what an exec service may use. Zero is no bound.
type Limits struct {
	// OpenFiles is for each process. Processes, which counts threads too, and Memory, in bytes, are for all together.
	OpenFiles, Processes int   `json:",omitempty"`
	Memory               int64 `json:",omitempty"`
}

// Traits says that the process is the guard's child, and so cannot outlive it.
func (e *Exec) Traits() Traits {
	return Traits{
		Undo: UndoByKill, Replicable: true, SeesExit: true, AsksForTime: e.Notify,
		Reloads: e.ReloadSignal != 0, ToReload: "it has no reload_signal",
	}
}

func (e *Exec) resource() string { return fmt.Sprintf("the command %q", e.Command) }

// identity is empty, since each service has a process of its own.
func (*Exec) identity() string { return "" }

func (e *Exec) withoutTuning() Driver {
	return edited(e, func(e *Exec) { e.ReloadSignal = 0 })
}

func (e *Exec) expand(x expander) {
	x.fill(&e.User, &e.Group, &e.Dir, &e.EnvFile)
	// A per-node value can bring the "-" too.
	if path, optional := strings.CutPrefix(e.EnvFile, "-"); optional {
		e.EnvFile = path
		e.EnvFileOptional = true
	}
	e.Command = each(e.Command, x.text)
	e.Env = x.table(e.Env)
}

func (e *Exec) inlineValues() (map[string]string, string) { return e.Env, "env_file" }

func (r *reader) exec(v yamlfile.Value, _ *Service) *Exec {
	m := v.Map("exec", "command", "user", "group", "dir", "env", "env_file", "stop_signal", "reload_signal", "notify", "umask", "limits")
	envFile, optional := strings.CutPrefix(r.text(m.Get("env_file"), "", optionalPath), "-")
	return &Exec{
		Command:         r.command(m.Require("command")),
		User:            r.text(m.Get("user"), "", oneWord),
		Group:           r.text(m.Get("group"), "", oneWord),
		Dir:             r.text(m.Get("dir"), "", absolutePath),
		Env:             readTable(m.Get("env"), variableName, r.text, nil),
		EnvFile:         envFile,
		EnvFileOptional: optional,
		Umask:           readUmask(m.Get("umask")),
		Limits:          readLimits(m.Get("limits")),
		StopSignal:      readSignal(m.Get("stop_signal"), syscall.SIGTERM, stopSignals),
		ReloadSignal:    readSignal(m.Get("reload_signal"), 0, reloadSignals),
		Notify:          m.Get("notify").Bool(false),
	}
}

func readUmask(v yamlfile.Value) string {
	text := v.Text("")
	if !v.IsText() {
		return ""
	}
	apply(octalMask, v, text, "")
	return "0" + text[max(0, len(text)-3):]
}

func readLimits(v yamlfile.Value) Limits {
	m := v.Map("limits", "open_files", "memory", "processes")
	return Limits{
		OpenFiles: m.Get("open_files").Int(0, 16, 1<<30),
		Processes: m.Get("processes").Int(0, 1, 1<<22),
		Memory:    m.Get("memory").Size(0, 1<<20),
	}
}

var (
	stopSignals   = []string{"TERM", "INT", "QUIT", "HUP", "KILL", "USR1", "USR2", "WINCH", "ABRT"}
	reloadSignals = []string{"HUP", "USR1", "USR2", "WINCH"}
	signals       = map[string]syscall.Signal{
		"TERM": syscall.SIGTERM, "INT": syscall.SIGINT, "QUIT": syscall.SIGQUIT, "HUP": syscall.SIGHUP,
		"KILL": syscall.SIGKILL, "USR1": syscall.SIGUSR1, "USR2": syscall.SIGUSR2, "WINCH": syscall.SIGWINCH,
		"ABRT": syscall.SIGABRT,
	}
)

func readSignal(v yamlfile.Value, def syscall.Signal, choices []string) syscall.Signal {
	text := v.Text("")
	if !v.IsText() {
		return def
	}
	name := strings.TrimPrefix(strings.ToUpper(text), "SIG")
	if !slices.Contains(choices, name) {
		v.Errorf("%s must be %s, not %s", v.Key(), say.Or(choices), say.Quote(text))
	}
	return signals[name]
}
