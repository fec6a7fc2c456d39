package guard

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"smd/internal/sys/clock"
	"smd/internal/sys/proc"
	"smd/internal/text/textfile"
)

// A guard's files are beside the socket, where they do not depend on the data disk. So that a data
// directory keeps its one guard when the socket changes, the two directories name each other.
const (
	// homeFile, in the data directory, holds the path of the guard's directory.
	homeFile = "guard-directory"
	// ownerFile, in the guard's directory, holds the identity of the data directory. A guard that leaves nothing behind removes it.
	ownerFile = "owner"
)

// identity differs for a copy of the data directory, and after a reboot. It is empty if there is no such directory.
func identity(dataDir string) string {
	var stat unix.Stat_t
	if unix.Stat(dataDir, &stat) != nil {
		return ""
	}
	return fmt.Sprint(clock.BootID(), " ", stat.Dev, " ", stat.Ino)
}

func readNote(path string) string {
	text, _ := textfile.Read(path, unix.PathMax)
	return text
}

func homeOf(socket string) home { return home(socket + ".guard") }

// findHome returns the directory of the data directory's guard, whether that lives or has
// died and left a journal. Without either it is the socket's. A guard must not call it once it has its lock.
func (o Options) findHome() home {
	own, last := homeOf(o.Socket), home(readNote(filepath.Join(o.DataDir, homeFile)))
	if id := identity(o.DataDir); last == "" || id == "" || readNote(last.path(ownerFile)) != id {
		return own
	}
	// A guard with a unit of its own may not know the daemon's data directory.
	if last.holder() == 0 && own.holder() != 0 {
		return own
	}
	return last
}

// findHomeUnderUnit is findHome for a guard or a sweep. The guard's unit is not given the daemon's flags, but has them in a variable.
func (o Options) findHomeUnderUnit() home {
	h := o.findHome()
	if dir := dataDirIn(os.Getenv("SMD_OPTIONS")); h == homeOf(o.Socket) && os.Getenv(UnitVar) != "" && dir != "" {
		o.DataDir = dir
		return o.findHome()
	}
	return h
}

// dataDirIn returns the daemon's --data-dir, of which the last counts.
func dataDirIn(options string) (dir string) {
	words := splitAsSystemd(options)
	for i, word := range words {
		if value, found := strings.CutPrefix(word, "--data-dir="); found {
			dir = value
		} else if i > 0 && words[i-1] == "--data-dir" {
			dir = word
		}
	}
	return dir
}

// splitAsSystemd splits a variable as systemd does in a command line. A backslash counts within either kind of quote.
func splitAsSystemd(text string) []string {
	words := []string{""}
	var quote byte
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\' && i+1 < len(text):
			i++
			words[len(words)-1] += text[i : i+1]
		case quote != 0 && c == quote:
			quote = 0
		case quote == 0 && (c == '"' || c == '\''):
			quote = c
		case quote == 0 && strings.IndexByte(" \t\r\n", c) >= 0:
			words = append(words, "")
		default:
			words[len(words)-1] += text[i : i+1]
		}
	}
	return slices.DeleteFunc(words, func(word string) bool { return word == "" })
}

// recordHome makes findHome return h.
func (o Options) recordHome(h home) error {
	return errors.Join(writeNote(h.path(ownerFile), identity(o.DataDir)), writeNote(filepath.Join(o.DataDir, homeFile), string(h)))
}

func writeNote(path, text string) error {
	if readNote(path) == text {
		return nil
	}
	return os.WriteFile(path, []byte(text), 0o600)
}

// findUnrecorded looks among the processes for a guard of the data directory that findHome does not lead to: the
// record could not be written, is missing, or names a directory that has been removed. The PID is 0 if there is none.
func (o Options) findUnrecorded() (pid int, h home) {
	serves := func(pid int) bool {
		dataDir := guardFlag(pid, "--data-dir")
		// The path means what it does in that process's mount namespace.
		return dataDir != "" && sameFile(fmt.Sprintf("/proc/%d/root/%s", pid, dataDir), o.DataDir)
	}
	for _, p := range proc.Find(serves) {
		if socket := guardFlag(p.PID, "--socket"); socket != "" {
			return p.PID, homeOf(socket)
		}
	}
	return 0, ""
}

// guardFlag returns the value of a flag, if the process is a guard that a daemon of this user has started.
func guardFlag(pid int, name string) string {
	dir := fmt.Sprint("/proc/", pid)
	var stat unix.Stat_t
	if unix.Stat(dir, &stat) != nil || int(stat.Uid) != os.Geteuid() {
		return ""
	}
	// Reading the command line of a process that hangs in the kernel can hang too, so few are read.
	if session, _ := unix.Getsid(pid); session != pid {
		return ""
	}
	cmdline, _ := os.ReadFile(dir + "/cmdline")
	args := strings.Split(string(cmdline), "\x00")
	at := slices.Index(args, name)
	if at < 2 || at+1 == len(args) || args[0] != "smd" || args[1] != "guard" {
		return ""
	}
	return args[at+1]
}
