package rig

import (
	"errors"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"smd/internal/api"
	"smd/internal/sys/clock"
)

const (
	peerPort = "7420"
	httpPort = "7421"
	// A machine that was paused runs for an instant before its guard does. The judge allows this long.
	wakingTime = 500 * time.Millisecond
)

// Node is a host that runs smd. Its exported fields can be changed before a daemon starts.
type Node struct {
	*Host
	Witness bool
	// Address is where it listens for peers, and HTTP where it serves /metrics and /active.
	Address, HTTP string
	// The paths that smd run is given.
	ConfigFile, DataDir, TLSDir, Socket string
	// Args are added to smd run.
	Args []string
	// Binary, if set, is the smd that this node runs.
	Binary string
	// API is a client of its socket.
	API *api.Client

	daemon atomic.Pointer[Process]

	power    sync.Mutex
	endPause func(clock.Instant) // set while frozen

	diskHangs atomic.Bool

	filterMu  sync.Mutex
	filter    filter
	delayedTo sync.Map // has the address of each peer whose packets take the detour
	detour    sync.Once
}

func (c *Cluster) newNode(name string, number int) *Node {
	c.tb.Helper()
	h := c.newHost(name, number)
	n := &Node{Host: h, Witness: strings.HasPrefix(name, "witness"),
		Address: net.JoinHostPort(h.IP, peerPort), HTTP: net.JoinHostPort(h.IP, httpPort),
		ConfigFile: c.ConfigFile, DataDir: filepath.Join(h.Dir, "disk", "data"),
		TLSDir: c.Path("tls/" + name), Socket: filepath.Join(h.Dir, "run", "smd.sock")}
	n.Env = []string{"SMD_SOCKET=" + n.Socket}
	n.API = api.NewClient(n.Socket)
	Must(c.tb, errors.Join(os.Mkdir(filepath.Dir(n.DataDir), 0o755), os.Mkdir(filepath.Dir(n.Socket), 0o755)))
	if c.opts.Disks {
		n.mountDisk()
	}
	return n
}

// Peers lists the other nodes.
func (n *Node) Peers() []*Node {
	return slices.DeleteFunc(slices.Clone(n.c.Nodes), func(other *Node) bool { return other == n })
}

func (n *Node) binary() string {
	n.c.tb.Helper()
	if n.Binary != "" {
		return n.Binary
	}
	return Binary(n.c.tb)
}

// Smd runs the CLI on the node, to its end.
func (n *Node) Smd(args ...string) Result {
	n.c.tb.Helper()
	return n.SpawnSmd(args...).Wait()
}

// MustSmd runs a CLI command that must succeed, and returns its standard output.
func (n *Node) MustSmd(args ...string) string {
	n.c.tb.Helper()
	return n.SpawnSmd(args...).MustSucceed()
}

// SpawnSmd starts the CLI on the node.
func (n *Node) SpawnSmd(args ...string) *Process {
	n.c.tb.Helper()
	n.c.Note("%s$ smd %s", n, strings.Join(args, " "))
	return n.Spawn(n.binary(), args...)
}

// WithPaths adds the node's name and paths to the arguments of a command that needs no daemon, such as recover.
// If the arguments name a node, as a twin's must, that name stands.
func (n *Node) WithPaths(args ...string) []string {
	args = slices.Concat(args, []string{"--config", n.ConfigFile, "--data-dir", n.DataDir, "--tls-dir", n.TLSDir})
	if slices.Contains(args, "--node") {
		return args
	}
	return append(args, "--node", n.Name)
}

// PowerOn puts a killed node back on the network, and starts nothing.
func (n *Node) PowerOn() {
	n.c.tb.Helper()
	Must(n.c.tb, os.WriteFile(n.powerFile(), []byte("on"), 0o644))
	n.setBridged(true)
}

// Boot starts the daemon: for the first time, after Kill, or after the last daemon has ended.
func (n *Node) Boot() {
	tb := n.c.tb
	tb.Helper()
	n.c.MakeCerts()
	args := []string{"run", "--config", n.ConfigFile, "--node", n.Name, "--data-dir", n.DataDir, "--socket", n.Socket, "--http", n.HTTP}
	if len(n.c.Nodes) > 1 {
		args = append(args, "--tls-dir", n.TLSDir)
	}
	program := n.binary()
	log, err := os.OpenFile(n.logFile(), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o644)
	Must(tb, err)
	defer log.Close()
	n.power.Lock()
	defer n.power.Unlock()
	cmd := n.onOwnClock(program, append(args, n.Args...)...)
	cmd.Stdout, cmd.Stderr = log, log
	n.c.Note("%s starts its daemon, %s after its boot", n, n.uptime().Round(time.Second))
	n.PowerOn()
	n.daemon.Store(n.Launch(cmd))
	if n.Binary != "" {
		setSessionPriority(n.Daemon().PID, n.c.priority()) // an older smd does not see to that
	}
}

func (n *Node) logFile() string { return filepath.Join(n.Dir, "smd.log") }

// Log is all that the node's daemons have printed.
func (n *Node) Log() string {
	text, _ := os.ReadFile(n.logFile()) // there is none before the first start
	return string(text)
}

// Daemon is the daemon that was started last, or nil.
func (n *Node) Daemon() *Process { return n.daemon.Load() }

// DaemonRuns reports whether the node has a daemon, frozen or not.
func (n *Node) DaemonRuns() bool { return n.Daemon() != nil && !n.Daemon().Ended() }

// SignalDaemon sends a signal to the daemon alone. SIGSTOP freezes it, and SIGCONT thaws it.
func (n *Node) SignalDaemon(sig syscall.Signal) {
	n.c.Note("the daemon of %s gets %s", n, unix.SignalName(sig))
	n.Daemon().Signal(sig)
}

// StopDaemon sends a signal to the daemon, and waits for it to end.
func (n *Node) StopDaemon(sig syscall.Signal) Result {
	n.c.tb.Helper()
	n.SignalDaemon(sig)
	return n.Daemon().Wait()
}

// RestartDaemon replaces the daemon as 'systemctl restart smd' does, which leaves the services running.
func (n *Node) RestartDaemon() {
	n.c.tb.Helper()
	n.StopDaemon(syscall.SIGTERM)
	n.Boot()
}

// GuardPID is the guard's process ID, or 0 if the node has none.
func (n *Node) GuardPID() int {
	for _, pid := range n.PIDs() {
		if args := CommandLine(pid); len(args) > 1 && args[1] == "guard" && args[0] != "/proc/self/fd/3" { // that is a sentinel's sweep
			return pid
		}
	}
	return 0
}

// SignalGuard sends a signal to the guard alone. The test fails if there is none, since the fault would not happen.
func (n *Node) SignalGuard(sig syscall.Signal) {
	n.c.tb.Helper()
	if !n.TrySignalGuard(sig) {
		n.c.tb.Fatalf("%s has no guard", n)
	}
}

// TrySignalGuard is SignalGuard for a node that may have no guard. It reports whether there was one.
func (n *Node) TrySignalGuard(sig syscall.Signal) bool {
	n.c.Note("the guard of %s gets %s", n, unix.SignalName(sig))
	pid := n.GuardPID()
	return pid != 0 && syscall.Kill(pid, sig) == nil
}

// Kill cuts the node's power. It leaves the network first, so that nothing announces
// its death; then it loses its processes, its floating addresses, its /run, its boot ID and its uptime.
func (n *Node) Kill() {
	tb := n.c.tb
	tb.Helper()
	n.power.Lock()
	defer n.power.Unlock()
	n.c.Note("%s loses power", n)
	n.setBridged(false)
	if n.endPause == nil {
		n.endPause = n.c.pause(n)
	}
	Must(tb, os.WriteFile(string(n.cgroup.child("cgroup.kill")), []byte("1"), 0))
	n.releaseDisk() // a writer to a hung disk cannot die
	Must(tb, errors.Join(n.cgroup.kill(), n.cgroup.thaw(), n.cgroup.removeChildren()))
	if d := n.Daemon(); d != nil {
		d.Wait()
	}
	n.forgetState()
	n.c.AddressSpans() // so that the removals fall within the pause
	n.endPause(clock.Now())
	n.endPause = nil
}

func (n *Node) forgetState() {
	tb := n.c.tb
	tb.Helper()
	n.nextBoot(0)
	run := filepath.Dir(n.Socket)
	Must(tb, errors.Join(os.RemoveAll(run), os.Mkdir(run, 0o755)))
	if n.c.opts.Disks {
		n.cutDiskPower()
	}
	if n.c.opts.Loopback {
		return
	}
	for _, addr := range n.Floating() {
		if err := n.Netlink.AddrDel(nil, &addr); !errors.Is(err, unix.EADDRNOTAVAIL) { // it may just have expired
			Must(tb, err)
		}
	}
}

// Wipe removes the data directory, so that the node is as a new machine would be.
func (n *Node) Wipe() {
	n.c.tb.Helper()
	n.c.Note("%s loses its data directory", n)
	Must(n.c.tb, os.RemoveAll(n.DataDir))
}

// Reboot is Kill and then Boot.
func (n *Node) Reboot() {
	n.c.tb.Helper()
	n.Kill()
	n.Boot()
}

// Freeze pauses the whole node, as a snapshot pauses a virtual machine.
func (n *Node) Freeze() {
	n.c.tb.Helper()
	n.power.Lock()
	defer n.power.Unlock()
	n.c.Note("%s is paused", n)
	n.setBridged(false)
	if n.diskHangs.Load() {
		n.releaseDisk() // a writer to a hung disk cannot be frozen
		defer n.blockDisk()
	}
	Must(n.c.tb, n.cgroup.freeze())
	if n.endPause == nil {
		n.endPause = n.c.pause(n)
	}
}

// Frozen reports whether the node is paused. A program cannot be started on it then.
func (n *Node) Frozen() bool {
	n.power.Lock()
	defer n.power.Unlock()
	return n.endPause != nil
}

// Thaw undoes Freeze.
func (n *Node) Thaw() {
	n.c.tb.Helper()
	n.power.Lock()
	defer n.power.Unlock()
	if n.endPause == nil {
		return
	}
	n.c.Note("%s is resumed", n)
	n.setBridged(true)
	Must(n.c.tb, n.cgroup.thaw())
	n.endPause(clock.Now().Add(wakingTime))
	n.endPause = nil
}
