package dev

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"smd/internal/api"
	"smd/internal/sys/proc"
)

// stopTimeout is how long an orderly stop may take before the node is killed.
const stopTimeout = 10 * time.Second

// Node is one daemon, with its guard and services.
type Node struct {
	Name    string
	Witness bool
	Socket  string
	// HTTP is the address of its status page.
	HTTP string
	API  *api.Client

	binary, dir string
	args, env   []string

	mu     sync.Mutex
	daemon *os.Process
	ended  chan struct{}
	// wanted says that the daemon should be running.
	wanted bool
}

// LogFile holds what the node's daemons printed.
func (n *Node) LogFile() string { return filepath.Join(n.dir, "smd.log") }

// mark is in the environment of the node's daemon and of all that it starts.
func (n *Node) mark() string { return "SMD_DEV_NODE=" + n.dir }

// Start starts the daemon.
func (n *Node) Start() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.running() {
		return fmt.Errorf("%s is running already", n.Name)
	}
	if err := os.MkdirAll(n.dir, 0o700); err != nil {
		return err
	}
	log, err := os.OpenFile(n.LogFile(), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(n.binary, n.args...)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.Env = slices.Concat(os.Environ(), n.env, []string{n.mark(), "NOTIFY_SOCKET=", "JOURNAL_STREAM="})
	// Its own group keeps Ctrl-C for Close. If this process is killed, the node stops by itself.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGINT}
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("cannot start %s: %w", n.Name, err)
	}
	ended := make(chan struct{})
	n.daemon = cmd.Process
	n.ended = ended
	n.wanted = true
	go func() {
		_ = cmd.Wait() // crash tells of an end that nobody asked for
		close(ended)
	}()
	return nil
}

// Running reports whether the node has a daemon.
func (n *Node) Running() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.running()
}

func (n *Node) running() bool {
	select {
	case <-n.ended:
		return false
	default:
		return n.daemon != nil
	}
}

// crash describes a daemon that ended by itself.
func (n *Node) crash() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if !n.wanted || n.running() {
		return nil
	}
	log, _ := os.ReadFile(n.LogFile())
	lines := strings.Split(strings.TrimSpace(string(log)), "\n")
	return fmt.Errorf("the daemon of %s ended; its log ends with:\n%s", n.Name, strings.Join(lines[max(0, len(lines)-10):], "\n"))
}

// release returns the daemon, whose end is now expected.
func (n *Node) release() (*os.Process, <-chan struct{}) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.wanted = false
	return n.daemon, n.ended
}

// Stop shuts the node down in order, with a handover.
func (n *Node) Stop() {
	if daemon, ended := n.release(); daemon != nil && daemon.Signal(syscall.SIGINT) == nil {
		select {
		case <-ended:
		case <-time.After(stopTimeout):
		}
	}
	n.Kill()
}

// Kill cuts the node's power. Everything is frozen first, so that no process sees another die.
func (n *Node) Kill() {
	daemon, ended := n.release()
	for deadline := time.Now().Add(stopTimeout); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		processes := n.processes()
		if len(processes) == 0 {
			break
		}
		for _, sig := range []syscall.Signal{syscall.SIGSTOP, syscall.SIGKILL} {
			for _, p := range processes {
				p.Signal(sig)
			}
		}
	}
	if daemon != nil {
		_ = daemon.Kill()
		<-ended
	}
}

// processes finds the node's live processes by their mark. The guard leaves
// the daemon's session and outlives it, so parentage cannot tell.
func (n *Node) processes() []proc.Process {
	return proc.Find(func(pid int) bool {
		env, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/environ")
		return slices.Contains(strings.Split(string(env), "\x00"), n.mark())
	})
}
