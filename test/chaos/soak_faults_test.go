//go:build chaos

package chaos

import (
	"syscall"
	"time"

	"smd/test/rig"
)

// faults are what the soak throws at a node. Mend undoes them all.
var faults = []func(*storm, *rig.Node){
	func(_ *storm, n *rig.Node) { n.Kill() },
	func(s *storm, n *rig.Node) { n.Reboot() },
	func(s *storm, _ *rig.Node) { s.PowerCut() },
	func(_ *storm, n *rig.Node) { n.Freeze() },

	signalDaemon(syscall.SIGKILL),
	signalDaemon(syscall.SIGSTOP),
	signalDaemon(syscall.SIGTERM),
	signalDaemon(syscall.SIGINT),
	signalGuard(syscall.SIGKILL),
	signalGuard(syscall.SIGSTOP),
	signalGuard(syscall.SIGTERM),
	func(s *storm, _ *rig.Node) { s.Crash(pick(s.random, []string{"db", "web"})) },

	func(_ *storm, n *rig.Node) { n.Isolate() },
	func(s *storm, n *rig.Node) { n.CutFrom(pick(s.random, n.Peers())) },
	func(s *storm, n *rig.Node) { n.DropFrom(pick(s.random, n.Peers())) },
	func(_ *storm, n *rig.Node) { n.DropFrom(n.Peers()...) },
	func(_ *storm, n *rig.Node) {
		for _, peer := range n.Peers() {
			peer.DropFrom(n)
		}
	},
	(*storm).anyPartition,
	func(_ *storm, n *rig.Node) { n.Unplug(0) },
	func(s *storm, n *rig.Node) { n.Lose(5 + s.random.IntN(45)) },
	func(s *storm, n *rig.Node) { n.Delay(time.Duration(s.random.Int64N(int64(s.lease / 2)))) },

	func(_ *storm, n *rig.Node) { n.FillDisk() },
	func(_ *storm, n *rig.Node) { n.HangDisk() },
}

// anyPartition cuts each direction of each link, or not, by the toss of a coin.
func (s *storm) anyPartition(*rig.Node) {
	for _, n := range s.Nodes {
		for _, peer := range n.Peers() {
			if s.random.IntN(2) == 0 {
				n.DropFrom(peer)
			}
		}
	}
}

// strike hits a node's daemon or its guard, but never both in one round. With both
// out of action, only a watchdog or a fence could keep the promise.
func (s *storm) strike(n *rig.Node) bool {
	first := !s.struck[n]
	s.struck[n] = true
	return first
}

func signalDaemon(sig syscall.Signal) func(*storm, *rig.Node) {
	return func(s *storm, n *rig.Node) {
		if s.strike(n) {
			s.restarted = s.restarted || sig == syscall.SIGTERM
			n.SignalDaemon(sig)
		}
	}
}

func signalGuard(sig syscall.Signal) func(*storm, *rig.Node) {
	return func(s *storm, n *rig.Node) {
		if s.strike(n) {
			n.TrySignalGuard(sig)
		}
	}
}

func (s *storm) mend() {
	s.Heal()
	for _, n := range s.Nodes {
		n.MendDisk()
		n.Plug(0)
		n.Thaw()
		if s.struck[n] {
			n.TrySignalGuard(syscall.SIGCONT)
			n.SignalDaemon(syscall.SIGCONT)
		}
	}
	s.Boot()
}

// operate starts a command that the faults will meet half done. It may fail.
func (s *storm) operate() {
	n := pick(s.random, s.Nodes)
	target := pick(s.random, s.Controllers()).Name
	command := pick(s.random, [][]string{
		{"swact", "--timeout", "5s"},
		{"swact", "--force", "--to", target, "--timeout", "5s"},
		{"service", "restart", "db", "--timeout", "5s"},
		{"lock", target, "--timeout", "3s"},
		{"job", "run", "work", "--ttl", "2s", "--timeout", "3s", "--", "sleep", "1"},
		{"job", "run", "work", "--ttl", "2s", "--timeout", "3s", "--node", target, "--", "sleep", "1"},
	})
	if !n.Frozen() {
		s.commands = append(s.commands, n.SpawnSmd(command...))
	}
}
