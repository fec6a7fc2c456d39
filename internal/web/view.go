package web

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"smd/internal/api"
	"smd/internal/plain"
)

// The most events and jobs on the page.
const (
	maxEvents = 200
	maxJobs   = 20
)

// A view is all that the page is told. It copies field by field, so that a new
// field of the API is not published to the network by accident.
type view struct {
	Frame      string        `json:"frame"`
	Now        time.Time     `json:"now"`
	Cluster    string        `json:"cluster"`
	Node       string        `json:"node"`
	Healthy    bool          `json:"healthy"`
	Summary    string        `json:"summary"`
	Quorum     bool          `json:"quorum"`
	Leader     string        `json:"leader"`
	AgeSeconds float64       `json:"age_seconds"`
	Domains    []domainView  `json:"domains"`
	Nodes      []nodeView    `json:"nodes"`
	Services   []serviceView `json:"services"`
	Alarms     []alarmView   `json:"alarms"`
	Work       []workView    `json:"work"`
	MoreJobs   int           `json:"more_jobs"`
	Events     []eventView   `json:"events"`
}

type domainView struct {
	Name   string    `json:"name"`
	Active string    `json:"active"`
	Epoch  uint64    `json:"epoch"`
	Since  time.Time `json:"since,omitzero"`
	Reason string    `json:"reason"`
}

type nodeView struct {
	Name    string `json:"name"`
	Online  bool   `json:"online"`
	Admin   string `json:"admin"`
	Role    string `json:"role"`
	Reason  string `json:"reason"`
	Version string `json:"version"`
}

type serviceView struct {
	Name      string         `json:"name"`
	Group     string         `json:"group"`
	Domain    string         `json:"domain,omitempty"`
	Impact    string         `json:"impact"`
	Needs     []string       `json:"needs,omitempty"`
	After     []string       `json:"after,omitempty"`
	Budget    int            `json:"budget"`
	Instances []instanceView `json:"instances"`
}

type instanceView struct {
	Node        string    `json:"node"`
	Desired     string    `json:"desired"`
	State       string    `json:"state"`
	Status      string    `json:"status,omitempty"`
	Reason      string    `json:"reason"`
	Since       time.Time `json:"since,omitzero"`
	BudgetLeft  int       `json:"budget_left"`
	Quarantined bool      `json:"quarantined,omitempty"`
	Unmanaged   bool      `json:"unmanaged,omitempty"`
	NextTry     time.Time `json:"next_try,omitzero"`
}

type alarmView struct {
	Kind     string    `json:"kind"`
	Subject  string    `json:"subject"`
	Severity string    `json:"severity"`
	Reason   string    `json:"reason"`
	Next     string    `json:"next,omitempty"`
	ID       string    `json:"id,omitempty"`
	Since    time.Time `json:"since,omitzero"`
}

// A workView is a lock or a job.
type workView struct {
	Kind       string    `json:"kind"`
	Name       string    `json:"name"`
	State      string    `json:"state"`
	Owner      string    `json:"owner"`
	Reason     string    `json:"reason"`
	WaitingFor string    `json:"waiting_for"`
	Since      time.Time `json:"since,omitzero"`
}

type eventView struct {
	Time    time.Time `json:"time"`
	Node    string    `json:"node"`
	Kind    string    `json:"kind"`
	Subject string    `json:"subject"`
	Reason  string    `json:"reason"`
}

func publicView(s api.Status, events []api.Event) view {
	return view{
		Cluster: s.Cluster, Node: s.Node, Healthy: s.Healthy, Summary: plain.Unsaid(s.Summary),
		Quorum: s.Quorum, Leader: s.Leader, AgeSeconds: s.AgeSeconds,
		Domains: each(s.Domains, func(d api.Domain) domainView {
			return domainView{d.Name, d.Active, d.Epoch, d.Since, plain.Unsaid(d.Reason)}
		}),
		Nodes: each(s.Nodes, func(n api.Node) nodeView {
			return nodeView{n.Name, n.Online, n.Admin, n.Role, plain.Unsaid(n.Reason), n.Version}
		}),
		Alarms: each(s.Alarms, func(a api.Alarm) alarmView {
			return alarmView{a.Kind, a.Subject, a.Severity, plain.Unsaid(a.Brief), a.Next, a.ID, a.Since}
		}),
		Events: each(events[max(0, len(events)-maxEvents):], func(e api.Event) eventView {
			return eventView{e.Time, e.Node, e.Kind, e.Subject, plain.Unsaid(e.Reason)}
		}),
		Services: publicServices(s), Work: publicWork(s), MoreJobs: max(0, len(s.Jobs)-maxJobs),
	}
}

func each[From, To any](all []From, convert func(From) To) []To {
	out := make([]To, len(all))
	for i, item := range all {
		out[i] = convert(item)
	}
	return out
}

func publicServices(status api.Status) []serviceView {
	services := []serviceView{}
	for _, s := range status.Services {
		if len(services) == 0 || services[len(services)-1].Name != s.Name {
			v := serviceView{Name: s.Name, Group: s.Group, Impact: s.Impact, Needs: s.Needs, After: s.After, Budget: s.Budget}
			if i := slices.IndexFunc(status.Groups, func(g api.Group) bool { return g.Name == s.Group }); i >= 0 {
				v.Domain = status.Groups[i].Domain
			}
			services = append(services, v)
		}
		v := &services[len(services)-1]
		v.Instances = append(v.Instances, instanceView{s.Node, s.Desired, s.State, s.Status, plain.Unsaid(s.Reason), s.Since, s.BudgetLeft, s.Quarantined, s.Unmanaged, s.NextTry})
	}
	return services
}

func publicWork(s api.Status) []workView {
	work := []workView{}
	for _, n := range s.Nodes {
		if l := n.Lock; l != nil && (l.Admin != "unlocked" || l.Phase != "") {
			work = append(work, workView{"lock", n.Name, l.Admin, cmp.Or(l.Owner, l.By), l.Reason, plain.Unsaid(l.WaitingFor), l.Since})
		}
	}
	for _, job := range s.Jobs[:min(len(s.Jobs), maxJobs)] {
		needs := "needs " + strings.Join(job.Nodes, ", ")
		if job.AllNodes {
			needs = "needs every node"
		}
		work = append(work, workView{"job", job.Name, job.State, job.Owner, cmp.Or(job.Reason, needs), "", job.Since})
	}
	return work
}
