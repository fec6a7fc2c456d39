package agent

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"smd/internal/driver/agent/toolenv"
	"smd/internal/driver/host"
)

const (
	stockSbin   = "/usr/sbin"
	defaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
)

// toolDir holds the stand-ins for Pacemaker's tools. It lies beside the API's socket.
//
//	smd     a link to the program
//	bin/    a link to that for each tool; it goes on PATH
//	sbin/   the same, and a link to all else in the stock HA_SBIN_DIR, which it replaces
//	state/  what the tools and the driver note about each service
//
// Any user can enter it, since an agent may search its PATH as another user.
// That grants nothing: the tools have only the rights that the socket gives their caller.
type toolDir string

func toolDirOf(call host.Call) toolDir { return toolDir(variable(call, "SMD_SOCKET") + ".agents") }

func (d toolDir) path(names ...string) string {
	return filepath.Join(append([]string{string(d)}, names...)...)
}

func (d toolDir) notes(service string) toolenv.Notes {
	return toolenv.Notes(d.path("state", service+".notes"))
}

func (d toolDir) memory(service string) string { return d.path("state", service+".copy") }

func (d toolDir) started(service string) string { return d.path("state", service+".started") }

func (d toolDir) processes(service string) string { return d.path("state", service+".processes") }

// write replaces a file for the next guard. It ignores errors, since those must keep nothing from starting or stopping.
func (d toolDir) write(path string, text []byte) {
	if d.prepare() == nil && os.WriteFile(path+"~", text, 0o600) == nil {
		_ = os.Rename(path+"~", path)
	}
}

// env prepares the directory, and returns the variables that lead an agent there.
func (d toolDir) env(call host.Call) ([]string, error) {
	if err := d.prepare(); err != nil {
		return nil, err
	}
	if err := d.link(cmp.Or(variable(call, "HA_SBIN_DIR"), stockSbin), nodeOf(call)); err != nil {
		return nil, err
	}
	return []string{"HA_SBIN_DIR=" + d.path("sbin"), "PATH=" + d.path("bin") + ":" + cmp.Or(variable(call, "PATH"), defaultPath)}, nil
}

// prepare makes the directories, and refuses any that another user could have prepared.
func (d toolDir) prepare() error {
	for _, name := range []string{".", "bin", "sbin", "state"} {
		mode := fs.FileMode(0o755)
		if name == "state" {
			mode = 0o700
		}
		if err := ownDirectory(d.path(name), mode); err != nil {
			return err
		}
	}
	return nil
}

func ownDirectory(path string, mode fs.FileMode) error {
	if err := os.Mkdir(path, mode); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	info, err := os.Lstat(path)
	switch {
	case err != nil:
		return err
	case !info.IsDir() || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid():
		return fmt.Errorf("%s is not a directory of this user", path)
	case info.Mode().Perm() != mode:
		return os.Chmod(path, mode)
	}
	return nil
}

// linkInputs is what the links depend on.
type linkInputs struct {
	dir            toolDir
	program, stock string
	stockChanged   time.Time
	// renamed says that the node's name is not the machine's.
	renamed bool
}

// linked is what the links were last made from, so that most calls only compare.
var linked struct {
	sync.Mutex
	from linkInputs
}

func (d toolDir) link(stock, node string) error {
	hostname, _ := os.Hostname()
	from := linkInputs{dir: d, program: program(), stock: stock, renamed: hostname != node}
	if info, err := os.Stat(stock); err == nil {
		from.stockChanged = info.ModTime()
	}
	linked.Lock()
	defer linked.Unlock()
	if target, _ := os.Readlink(d.path("smd")); linked.from == from && target == from.program {
		return nil
	}
	tools, all := map[string]string{}, map[string]string{}
	others, _ := os.ReadDir(stock) // there may be none
	for _, other := range others {
		all[other.Name()] = filepath.Join(stock, other.Name())
	}
	for _, name := range toolenv.Names {
		all[name] = "../smd"
		// With pacemakerd on PATH, each action runs two tools to learn what uname would tell it.
		if name != "pacemakerd" || from.renamed {
			tools[name] = "../smd"
		}
	}
	if err := errors.Join(setLink(d.path("smd"), from.program), setLinks(d.path("bin"), tools), setLinks(d.path("sbin"), all)); err != nil {
		return err
	}
	linked.from = from
	return nil
}

// program is a path to the running program. Its own path is gone or names another
// program once an upgrade has replaced the file, until the guard has followed.
func program() string {
	running := fmt.Sprintf("/proc/%d/exe", os.Getpid())
	path, err := os.Readlink(running)
	if err != nil {
		path, _ = os.Executable()
	} else if strings.HasSuffix(path, " (deleted)") {
		return running
	}
	return path
}

// setLinks makes a directory hold just these links. Agents may be using it meanwhile.
func setLinks(dir string, targets map[string]string) error {
	present, err := os.ReadDir(dir)
	for _, entry := range present {
		if targets[entry.Name()] == "" {
			err = errors.Join(err, os.Remove(filepath.Join(dir, entry.Name())))
		}
	}
	for name, target := range targets {
		err = errors.Join(err, setLink(filepath.Join(dir, name), target))
	}
	return err
}

func setLink(path, target string) error {
	present, err := os.Readlink(path)
	switch {
	case present == target:
		return nil
	case errors.Is(err, fs.ErrNotExist):
		return os.Symlink(target, path)
	}
	_ = os.Remove(path + "~") // left by a guard that died here
	return cmp.Or(os.Symlink(target, path+"~"), os.Rename(path+"~", path))
}

// variable returns a value from the call's environment, in which the last of a name counts.
func variable(call host.Call, name string) string {
	for _, v := range slices.Backward(call.Env) {
		if value, ok := strings.CutPrefix(v, name+"="); ok {
			return value
		}
	}
	return ""
}

func nodeOf(call host.Call) string { return variable(call, "SMD_NODE") }
