package daemon

import (
	"time"

	"smd/internal/config"
	"smd/internal/ha"
	"smd/internal/metrics"
	"smd/internal/state"
	"smd/internal/status"
)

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
