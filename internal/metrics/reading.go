package metrics

import (
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"smd/internal/api"
)

// emit adds one series to a family.
type emit func(value float64, labels ...string)

// A family is one metric that comes from a Reading. A name that ends in _total is a counter.
type family struct {
	name, labels, help string
	collect            func(r *Reading, add emit)
}

var families = []family{
	{"smd_healthy", "", "1 if nothing in the cluster needs attention.", one(func(r *Reading) float64 { return truth(r.Healthy) })},
	{"smd_paused", "", "1 while automatic recovery is paused.", one(func(r *Reading) float64 { return truth(r.Paused) })},
	{"smd_alarms", "severity", "Alarms that are raised.", countAlarms},
	{"smd_alarm", "kind subject severity id", "1 for each alarm that is raised.", listAlarms},

	{"smd_domain_active", "domain", "1 while this node holds the domain under a live lease.",
		eachDomain(func(r *Reading, d api.Domain) float64 { return truth(r.Holding[d.Name] != 0) })},
	{"smd_domain_has_active", "domain", "1 while some node is active, as far as this node knows.",
		eachDomain(func(_ *Reading, d api.Domain) float64 { return truth(d.Active != "") })},
	{"smd_domain_epoch", "domain", "The domain's epoch, which grows with every activation.",
		eachDomain(func(_ *Reading, d api.Domain) float64 { return float64(d.Epoch) })},
	{"smd_domain_standbys", "domain", "Controllers to which a failover would work now.",
		eachDomain(func(_ *Reading, d api.Domain) float64 { return float64(len(d.Standbys)) })},
	{"smd_domain_swact_budget_remaining", "domain", "Recovery swacts that the domain's budget still allows.",
		eachDomain(func(_ *Reading, d api.Domain) float64 { return float64(d.SwactsLeft) })},

	{"smd_service_state", "service group desired state status", "1 for the state of each service on this node.", listServices},
	{"smd_service_up", "service", "1 while the service is enabled-active on this node.",
		eachService(func(s *api.Service) float64 { return truth(s.State == "enabled-active") })},
	{"smd_service_restarts_total", "service", "Failures of the service on this node, each of which calls for a restart.",
		eachService(func(s *api.Service) float64 { return float64(s.Restarts) })},
	{"smd_service_restart_budget_remaining", "service", "Restarts that the service has left on this node.",
		eachService(func(s *api.Service) float64 { return float64(s.BudgetLeft) })},
	{"smd_service_quarantined", "service", "1 while the service is quarantined on this node.",
		eachService(func(s *api.Service) float64 { return truth(s.Quarantined) })},

	{"smd_replica_role", "service member role", "1 for the role of each copy of a promotable service.",
		eachCopy(func(c *api.Copy, add emit) { add(1, c.Service, c.Node, c.Role) })},
	{"smd_replica_current", "service member", "1 while the member's copy is current, and 0 while it is stale.",
		eachCopy(func(c *api.Copy, add emit) { add(truth(c.Current), c.Service, c.Node) })},
	{"smd_replica_lag_seconds", "service member", "How far a standby's copy is behind the primary, at least.",
		ofCopies(func(c *api.Copy) *float64 { return c.LagSeconds })},
	{"smd_replica_position", "service member", "What the copy's position command last printed.",
		ofCopies(func(c *api.Copy) *uint64 { return c.Position })},
	{"smd_replica_score", "service member", "The promotion score that the agent has given the copy.",
		ofCopies(func(c *api.Copy) *int { return c.Score })},

	{"smd_member_locked", "member", "1 while the member is locked, or on its way there or back.", eachMember(func(n api.Node) float64 { return truth(n.Admin != "unlocked") })},
	{"smd_lock_age_seconds", "member admin", "Time since the member's lock or unlock began.", listLocks},
	{"smd_jobs", "state", "Jobs that have not ended.", eachJobState(func(ages []float64) float64 { return float64(len(ages)) })},
	{"smd_job_oldest_age_seconds", "state", "Age of the oldest job. 0 if there is none.", eachJobState(func(ages []float64) float64 { return slices.Max(append(ages, 0)) })},
	{"smd_strategy_state", "state", "1 for the state of the stored strategy, if there is one.",
		ofStrategy(func(s *api.StrategySummary, add emit) { add(1, s.State) })},
	{"smd_strategy_progress_ratio", "phase", "The share of the strategy's steps, or of its undos, that have ended.",
		ofStrategy(func(s *api.StrategySummary, add emit) { add(float64(s.Percent)/100, s.Phase) })},

	{"smd_lease_remaining_seconds", "", "Time until this node's lease lapses unless it is renewed.", one(func(r *Reading) float64 { return r.LeaseLeft.Seconds() })},
	{"smd_quorum", "", "1 while this node is in touch with a leader.", one(func(r *Reading) float64 { return truth(r.Quorum) })},
	{"smd_view_age_seconds", "", "How old this node's knowledge of the others is. 0 with quorum.", one(func(r *Reading) float64 { return r.AgeSeconds })},
	{"smd_store_leader", "", "1 while this node is Raft's leader.", one(func(r *Reading) float64 { return truth(r.Leader == r.Node) })},
	{"smd_store_leader_changes_total", "", "Changes of leader that this daemon has seen.", one(func(r *Reading) float64 { return float64(r.LeaderChanges) })},
	{"smd_store_voters", "", "Nodes that vote. 0 with etcd.", one(func(r *Reading) float64 { all, _ := voters(r); return all })},
	{"smd_store_voters_online", "", "Voters that are online.", one(func(r *Reading) float64 { _, online := voters(r); return online })},
	{"smd_member_lag_entries", "member", "Committed entries that a voter has not stored, as the leader last saw it.", listLags},
	{"smd_member_online", "member", "1 while the member's daemon holds a lease.", eachMember(func(n api.Node) float64 { return truth(n.Online) })},
	{"smd_certificate_expiry_timestamp_seconds", "", "When this node's certificate, or a CA above it, expires.", certificateExpiry},
}

type collector struct {
	read  func() Reading
	descs []*prometheus.Desc
}

func newCollector(labels prometheus.Labels, read func() Reading) *collector {
	c := &collector{read: read}
	for _, f := range families {
		c.descs = append(c.descs, prometheus.NewDesc(f.name, f.help, strings.Fields(f.labels), labels))
	}
	return c
}

func (c *collector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range c.descs {
		out <- desc
	}
}

func (c *collector) Collect(out chan<- prometheus.Metric) {
	reading := c.read()
	for i, f := range families {
		kind := prometheus.GaugeValue
		if strings.HasSuffix(f.name, "_total") {
			kind = prometheus.CounterValue
		}
		f.collect(&reading, func(value float64, labels ...string) {
			metric, err := prometheus.NewConstMetric(c.descs[i], kind, value, labels...)
			if err != nil {
				metric = prometheus.NewInvalidMetric(c.descs[i], err)
			}
			out <- metric
		})
	}
}

func truth(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

func one(value func(*Reading) float64) func(*Reading, emit) {
	return func(r *Reading, add emit) { add(value(r)) }
}

func eachDomain(value func(*Reading, api.Domain) float64) func(*Reading, emit) {
	return func(r *Reading, add emit) {
		for _, d := range r.Domains {
			add(value(r, d), d.Name)
		}
	}
}

func eachMember(value func(api.Node) float64) func(*Reading, emit) {
	return func(r *Reading, add emit) {
		for _, n := range r.Nodes {
			add(value(n), n.Name)
		}
	}
}

// eachService covers this node's own instances, so that a sum over the cluster counts each once.
func eachService(value func(*api.Service) float64) func(*Reading, emit) {
	return func(r *Reading, add emit) {
		for i := range r.Services {
			if s := &r.Services[i]; s.Node == r.Node {
				add(value(s), s.Name)
			}
		}
	}
}

// eachCopy covers every member's copy, since one that is offline can be stale too.
func eachCopy(collect func(*api.Copy, emit)) func(*Reading, emit) {
	return func(r *Reading, add emit) {
		for i := range r.Services {
			if c := r.Services[i].Copy; c != nil {
				collect(c, add)
			}
		}
	}
}

// ofCopies leaves out a copy that has no such value.
func ofCopies[T int | uint64 | float64](value func(*api.Copy) *T) func(*Reading, emit) {
	return eachCopy(func(c *api.Copy, add emit) {
		if v := value(c); v != nil {
			add(float64(*v), c.Service, c.Node)
		}
	})
}

func listServices(r *Reading, add emit) {
	for i := range r.Services {
		if s := &r.Services[i]; s.Node == r.Node {
			add(1, s.Name, s.Group, s.Desired, s.State, s.Status)
		}
	}
}

func countAlarms(r *Reading, add emit) {
	counts := map[string]float64{"critical": 0, "major": 0, "minor": 0}
	for _, a := range r.Alarms {
		counts[a.Severity]++
	}
	for severity, n := range counts {
		add(n, severity)
	}
}

// listAlarms drops a subject that the config does not name, such as a job's, so that the number of series stays bounded.
func listAlarms(r *Reading, add emit) {
	if len(r.Alarms) == 0 {
		return
	}
	known := map[string]bool{r.Cluster: true}
	for _, d := range r.Domains {
		known[d.Name] = true
	}
	for _, n := range r.Nodes {
		known[n.Name] = true
	}
	for i := range r.Services {
		known[r.Services[i].Name] = true
	}
	seen := map[[4]string]bool{}
	for _, a := range r.Alarms {
		if !known[a.Subject] {
			a.Subject = ""
		}
		if labels := [4]string{a.Kind, a.Subject, a.Severity, a.ID}; !seen[labels] {
			seen[labels] = true
			add(1, labels[:]...)
		}
	}
}

func listLocks(r *Reading, add emit) {
	for _, n := range r.Nodes {
		if n.Lock != nil && n.Admin != "unlocked" {
			add(age(n.Lock.Since), n.Name, n.Admin)
		}
	}
}

// eachJobState names no job, since users can make up any number of names.
func eachJobState(value func(ages []float64) float64) func(*Reading, emit) {
	return func(r *Reading, add emit) {
		ages := map[string][]float64{"waiting": nil, "running": nil, "cancelling": nil}
		for _, job := range r.Jobs {
			ages[job.State] = append(ages[job.State], age(job.Since))
		}
		for state, all := range ages {
			add(value(all), state)
		}
	}
}

func ofStrategy(collect func(*api.StrategySummary, emit)) func(*Reading, emit) {
	return func(r *Reading, add emit) {
		if r.Strategy != nil {
			collect(r.Strategy, add)
		}
	}
}

func age(since time.Time) float64 {
	if since.IsZero() {
		return 0
	}
	return max(0, time.Since(since).Seconds())
}

func voters(r *Reading) (all, online float64) {
	for _, n := range r.Nodes {
		all += truth(n.Voter)
		online += truth(n.Voter && n.Online)
	}
	return all, online
}

func listLags(r *Reading, add emit) {
	for _, n := range slices.DeleteFunc(slices.Clone(r.Nodes), func(n api.Node) bool { return !n.Voter }) {
		add(float64(n.Lag), n.Name)
	}
}

func certificateExpiry(r *Reading, add emit) {
	if !r.CertificateExpiry.IsZero() {
		add(float64(r.CertificateExpiry.Unix()))
	}
}
