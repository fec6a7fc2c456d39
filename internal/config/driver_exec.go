package config

import (
	"fmt"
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
	StopSignal  syscall.Signal
	// Notify makes the start last until the process sends READY=1 by sd_notify.
	Notify bool
}

// Traits says that the process is the guard's child, and so cannot outlive it.
func (*Exec) Traits() Traits {
	return Traits{Undo: UndoByKill, Replicable: true}
}

func (e *Exec) resource() string { return fmt.Sprintf("the command %q", e.Command) }

// identity is empty, since each service has a process of its own.
func (*Exec) identity() string { return "" }

func (e *Exec) withoutTuning() Driver { return e }

func (e *Exec) expand(x expander) {
	x.fill(&e.User, &e.Group, &e.Dir, &e.EnvFile)
	e.Command = each(e.Command, x.text)
	e.Env = x.table(e.Env)
}

func (e *Exec) inlineValues() (map[string]string, string) { return e.Env, "env_file" }

func (r *reader) exec(v yamlfile.Value, _ *Service) *Exec {
	m := v.Map("exec", "command", "user", "group", "dir", "env", "env_file", "stop_signal", "notify")
	return &Exec{
		Command:    r.command(m.Require("command")),
		User:       r.text(m.Get("user"), "", oneWord),
		Group:      r.text(m.Get("group"), "", oneWord),
		Dir:        r.text(m.Get("dir"), "", absolutePath),
		Env:        readTable(m.Get("env"), variableName, r.text, nil),
		EnvFile:    r.text(m.Get("env_file"), "", absolutePath),
		StopSignal: readSignal(m.Get("stop_signal")),
		Notify:     m.Get("notify").Bool(false),
	}
}

var stopSignals = map[string]syscall.Signal{
	"TERM": syscall.SIGTERM, "INT": syscall.SIGINT, "QUIT": syscall.SIGQUIT, "HUP": syscall.SIGHUP,
	"KILL": syscall.SIGKILL, "USR1": syscall.SIGUSR1, "USR2": syscall.SIGUSR2, "WINCH": syscall.SIGWINCH,
	"ABRT": syscall.SIGABRT,
}

func readSignal(v yamlfile.Value) syscall.Signal {
	text := v.Text("TERM")
	signal, ok := stopSignals[strings.TrimPrefix(strings.ToUpper(text), "SIG")]
	if !ok {
		v.Errorf("stop_signal must be TERM, INT, QUIT, HUP, KILL, USR1, USR2, WINCH or ABRT, not %s", say.Quote(text))
	}
	return signal
}
