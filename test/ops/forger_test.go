//go:build chaos

package ops

import (
	"context"
	"strings"
	"syscall"
	"time"

	"smd/internal/config"
	"smd/internal/datadir"
	"smd/internal/ha"
	"smd/internal/ha/peer"
	"smd/internal/ha/raftstore"
	"smd/internal/reconfig"
	"smd/internal/state"
	"smd/internal/trust"
	"smd/test/rig"
)

// forger stands in for the daemon of a test cluster's witness. With that node's
// key and data directory it is a voter of the store, and writes what it likes.
type forger struct {
	*site
	node    *rig.Node
	config  *config.Config
	network *peer.Network
	store   ha.Store
}

func (s *site) takeOverWitness() *forger {
	s.t.Helper()
	f := &forger{site: s, node: s.Nodes[2], config: s.parse(s.text())}
	f.node.StopDaemon(syscall.SIGINT)
	members := reconfig.Members(f.config)
	var err error
	f.network, err = peer.Listen(peer.Options{Cluster: f.config.Cluster, Self: f.node.Name, Members: members, TLSDir: f.node.TLSDir})
	rig.Must(s.t, err)
	s.t.Cleanup(func() { _ = f.network.Close() })
	f.store, err = raftstore.Open(raftstore.Options{
		Dir: datadir.StoreDir(f.node.DataDir), Cluster: f.config.Cluster, Self: f.node.Name,
		Members: members, Election: f.config.Timing.Election, Network: f.network,
	})
	rig.Must(s.t, err)
	s.t.Cleanup(func() { _ = f.store.Close() })
	// As the leader, it would have to let a wiped controller back in.
	f.store.Steer(ha.Goal{Members: members, Election: f.config.Timing.Election})
	return f
}

func (f *forger) context() context.Context {
	ctx, cancel := context.WithTimeout(f.t.Context(), 20*time.Second)
	f.t.Cleanup(cancel)
	return ctx
}

func (f *forger) view() *state.View {
	f.t.Helper()
	entries, rev, err := f.store.List(f.context(), "")
	rig.Must(f.t, err)
	return state.NewView().Apply(ha.Update{Reset: true, Rev: rev, Put: entries})
}

// write stores a change without its conditions and its checkpoint.
func (f *forger) write(fill func(*state.View, *state.Change)) {
	f.t.Helper()
	c := &state.Change{}
	fill(f.view(), c)
	ops := c.Txn(state.Origin{Node: f.node.Name}).Then
	_, err := f.store.Commit(f.context(), ha.Txn{Then: ops[:len(ops)-1]})
	rig.Must(f.t, err)
}

// judge signs with the witness's key, as if a config had made it a controller.
func (f *forger) judge() trust.Judge {
	return trust.Judge{Node: f.node.Name, Running: f.parse(strings.Replace(f.text(), ", witness: true", "", 1)), Notary: f.network.Identity()}
}

// forgeConfig stores a config that runs a command and makes the witness a controller, with the witness's own voucher.
func (f *forger) forgeConfig() {
	f.t.Helper()
	cfg := f.parse(strings.Replace(f.text(), ", witness: true", "", 1) + forgedService)
	f.write(func(v *state.View, c *state.Change) {
		version := v.Configs.Value(state.Current).Version + 1
		v.Configs.Put(c, state.Current, state.Config{Version: version, Source: cfg.Source})
		rig.Must(f.t, f.judge().VouchForConfig(v, c, trust.ConfigStatement{}.Then(version, cfg)))
	})
}

// refusedEverywhere waits until each controller has judged what was stored, and checks that nothing came of it.
func (f *forger) refusedEverywhere(kind string) {
	f.t.Helper()
	for _, n := range f.Controllers() {
		f.Eventually(n.Name+" raises "+kind, func() bool {
			f.nothingForgedRan()
			for _, a := range n.Status().AlarmsOf(kind) {
				if a.Subject == n.Name {
					return true
				}
			}
			return false
		})
	}
	f.nothingForgedRan()
}

func (s *site) nothingForgedRan() {
	s.t.Helper()
	if ran := s.Written("forged"); ran != "" {
		s.t.Fatalf("a forged command ran: %s", ran)
	}
}
