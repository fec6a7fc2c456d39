package daemon

import (
	"fmt"
	"net"
	"net/http"
	"time"

	"smd/internal/api"
	"smd/internal/datadir"
	"smd/internal/engine"
	"smd/internal/ha"
	"smd/internal/ha/peer"
	"smd/internal/ha/raftstore"
	"smd/internal/reconfig"
	"smd/internal/state"
	"smd/internal/sys/clock"
)

const (
	// A certificate's alarm is minor from expiryWarning before its end, and major from expiryUrgent.
	expiryWarning = 30 * 24 * time.Hour
	expiryUrgent  = 7 * 24 * time.Hour
)

// openNetwork opens the port for peers, unless it is open. A node that began alone does so when the cluster grows.
func (d *daemon) openNetwork(cluster string, members []ha.Member) error {
	d.opening.Lock()
	defer d.opening.Unlock()
	if d.network.Load() != nil {
		return nil
	}
	d.closeLonePort()
	network, err := peer.Listen(peer.Options{
		Cluster: cluster, Self: d.Node, Members: members, TLSDir: d.TLSDir, Logger: d.Logger, Hosts: datadir.ReadHosts(d.DataDir),
	})
	if err != nil {
		return err
	}
	d.network.Store(network)
	d.followIdentity()
	go d.keepHostsSaved(network)
	go acceptPeers(network.Listener(introChannel), d.answerCaller)
	go acceptPeers(network.Listener(readingsChannel), d.receiveReadings)
	server := &http.Server{Handler: api.WithTrials(api.LogsHandler(d.localLogs), d.tryForPeer), ReadHeaderTimeout: 5 * time.Second}
	server.ConnContext = withPeerName
	go d.serve("peers", func() error { return server.Serve(network.Listener(peer.API)) })
	if raft, ok := d.store.(*raftstore.Store); ok {
		raft.Attach(network)
	}
	return nil
}

// acceptPeers serves each connection in the background, until the listener closes.
func acceptPeers(listener net.Listener, serve func(*peer.Conn)) {
	for {
		accepted, err := listener.Accept()
		conn, ok := accepted.(*peer.Conn)
		if err != nil || !ok {
			return
		}
		go serve(conn)
	}
}

// keepHostsSaved lets the node find its peers after a restart, even if no name server answers.
func (d *daemon) keepHostsSaved(network *peer.Network) {
	for hosts := network.NextHosts(d.done); hosts != nil; hosts = network.NextHosts(d.done) {
		if err := datadir.WriteHosts(d.DataDir, hosts); err != nil {
			d.Logger.Warn("cannot save the addresses of the peers", "error", err)
		}
	}
}

// networkWatch follows the config with the network, and looks at its certificate.
type networkWatch struct {
	expiry time.Time
}

func (w *networkWatch) look(d *daemon, s *engine.Snapshot) []state.Alarm {
	if _, member := s.Config.Node(d.Node); !member || len(s.Config.Nodes) == 1 {
		return nil
	}
	if err := d.openNetwork(s.Config.Cluster, reconfig.Members(s.Config)); err != nil {
		return []state.Alarm{state.AlarmNoNetwork.Raise(d.Node,
			fmt.Sprintf("%s cannot talk to its peers: %v", d.Node, err))}
	}
	network := d.network.Load()
	d.followIdentity()
	if s.Config.Etcd != nil && s.Fresh {
		network.SetMembers(reconfig.Members(s.Config)) // the Raft store does this itself
	}
	if expiry := network.Expiry(); !expiry.Equal(w.expiry) {
		w.expiry = expiry
		d.tell(func(e *engine.Engine) { e.SetCertificateExpiry(expiry) })
	}
	return certificateAlarms(d.Node, w.expiry, network.CertificateError(), time.Now())
}

func certificateAlarms(node string, expiry time.Time, fault error, now time.Time) (alarms []state.Alarm) {
	left := expiry.Sub(now)
	at := expiry.UTC().Format(time.RFC3339)
	if left <= 0 {
		reason := fmt.Sprintf("the certificate of %s expired at %s, so it can make no new connection to a peer", node, at)
		return []state.Alarm{state.AlarmCertificateExpired.Raise(node, reason)}
	}
	if left < expiryWarning {
		expiring := state.AlarmCertificateExpiring.Raise(node, fmt.Sprintf("the certificate of %s expires at %s", node, at))
		if left < expiryUrgent {
			expiring.Severity = state.Major
		}
		alarms = append(alarms, expiring)
	}
	if fault != nil {
		alarms = append(alarms, state.AlarmCertificateUnusable.Raise(node, fmt.Sprintf("on %s, %v", node, fault)))
	}
	return alarms
}

// watchLinks looks at intervals, and soon after a change, so that the alarm of a node that has just gone says how.
func (d *daemon) watchLinks() {
	for clock.Sleep(d.done, afterChange) {
		changed := d.Changed()
		if network := d.network.Load(); network != nil {
			links := linkStates(network)
			d.tell(func(e *engine.Engine) { e.SetLinks(links) })
		}
		select {
		case <-changed:
		case <-time.After(lookInterval):
		case <-d.done.Done():
		}
	}
}

func linkStates(network *peer.Network) (states engine.Links) {
	for _, l := range network.Links() {
		// Coarse steps keep the jitter from waking the engine.
		link := engine.Link{Node: l.Node, Address: l.Address, RoundTrip: network.RoundTrip(l.Node).Round(10 * time.Millisecond)}
		switch {
		case l.Up:
			link.State = engine.LinkUp
		case l.Rejected:
			link.State = engine.LinkRejected
		case l.Refused:
			link.State = engine.LinkRefused
		}
		states = append(states, link)
	}
	return states
}
