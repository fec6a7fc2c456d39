package systemd

import (
	"encoding/json"
	"fmt"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"
)

// command is one Exec line of a unit, with the outcome of its last run.
type command struct {
	path    string
	args    []string // the first is the program's name
	mayFail bool
	// flags stand for the line's prefixes, such as "privileged" for "+".
	flags          []string
	exitKind, exit int32
	// micros is how long it has run.
	micros uint64
	// in is set if it is not to run in the unit's present surroundings.
	in *surroundings
}

// field returns one value of a D-Bus structure.
func field[T any](values []any, i int) (value T) {
	if i < len(values) {
		value, _ = values[i].(T)
	}
	return value
}

func (s state) commands(properties ...string) []command {
	var commands []command
	for _, name := range properties {
		extended := property[[][]any](s.properties, name+"Ex")
		for i, line := range property[[][]any](s.properties, name) {
			c := command{
				path:     field[string](line, 0),
				args:     field[[]string](line, 1),
				mayFail:  field[bool](line, 2),
				exitKind: field[int32](line, 8),
				exit:     field[int32](line, 9),
				micros:   field[uint64](line, 6) - field[uint64](line, 4),
			}
			if i < len(extended) {
				c.flags = field[[]string](extended[i], 2)
			}
			if !c.leavesReceipt() {
				commands = append(commands, c)
			}
		}
	}
	return commands
}

func (s state) stopCommands() []command { return s.commands("ExecStopPre", "ExecStop", "ExecStopPost") }

func (c command) program() string { return path.Base(c.path) }

func (c command) operands() []string { return c.args[min(1, len(c.args)):] }

// lingers says why a kill is not sure to end the unit's work. It is empty if it is.
// A stop command counts as work outside the unit unless it is known to be none.
func (s state) lingers() string {
	if s.is(".mount", ".automount", ".swap") {
		return s.id + " has no process to kill, and the kernel may refuse to undo it"
	}
	for _, c := range s.stopCommands() {
		if !s.needlessAfterKill(c) {
			return fmt.Sprintf("%s has a stop command (%s) that may undo more than a kill does", s.id, c.program())
		}
	}
	if launcher := s.launcher(); launcher != "" {
		return fmt.Sprintf("%s works through %s, and so outside its own processes", s.id, launcher)
	}
	return ""
}

// controlPrograms maps a program that asks a daemon to exit to the programs that start that daemon.
var controlPrograms = map[string][]string{
	"pg_ctl":        {"pg_ctl", "postgres", "postmaster"},
	"pg_ctlcluster": {"pg_ctlcluster"},
	"nginx":         {"nginx"},
	"apachectl":     {"apachectl", "httpd"},
	"apache2ctl":    {"apache2ctl"},
	"httpd":         {"httpd"},
	"rndc":          {"named"},
	"redis-cli":     {"redis-server"},
	"rabbitmqctl":   {"rabbitmq-server"},
	"mysqladmin":    {"mysqld", "mariadbd"},
}

// needlessAfterKill reports whether a stop command has nothing left to do once the unit's processes are dead.
func (s state) needlessAfterKill(c command) bool {
	program := c.program()
	switch {
	case slices.Contains([]string{"true", "sleep", "echo", "logger"}, program):
		return true
	case s.remains() || s.oneshot():
		// No process of the unit stands for its work.
		return false
	}
	line := strings.Join(c.operands(), " ")
	pidFile := property[string](s.properties, "PIDFile")
	switch program {
	case "kill":
		return signalsMainProcess("kill "+line, pidFile)
	case "sh", "bash", "dash":
		script, isScript := strings.CutPrefix(line, "-c ")
		return isScript && signalsMainProcess(script, pidFile)
	case "start-stop-daemon":
		named := pidFileOption.FindStringSubmatch(line)
		return named != nil && samePIDFile(named[1], pidFile)
	case "rm":
		return !slices.ContainsFunc(c.operands(), func(arg string) bool { return !optionOrRuntimeFile.MatchString(arg) })
	}
	return slices.ContainsFunc(s.commands("ExecStart"), func(start command) bool {
		return slices.Contains(controlPrograms[program], start.program())
	})
}

var (
	killLine            = regexp.MustCompile(`^(?:/usr)?(?:/bin/)?kill (?:-s \w+ |-\w+ )?(?:\$MAINPID|\$\{MAINPID\}|\$\((?:/usr)?(?:/bin/)?cat ([\w./-]+)\))$`)
	pidFileOption       = regexp.MustCompile(`(?:^| )(?:--pidfile[ =]|-p )(\S+)`)
	optionOrRuntimeFile = regexp.MustCompile(`^(?:-\w+|(?:/var)?/run/\S+\.(?:pid|sock|socket|lock))$`)
)

func signalsMainProcess(line, pidFile string) bool {
	found := killLine.FindStringSubmatch(line)
	return found != nil && (found[1] == "" || samePIDFile(found[1], pidFile))
}

// samePIDFile allows for systemd's turning /var/run into /run.
func samePIDFile(a, b string) bool {
	return strings.TrimPrefix(a, "/var") == strings.TrimPrefix(b, "/var")
}

type savedCommand struct {
	Path        string
	Args, Flags []string
	MayFail     bool
	In          *surroundings `json:",omitempty"`
}

// savedCommands is empty for a transient unit, which has no file to lose, and which systemd forgets once it has stopped.
func (p part) savedCommands(in *surroundings) string {
	if property[bool](p.properties, "Transient") {
		return ""
	}
	commands := p.stopCommands()
	for i := range commands {
		commands[i].in = in
	}
	return saveCommands(commands)
}

// maxReplaced keeps the stop of a unit that is edited and restarted every day from taking ever longer.
const maxReplaced = 16

// lacking returns those of some earlier stop commands that the part no longer has, and that a kill does not replace.
func (p part) lacking(earlier []command) (lacking []command) {
	present := slices.Concat(restoreCommands(p.savedCommands(p.pinned)), restoreCommands(p.savedCommands(p.surroundings())))
	for _, c := range earlier {
		if !p.needlessAfterKill(c) && !slices.ContainsFunc(slices.Concat(present, lacking), c.doesAs) {
			lacking = append(lacking, c)
		}
	}
	return lacking[max(len(lacking)-maxReplaced, 0):]
}

// doesAs compares two restored commands. An earlier version has saved no surroundings.
func (c command) doesAs(other command) bool {
	return slices.Equal(c.words(), other.words()) && (c.in == nil || reflect.DeepEqual(c.in, other.in))
}

func saveCommands(commands []command) string {
	var saved []savedCommand
	for _, c := range commands {
		saved = append(saved, savedCommand{Path: c.path, Args: c.args, Flags: c.flags, MayFail: c.mayFail, In: c.in})
	}
	if len(saved) == 0 {
		return ""
	}
	text, _ := json.Marshal(saved) // it holds plain data only
	return string(text)
}

func restoreCommands(text string) []command {
	var saved []savedCommand
	_ = json.Unmarshal([]byte(text), &saved) // saveCommands wrote it
	var commands []command
	for _, c := range saved {
		commands = append(commands, command{path: c.Path, args: c.Args, flags: c.Flags, mayFail: c.MayFail, in: c.In})
	}
	return commands
}
