package daemon

import (
	"maps"
	"net"

	"smd/internal/api"
	"smd/internal/metrics"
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
