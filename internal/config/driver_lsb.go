package config

import (
	"path"
	"strings"

	"smd/internal/config/yamlfile"
)

// LSB is an init script.
type LSB struct {
	Script  string // a path
	Env     map[string]string
	PIDFile string
	Monitor Monitor
}

// Traits says that only the script can end what the script started.
func (l *LSB) Traits() Traits {
	return Traits{Undo: UndoByAgent, MayMount: true, Reloads: true, Monitor: &l.Monitor, PIDFile: l.PIDFile}
}

// resource is the unit that systemd makes of the script.
func (l *LSB) resource() string { return "the unit " + path.Base(l.Script) + ".service" }

// partVariables name the variable that tells apart two uses of one script, as for Ceph's monitor and its disks.
var partVariables = map[string]string{"ceph-init-wrapper": "ARGS"}

// identity tells scripts of one name apart by their directories, except those that systemd makes a unit of.
func (l *LSB) identity() string {
	script := path.Clean(l.Script)
	whole := "the script " + script
	if dir := path.Dir(script); dir == "/etc/init.d" || dir == "/etc/rc.d/init.d" {
		whole = l.resource()
	}
	return strings.TrimSpace(whole + " " + l.Env[partVariables[path.Base(script)]])
}

func (l *LSB) withoutTuning() Driver {
	return edited(l, func(l *LSB) { l.Monitor = Monitor{} })
}

func (l *LSB) expand(x expander) {
	l.Script = fullScript(x.text(l.Script))
	l.PIDFile = x.text(l.PIDFile)
	l.Env = x.table(l.Env)
}

func (*LSB) inlineValues() (map[string]string, string) { return nil, "" }

func (r *reader) lsb(v yamlfile.Value, _ *Service) *LSB {
	m := v.Map("lsb", "script", "env", "pid_file", "monitor")
	return &LSB{
		Script:  fullScript(r.text(m.Require("script"), "", programName)),
		Env:     readTable(m.Get("env"), variableName, r.text, nil),
		PIDFile: r.text(m.Get("pid_file"), "", absolutePath),
		Monitor: readMonitor(m.Get("monitor")),
	}
}

// fullScript makes a path of an init script's name, once the name is known.
func fullScript(script string) string {
	if strings.HasPrefix(script, "/") || strings.Contains(script, varPrefix) {
		return script
	}
	return "/etc/init.d/" + script
}
