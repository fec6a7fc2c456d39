package rig

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
)

// Host is a machine of the test network: a node or the client.
type Host struct {
	Name string
	// IP is its address on eth0, and IP2 on eth1 if there are two links.
	IP, IP2 string
	// Dir is a directory of its own.
	Dir string
	// Env is added to the environment of all that runs on it.
	Env []string
	// Netlink works in its network namespace. It is nil on loopback.
	Netlink *netlink.Handle

	c      *Cluster
	number int
	ns     netns.NsHandle
	mounts *os.File
	cgroup cgroup
	// clockOffset is how far the host's uptime is ahead of this machine's.
	clockOffset time.Duration
}

func (h *Host) String() string { return h.Name }

// onThread runs f, which may change the thread's network namespace, and changes it back.
// Discarding the thread instead would send the parent-death signal to its children.
func onThread(f func() error) error {
	runtime.LockOSThread()
	own, err := netns.Get()
	if err != nil {
		return err
	}
	defer own.Close()
	defer func() {
		if err := netns.Set(own); err != nil {
			panic("cannot return to this machine's network: " + err.Error())
		}
		runtime.UnlockOSThread()
	}()
	return f()
}

// Do runs f in the host's network namespace. Sockets that f makes stay there.
func (h *Host) Do(f func() error) error {
	return onThread(func() error {
		if err := h.enter(); err != nil {
			return err
		}
		return f()
	})
}

func (h *Host) enter() error {
	if h.c.opts.Loopback {
		return nil
	}
	return netns.Set(h.ns)
}

// Dial connects from the host to an IP address and port.
func (h *Host) Dial(ctx context.Context, network, address string) (conn net.Conn, err error) {
	err = h.Do(func() error {
		conn, err = new(net.Dialer).DialContext(ctx, network, address)
		return err
	})
	return conn, err
}

// Get fetches a URL from the host, on a new connection. A status of 0 comes with the error's text.
func (h *Host) Get(url string) (status int, body string) {
	client := http.Client{Timeout: 2 * time.Second, Transport: &http.Transport{DialContext: h.Dial, DisableKeepAlives: true}}
	reply, err := client.Get(url)
	if err != nil {
		return 0, err.Error()
	}
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	if err != nil {
		return 0, err.Error()
	}
	return reply.StatusCode, string(text)
}

// PIDs lists every process of the host.
func (h *Host) PIDs() []int { return h.cgroup.pids() }

// PIDsWith lists the host's processes whose command line has a text. Spaces part its arguments.
func (h *Host) PIDsWith(text string) []int {
	return slices.DeleteFunc(h.PIDs(), func(pid int) bool { return !strings.Contains(strings.Join(CommandLine(pid), " "), text) })
}

// CommandLine returns a process's arguments. If it has ended, there is one, which is empty.
func CommandLine(pid int) []string {
	line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	return strings.Split(string(line), "\x00")
}
