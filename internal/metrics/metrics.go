// Package metrics describes a node and its cluster to Prometheus.
//
// A scrape reads only what the node has in memory, so it answers without quorum
// and never waits for the store. Each label's values are fixed words or names
// from the config, so the number of series is bounded by the config's size.
package metrics

import (
	"net/http"
	"runtime"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"smd/internal/api"
	"smd/internal/version"
)

// Reading is all that a scrape is made from.
type Reading struct {
	api.Status
	// Holding has the epoch of each domain that this node holds at this instant.
	Holding       map[string]uint64
	LeaseLeft     time.Duration
	LeaderChanges uint64
	// CertificateExpiry is zero for a node that needs none.
	CertificateExpiry time.Time
}

// Recorder counts what happens between scrapes. Its methods never block.
type Recorder struct {
	swacts          *prometheus.CounterVec
	swactTime       *prometheus.HistogramVec
	checks          *prometheus.HistogramVec
	renewals        prometheus.Histogram
	renewalFailures prometheus.Counter
	margins         prometheus.Histogram
	commits, fsyncs prometheus.Histogram
}

var latencyBuckets = []float64{.0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10}

// NewRecorder makes a Recorder.
func NewRecorder() *Recorder {
	latency := func(name, help string) prometheus.HistogramOpts {
		return prometheus.HistogramOpts{Name: name, Help: help, Buckets: latencyBuckets}
	}
	return &Recorder{
		swacts: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "smd_swacts_total", Help: "Swacts that this daemon has seen end. Every node counts each one.",
		}, []string{"domain", "cause", "outcome"}),
		swactTime: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "smd_swact_duration_seconds", Help: "Time from the decision to swact until the services were up.",
			Buckets: []float64{.025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 120, 300, 600},
		}, []string{"domain", "cause"}),
		checks:   prometheus.NewHistogramVec(latency("smd_check_duration_seconds", "Time that a health check took."), []string{"kind"}),
		renewals: prometheus.NewHistogram(latency("smd_lease_renewal_duration_seconds", "Time that a successful renewal of the lease took.")),
		renewalFailures: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "smd_lease_renewal_failures_total", Help: "Renewals of the lease that failed or timed out.",
		}),
		margins: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "smd_lease_margin_ratio", Help: "Share of the lease that was left when a renewal was confirmed.",
			Buckets: []float64{.1, .25, .5, .75},
		}),
		commits: prometheus.NewHistogram(latency("smd_store_commit_duration_seconds", "Time that a transaction of this node took.")),
		fsyncs:  prometheus.NewHistogram(latency("smd_store_fsync_duration_seconds", "Time that a durable write of Raft's log took.")),
	}
}

// Domain starts a domain's counters at zero, or else rate() would miss its first swact.
func (r *Recorder) Domain(name string) {
	for _, cause := range []string{"planned", "recovery", "failover", "start"} {
		r.swactTime.WithLabelValues(name, cause)
		for _, outcome := range []string{"done", "failed"} {
			r.swacts.WithLabelValues(name, cause, outcome)
		}
	}
}

// Swact records a swact that has ended. One that a later swact replaced before its end counts as failed.
func (r *Recorder) Swact(s api.Swact) {
	if s.Phase != "done" {
		r.swacts.WithLabelValues(s.Domain, s.Cause, "failed").Inc()
		return
	}
	r.swacts.WithLabelValues(s.Domain, s.Cause, "done").Inc()
	r.swactTime.WithLabelValues(s.Domain, s.Cause).Observe(s.Seconds)
}

// Check records a health check of a kind, such as http.
func (r *Recorder) Check(kind string, took time.Duration) {
	r.checks.WithLabelValues(kind).Observe(took.Seconds())
}

// Renewal records a confirmed renewal, and what was left of a lease of the given length by then.
func (r *Recorder) Renewal(took, left, length time.Duration) {
	r.renewals.Observe(took.Seconds())
	r.margins.Observe(left.Seconds() / length.Seconds())
}

// RenewalFailed records a renewal that was not confirmed.
func (r *Recorder) RenewalFailed() { r.renewalFailures.Inc() }

// Commit records a stored transaction.
func (r *Recorder) Commit(took time.Duration) { r.commits.Observe(took.Seconds()) }

// Fsync records a durable write.
func (r *Recorder) Fsync(took time.Duration) { r.fsyncs.Observe(took.Seconds()) }

// Registry gathers the recorder's metrics and those of a fresh reading. Each
// of smd's carries the labels cluster and node.
func (r *Recorder) Registry(cluster, node string, read func() Reading) *prometheus.Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	labels := prometheus.Labels{"cluster": cluster, "node": node}
	build := prometheus.NewGauge(prometheus.GaugeOpts{
		Name: "smd_build_info", Help: "The daemon's version. Always 1.",
		ConstLabels: prometheus.Labels{"version": version.Version, "goversion": runtime.Version()},
	})
	build.Set(1)
	prometheus.WrapRegistererWith(labels, registry).MustRegister(
		build, r.swacts, r.swactTime, r.checks, r.renewals, r.renewalFailures, r.margins, r.commits, r.fsyncs)
	registry.MustRegister(newCollector(labels, read))
	return registry
}

// Handler serves a registry. It spends no time on compression, which the lease's renewals might need.
func Handler(registry *prometheus.Registry) http.Handler {
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{
		DisableCompression: true, MaxRequestsInFlight: 4, ErrorHandling: promhttp.ContinueOnError,
	})
}
