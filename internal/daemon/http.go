package daemon

import (
	"maps"
	"net"
	"time"

	"smd/internal/api"
	"smd/internal/config"
	"smd/internal/ha"
	"smd/internal/metrics"
	"smd/internal/state"
	"smd/internal/status"
	"smd/internal/sys/clock"
	"smd/internal/web"
)

// serveHTTP serves --http, if it was given, and returns what ends that.
func (d *daemon) serveHTTP(ln net.Listener) (stop func()) {
	if ln == nil {
		return func() {}
	}
	registry := d.metrics.Registry(d.snapshot().Config.Cluster, d.Node, d.reading)
	server := web.NewServer(d.HTTP, d, metrics.Handler(registry), d.Logger)
	d.Logger.Info("serving metrics and the status page", "address", ln.Addr().String())
	go d.serve("--http", func() error { return server.Serve(ln) })
	go d.countSwacts()
	return func() { _ = server.Close() }
}

// Glance is Status from what the node already knows, so that clients of --http put no load on the store.
func (d *daemon) Glance() api.Status {
	return d.factsOf(d.snapshot(), d.store.Status().Quorum).Status()
}

// History is Events from what the node already knows.
func (d *daemon) History() []api.Event { return status.Events(d.snapshot(), 0) }

// Jobs is ListJobs from what the node already knows.
func (d *daemon) Jobs() []api.Job { return d.factsOf(d.snapshot(), false).Jobs(api.JobQuery{}) }

// holding returns the domains that the node holds at this instant. The clock is
// read last, so that a daemon that was frozen cannot answer from before its sleep.
func (d *daemon) holding() map[string]uint64 {
	deadline := clock.Instant(d.deadline.Load())
	s := d.snapshot()
	serving := maps.Clone(s.Serving)
	maps.DeleteFunc(serving, func(domain string, _ uint64) bool { return clock.Now() >= deadline && !s.Kept[domain] })
	return serving
}

// Role answers the probes of load balancers.
func (d *daemon) Role(domain string) (string, error) {
	facts := d.factsOf(d.snapshot(), false)
	return facts.ProbeRole(domain, d.holding())
}

func (d *daemon) reading() metrics.Reading {
	r := metrics.Reading{Status: d.Glance(), Holding: d.holding(), LeaseLeft: d.leaseLeft(), LeaderChanges: d.store.Status().LeaderChanges}
	if network := d.network.Load(); network != nil {
		r.CertificateExpiry = network.Expiry()
	}
	for _, domain := range r.Domains {
		d.metrics.Domain(domain.Name)
	}
	return r
}

// timedCall makes a call of the engine's to the store.
func (d *daemon) timedCall(call ha.Call) ha.Answer {
	began := time.Now()
	answer := call.Do(d.done, d.store)
	switch took := time.Since(began); {
	case call.Verb == ha.RenewLease && answer.Err != nil:
		d.metrics.RenewalFailed()
	case call.Verb == ha.RenewLease:
		d.metrics.Renewal(took, d.leaseLeft(), answer.Lease.TTL)
	case call.Verb == ha.Commit && answer.Err == nil:
		d.metrics.Commit(took)
	}
	return answer
}

// countSwacts feeds each swact that ends to the metrics. It has its own watch, so it never slows the engine's loop.
func (d *daemon) countSwacts() {
	view := state.NewView()
	first := true
	for u := range d.store.Watch(d.done, "swact/") {
		before := view
		view = view.Apply(u)
		for domain, now := range view.Swacts.All() {
			last := before.Swacts.Value(domain)
			if last.Open() && last.ID != now.ID {
				d.metrics.Swact(status.Swact(domain, last, 0))
			}
			if !first && !now.Open() && (last.Open() || last.ID != now.ID) {
				d.metrics.Swact(status.Swact(domain, now, 0))
			}
		}
		first = false // the first update holds swacts from before the daemon started
	}
}

func checkKind(c config.Check) string {
	switch {
	case c.HTTP != "":
		return "http"
	case c.TCP != "":
		return "tcp"
	case c.Link != "":
		return "link"
	case c.Gateway != "":
		return "gateway"
	case c.Etcd != nil:
		return "etcd"
	case c.Rollout != nil:
		return "rollout"
	}
	return "exec"
}
