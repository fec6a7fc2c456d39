package rig

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"smd/internal/testenv"
)

// FenceDelay is how long the standby of a pair lets the active fence first.
const FenceDelay = 4 * time.Second

// fenceAgent asks the rig to cut the power, and leaves the status to Debian's
// fence_dummy, for which a node is on while its power file says so.
const fenceAgent = `#!/bin/sh
input=$(cat)
value() { echo "$input" | sed -n "s/^$1=//p"; }
node=$(value nodename)
[ "$(value password)" = hunter2 ] || { echo "wrong password" >&2; exit 1; }
for f in "$DIR"/fence/*.fragile; do [ "$(value action)" != off ] || [ ! -e "$f" ] || mv "$f" "${f%%.fragile}.hung"; done
while [ -e "$DIR/fence/$node.hung" ]; do sleep 0.05; done
[ ! -e "$DIR/fence/$node.broken" ] || { echo "no route to the device" >&2; exit 1; }
[ ! -e "$DIR/fence/$node.slow" ] || [ "$(value action)" = off ] || sleep 1
[ ! -e "$DIR/fence/$node.wrong" ] || { [ "$(value action)" = off ] && exit 0 || exit 2; }
[ "$(value action)" = off ] || { echo "$input" | grep -E '^(action|status_file)=' | %s; exit; }
echo "$SMD_NODE fenced $node" >>"$DIR/fence/log"
touch "$DIR/fence/$node.off"
while [ -e "$DIR/fence/$node.off" ]; do sleep 0.02; done
`

func (n *Node) powerFile() string { return filepath.Join(filepath.Dir(n.Socket), "power") }

func (n *Node) fenceKeys() string {
	return fmt.Sprintf("fence: {agent: %s, params: {status_file: %s}, param_files: {password: %s}, timeout: 8s, delay: %s}",
		n.c.Path("fence/agent"), n.powerFile(), n.c.Path("fence/password"), n.c.fenceDelay())
}

func (c *Cluster) fenceDelay() time.Duration { return cmp.Or(c.opts.FenceDelay, FenceDelay) }

// serveFences plays every node's power switch until the test ends.
func (c *Cluster) serveFences() {
	c.WriteFile("fence/agent", fmt.Sprintf(fenceAgent, testenv.Program(c.tb, "fence_dummy")))
	c.WriteFile("fence/password", "hunter2\n")
	c.playDevice(func() {
		for _, n := range c.Nodes {
			if request := n.fenceFile("off"); n.powerOffIsDue(request) {
				n.Kill()
				_ = os.Remove(request) // the agent times out if it stays
			}
		}
	})
}

// powerOffIsDue lets a slow device act on a request half a delay after it came, whatever has become of its sender.
func (n *Node) powerOffIsDue(request string) bool {
	info, err := os.Stat(request)
	return err == nil && (!Exists(n.fenceFile("slow")) || time.Since(info.ModTime()) > n.c.fenceDelay()/2)
}

func (n *Node) fenceFile(kind string) string { return n.c.Path("fence/" + n.Name + "." + kind) }

// On reports whether the node has power.
func (n *Node) On() bool { return Exists(n.powerFile()) }

// BreakFence makes the node's fence device refuse.
func (n *Node) BreakFence() { Must(n.c.tb, os.WriteFile(n.fenceFile("broken"), nil, 0o644)) }

// HangFence makes agents wait for the node's fence device, and go on once it is mended.
func (n *Node) HangFence() { Must(n.c.tb, os.WriteFile(n.fenceFile("hung"), nil, 0o644)) }

// HangFenceAtPowerOff is HangFence from the moment at which any node next sends a power-off.
func (n *Node) HangFenceAtPowerOff() { Must(n.c.tb, os.WriteFile(n.fenceFile("fragile"), nil, 0o644)) }

// SlowFence makes the node's fence device take 1 s for a status, and half a delay to cut the power.
func (n *Node) SlowFence() { Must(n.c.tb, os.WriteFile(n.fenceFile("slow"), nil, 0o644)) }

// MiswireFence makes the node's fence device switch, and report on, an outlet that is off.
func (n *Node) MiswireFence() { Must(n.c.tb, os.WriteFile(n.fenceFile("wrong"), nil, 0o644)) }

// MendFence undoes BreakFence, HangFence and MiswireFence.
func (n *Node) MendFence() {
	Must(n.c.tb, os.RemoveAll(n.fenceFile("wrong")))
	Must(n.c.tb, os.RemoveAll(n.fenceFile("broken")))
	Must(n.c.tb, os.RemoveAll(n.fenceFile("hung")))
}

// Unfenced reports whether no power-off has been sent so far.
func (c *Cluster) Unfenced() bool { return len(c.Fences()) == 0 }

// Fences lists the power-offs so far, each as "A fenced B".
func (c *Cluster) Fences() []string {
	return strings.FieldsFunc(c.Written("fence/log"), func(r rune) bool { return r == '\n' })
}
