package web

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"smd/internal/api"
	"smd/internal/state"
	"smd/internal/status"
)

// The most jobs on the page, and the most events of each sort, so that no flood of one hides the others.
const (
	maxJobs        = 20
	maxMoveEvents  = 50
	maxJobEvents   = 20
	maxOtherEvents = 150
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
	Verdict    verdictView   `json:"verdict"`
	Quorum     bool          `json:"quorum"`
	Leader     string        `json:"leader"`
	AgeSeconds float64       `json:"age_seconds"`
	Strategy   *strategyView `json:"strategy,omitempty"`
	Copies     []copyView    `json:"copies"`
	Domains    []domainView  `json:"domains"`
	Nodes      []nodeView    `json:"nodes"`
	Services   []serviceView `json:"services"`
	// Trouble lists the services that need attention, causes first.
	Trouble  []troubleView `json:"trouble"`
	Tally    []countView   `json:"tally"`
	Alarms   []alarmView   `json:"alarms"`
	Work     []workView    `json:"work"`
	MoreJobs int           `json:"more_jobs"`
	Events   []eventView   `json:"events"`
}

// A verdictView is the status package's judgement. The page only lays it out.
type verdictView struct {
	Tone status.Tone `json:"tone"`
	Word string      `json:"word"`
}

type troubleView struct {
	Name   string      `json:"name"`
	Node   string      `json:"node"`
	Reason string      `json:"reason"`
	Tone   status.Tone `json:"tone"`
}

type countView struct {
	verdictView
	Services int `json:"services"`
}

type domainView struct {
	Name   string    `json:"name"`
	Active string    `json:"active"`
	Epoch  uint64    `json:"epoch"`
	Since  time.Time `json:"since,omitzero"`
	Reason string    `json:"reason"`
	// Failover says where one would go now, or why none would work.
	Failover verdictView `json:"failover"`
}

type copyView struct {
	Service    string   `json:"service"`
	Node       string   `json:"node"`
	Role       string   `json:"role"`
	Reason     string   `json:"reason"`
	LagSeconds *float64 `json:"lag_seconds,omitempty"`
	verdictView
}

type strategyView struct {
	Name     string      `json:"name"`
	State    string      `json:"state"`
	Phase    string      `json:"phase"`
	Reason   string      `json:"reason"`
	Ended    int         `json:"ended"`
	Total    int         `json:"total"`
	Running  string      `json:"running"`
	Since    time.Time   `json:"since,omitzero"`
	Deadline time.Time   `json:"deadline,omitzero"`
	Tone     status.Tone `json:"tone"`
}

type nodeView struct {
	Name    string `json:"name"`
	Online  bool   `json:"online"`
	Admin   string `json:"admin"`
	Role    string `json:"role"`
	Reason  string `json:"reason"`
	Version string `json:"version"`
	verdictView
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
	// Node and Reason are those of the instance that the verdict is about.
	Node   string `json:"node"`
	Reason string `json:"reason"`
	verdictView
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
	verdictView
}

type alarmView struct {
	Kind     string      `json:"kind"`
	Subject  string      `json:"subject"`
	Severity string      `json:"severity"`
	Reason   string      `json:"reason"`
	Next     string      `json:"next,omitempty"`
	ID       string      `json:"id,omitempty"`
	Since    time.Time   `json:"since,omitzero"`
	Tone     status.Tone `json:"tone"`
}

// A workView is a lock, a job, or a swact that waits.
type workView struct {
	Kind       string      `json:"kind"`
	Name       string      `json:"name"`
	State      string      `json:"state"`
	Owner      string      `json:"owner"`
	Reason     string      `json:"reason"`
	WaitingFor string      `json:"waiting_for"`
	Progress   string      `json:"progress,omitempty"`
	Since      time.Time   `json:"since,omitzero"`
	Tone       status.Tone `json:"tone"`
}

type eventView struct {
	Time    time.Time   `json:"time"`
	Node    string      `json:"node"`
	Kind    string      `json:"kind"`
	Subject string      `json:"subject"`
	Reason  string      `json:"reason"`
	Tone    status.Tone `json:"tone"`
	// Lane is the event's line on the page's time axis, if it has one.
	Lane string `json:"lane,omitempty"`
}

var lanes = map[string]string{state.EventSwact.String(): "swacts", state.EventServiceFailed.String(): "restarts"}

func publicView(s api.Status, events []api.Event, jobs []api.Job) view {
	rows := status.Rows(s)
	return view{
		Cluster: s.Cluster, Node: s.Node, Healthy: s.Healthy, Summary: s.Summary, Verdict: publicVerdict(s), Strategy: publicStrategy(s.Strategy),
		Quorum: s.Quorum, Leader: s.Leader, AgeSeconds: s.AgeSeconds,
		Domains: each(s.Domains, func(d api.Domain) domainView {
			return domainView{d.Name, d.Active, d.Epoch, d.Since, d.Reason, verdictView(status.JudgeFailover(d))}
		}),
		Nodes: each(s.Nodes, func(n api.Node) nodeView {
			return nodeView{n.Name, n.Online, n.Admin, n.Role, n.Reason, n.Version, verdictView(status.JudgeNode(s, n))}
		}),
		Alarms: each(status.BySeverity(s.Alarms), func(a api.Alarm) alarmView {
			return alarmView{a.Kind, a.Subject, a.Severity, a.Brief, a.Next, a.ID, a.Since, status.AlarmTone(a)}
		}),
		Events: each(shownEvents(events), func(e api.Event) eventView {
			return eventView{e.Time, e.Node, e.Kind, e.Subject, e.Reason, status.EventTone(e), lanes[e.Kind]}
		}),
		Trouble: each(status.Troubled(rows), func(r status.Row) troubleView {
			return troubleView{r.Name, r.Worst.Node, r.Worst.Reason, troubleTone(r)}
		}),
		Tally: each(status.Tally(rows), func(c status.Count) countView {
			return countView{verdictView(c.Verdict), c.Services}
		}),
		Copies: publicCopies(s), Services: each(rows, publicService), Work: publicWork(s, jobs), MoreJobs: max(0, len(jobs)-maxJobs),
	}
}

func troubleTone(r status.Row) status.Tone {
	if r.Homeless() {
		return status.Bad
	}
	return status.JudgeService(r.Worst).Tone
}

func publicVerdict(s api.Status) verdictView {
	switch {
	case !s.Healthy:
		return verdictView(status.Headline(s))
	case s.Strategy != nil && status.StrategyTone(*s.Strategy) == status.Move:
		return verdictView{status.Move, "Strategy " + s.Strategy.Name + " is " + s.Strategy.State}
	}
	return verdictView{status.OK, "All is well"}
}

func publicStrategy(s *api.StrategySummary) *strategyView {
	if s == nil {
		return nil
	}
	return &strategyView{s.Name, s.State, s.Phase, s.Reason, s.Ended, s.Total, s.Running, s.Since, s.Deadline, status.StrategyTone(*s)}
}

func publicCopies(s api.Status) []copyView {
	copies := []copyView{}
	for _, service := range s.Services {
		if c := service.Copy; c != nil {
			copies = append(copies, copyView{c.Service, c.Node, c.Role, c.Reason, c.LagSeconds, verdictView(status.JudgeCopy(*c, s.Quorum))})
		}
	}
	return copies
}

func shownEvents(events []api.Event) (shown []api.Event) {
	moves, jobs, others := maxMoveEvents, maxJobEvents, maxOtherEvents
	for _, e := range slices.Backward(events) {
		room := &others
		if status.EventTone(e) == status.Move {
			room = &moves
		} else if routineOfJobs[e.Kind] {
			room = &jobs
		}
		if *room > 0 {
			*room--
			shown = append(shown, e)
		}
	}
	slices.Reverse(shown)
	return shown
}

var routineOfJobs = map[string]bool{state.EventJobStarted.String(): true, state.EventJobFinished.String(): true}

func each[From, To any](all []From, convert func(From) To) []To {
	out := make([]To, len(all))
	for i, item := range all {
		out[i] = convert(item)
	}
	return out
}

func publicService(row status.Row) serviceView {
	s, verdict := row.Overall()
	v := serviceView{
		Name: s.Name, Group: s.Group, Impact: s.Impact, Needs: s.Needs, After: s.After, Budget: s.Budget,
		Instances: each(row.Instances, publicInstance), Node: row.Where(), Reason: s.Reason, verdictView: verdictView(verdict),
	}
	if row.Domain != nil {
		v.Domain = row.Domain.Name
	}
	return v
}

func publicInstance(s api.Service) instanceView {
	return instanceView{
		Node: s.Node, Desired: s.Desired, State: s.State, Status: s.Status, Reason: s.Reason, Since: status.InStateSince(s),
		BudgetLeft: s.BudgetLeft, Quarantined: s.Quarantined, Unmanaged: s.Unmanaged, NextTry: s.NextTry,
		verdictView: verdictView(status.JudgeService(s).Verdict),
	}
}

func publicWork(s api.Status, jobs []api.Job) []workView {
	work := []workView{}
	for _, d := range s.Domains {
		if move := d.Swact; move != nil && move.Phase == string(state.Waiting) {
			work = append(work, workView{Kind: "swact", Name: d.Name, State: "to " + move.To, Reason: move.Reason, WaitingFor: move.WaitingFor, Tone: status.Waiting})
		}
	}
	for _, n := range s.Nodes {
		if l := n.Lock; l != nil && (l.Admin != string(state.Unlocked) || l.Phase != "") {
			work = append(work, workView{
				Kind: "lock", Name: n.Name, State: l.Admin, Owner: cmp.Or(l.Owner, l.By), Reason: l.Reason,
				WaitingFor: l.WaitingFor, Since: cmp.Or(l.LockedSince, l.Since), Tone: status.Warn,
			})
		}
	}
	// Those that were lost come first in the list, and give way first.
	for _, job := range jobs[max(0, len(jobs)-max(maxJobs, len(s.Jobs))):][:min(len(jobs), maxJobs)] {
		needs := "needs " + strings.Join(job.Nodes, ", ")
		if job.AllNodes {
			needs = "needs every node"
		}
		work = append(work, workView{
			Kind: "job", Name: job.Name, State: job.State, Owner: job.Owner, Reason: cmp.Or(job.Reason, needs),
			Progress: job.Progress, Since: cmp.Or(job.Ended, job.Since), Tone: status.JobTone(job),
		})
	}
	return work
}
