package daemon

import (
	"fmt"
	"net/http"
	"slices"
	"time"

	"smd/internal/api"
	"smd/internal/clock"
	"smd/internal/config"
	"smd/internal/engine"
	"smd/internal/ha"
	"smd/internal/ha/peer"
	"smd/internal/ha/raftstore"
	"smd/internal/state"
)

const (
	// A certificate's alarm is minor from expiryWarning before its end, and major from expiryUrgent.
	expiryWarning = 30 * 24 * time.Hour
	expiryUrgent  = 7 * 24 * time.Hour
	// linkAlarm is StarlingX's ID for the loss of a peer's heartbeat on one network.
	linkAlarm = "400.005"
)

// openNetwork opens the port for peers, unless it is open. A node that began alone does so when the cluster grows.
func (d *daemon) openNetwork(cluster string, members []ha.Member) error {
	d.opening.Lock()
	defer d.opening.Unlock()
	if d.network.Load() != nil {
		return nil
	}
	network, err := peer.Listen(peer.Options{Cluster: cluster, Self: d.Node, Members: members, TLSDir: d.TLSDir, Logger: d.Logger})
	if err != nil {
		return err
	}
	d.network.Store(network)
	server := &http.Server{Handler: api.WithTrials(api.LogsHandler(d.localLogs), d.tryForPeer), ReadHeaderTimeout: 5 * time.Second}
	go d.serve("peers", func() error { return server.Serve(network.Listener(peer.API)) })
	if raft, ok := d.store.(*raftstore.Store); ok {
		raft.Attach(network)
	}
	return nil
}

// networkWatch follows the config with the network, and looks at its certificate and its links.
type networkWatch struct {
	expiry    time.Time
	downSince map[string]clock.Instant
}

func (w *networkWatch) look(d *daemon, s *engine.Snapshot) []state.Alarm {
	if _, member := s.Config.Node(d.Node); !member || len(s.Config.Nodes) == 1 {
		return nil
	}
	if err := d.openNetwork(s.Config.Cluster, engine.Members(s.Config)); err != nil {
		return []state.Alarm{{Kind: "no-network", Subject: d.Node, Severity: state.Major, Reason: fmt.Sprintf("%s cannot talk to its peers: %v", d.Node, err)}}
	}
	network := d.network.Load()
	if s.Config.Etcd != nil && s.Fresh {
		network.SetMembers(engine.Members(s.Config)) // the Raft store does this itself
	}
	if expiry := network.Expiry(); !expiry.Equal(w.expiry) {
		w.expiry = expiry
		d.tell(func(e *engine.Engine) { e.SetCertificateExpiry(expiry) })
	}
	var links []peer.Link
	// Without quorum, nothing tells a dead link from a dead node.
	if d.store.Status().Quorum {
		links = network.Links()
	}
	return slices.Concat(certificateAlarms(d.Node, w.expiry, network.CertificateError(), time.Now()), w.linkAlarms(s, links, clock.Now()))
}

func certificateAlarms(node string, expiry time.Time, fault error, now time.Time) (alarms []state.Alarm) {
	a := state.Alarm{Kind: "certificate-expiring", Subject: node, Severity: state.Minor, Next: "smd certs renew --help",
		Reason: fmt.Sprintf("the certificate of %s expires at %s", node, expiry.UTC().Format(time.RFC3339))}
	left := expiry.Sub(now)
	switch {
	case left <= 0:
		a.Kind, a.Severity = "certificate-expired", state.Critical
		a.Reason = fmt.Sprintf("the certificate of %s expired at %s, so it can make no new connection to a peer", node, expiry.UTC().Format(time.RFC3339))
	case left < expiryUrgent:
		a.Severity = state.Major
	}
	if left < expiryWarning {
		alarms = append(alarms, a)
	}
	if fault != nil && left > 0 {
		alarms = append(alarms, state.Alarm{Kind: "certificate-unusable", Subject: node, Severity: state.Major, Next: a.Next, Reason: fmt.Sprintf("on %s, %v", node, fault)})
	}
	return alarms
}

// linkAlarms reports a link to an online node that has been down for longer than that node's lease, and so is not its death.
func (w *networkWatch) linkAlarms(s *engine.Snapshot, links []peer.Link, now clock.Instant) (alarms []state.Alarm) {
	downSince := map[string]clock.Instant{}
	for _, l := range links {
		n, _ := s.Config.Node(l.Node)
		number := slices.Index(n.Addresses, l.Address) + 1
		if l.Up || number == 0 || !s.Stored.Online(l.Node) {
			continue
		}
		// Both ends name the link alike, so that it is one alarm.
		subject := fmt.Sprintf("%s,%s,%d", min(s.Node, l.Node), max(s.Node, l.Node), number)
		if downSince[subject] = w.downSince[subject]; downSince[subject] == 0 {
			downSince[subject] = now
		}
		if now.Sub(downSince[subject]) >= s.Config.Timing.Lease {
			alarms = append(alarms, linkDown(s.Node, n, l, subject))
		}
	}
	w.downSince = downSince
	return alarms
}

func linkDown(self string, n config.Node, l peer.Link, subject string) state.Alarm {
	return state.Alarm{
		Kind: "link-down", Subject: subject, Severity: state.Major, ID: linkAlarm, Next: "ip link   # on " + self + " and " + n.Name,
		Reason: fmt.Sprintf("%s cannot reach %s at %s, though that node is online", self, n.Name, l.Address),
	}
}
