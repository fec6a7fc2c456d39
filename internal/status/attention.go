package status

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"smd/internal/api"
	"smd/internal/state"
)

// AsWanted reports whether a service is in the state that it should be in.
// As in SM, a standby's service that is not promotable stays disabled.
func AsWanted(s api.Service) bool {
	return s.State == s.Desired || (s.Desired == state.EnabledStandby && s.State == state.Disabled)
}

var byAttention = []string{api.AttentionNone, api.AttentionWaiting, api.AttentionImpaired, api.AttentionFailing}

func attentionOf(s api.Service) string {
	switch {
	case s.Quarantined || s.Status == state.StatusFailed:
		return api.AttentionFailing
	case s.Status != "" || s.Unmanaged || s.Stopped || staleStandby(s):
		return api.AttentionImpaired
	case !AsWanted(s):
		return api.AttentionWaiting
	}
	return api.AttentionNone
}

func staleStandby(s api.Service) bool {
	return s.Copy != nil && !s.Copy.Current && s.State == state.EnabledStandby
}

// urgency is zero for a service that needs no attention, and grows with the need.
// It does not read the field Attention, which an older daemon leaves empty.
func urgency(s api.Service) int { return slices.Index(byAttention, attentionOf(s)) }

// A ServiceVerdict is what to say of one service on one node.
type ServiceVerdict struct {
	Verdict
	// Phrase is Word for a place with more room. It has the state too, where that adds something.
	Phrase string
}

// JudgeService gives a service's state in SM's words, or what is wrong with it.
func JudgeService(s api.Service) ServiceVerdict {
	alone := func(tone Tone, word string) ServiceVerdict { return ServiceVerdict{Verdict{tone, word}, word} }
	withState := func(tone Tone, word string) ServiceVerdict {
		return ServiceVerdict{Verdict{tone, word}, s.State + ", " + word}
	}
	switch {
	case s.Remembered:
		return alone(Old, "was "+s.State)
	case s.Quarantined && s.State != state.EnabledActive:
		return alone(Bad, "quarantined")
	case s.Quarantined:
		return withState(Warn, "on trial")
	case s.Status == state.StatusFailed:
		return withState(Bad, s.Status)
	case staleStandby(s):
		return withState(Warn, "stale")
	case s.Status != "":
		return withState(Warn, s.Status)
	case s.Unmanaged:
		return withState(Warn, "unmanaged")
	case s.Stopped && s.State == state.Disabled:
		return alone(Warn, "stopped")
	case s.State == state.Disabled && s.Desired == state.EnabledActive:
		return alone(Waiting, "waiting")
	case !AsWanted(s) && s.State != state.Unknown:
		return alone(Waiting, s.State)
	case s.State == state.EnabledActive:
		return alone(OK, s.State)
	}
	return alone(Off, s.State)
}

// InStateSince is since when a service's verdict has held. A quarantine outlasts its tries.
func InStateSince(s api.Service) time.Time {
	if s.Quarantined && s.State != state.EnabledActive && !s.MarkedSince.IsZero() {
		return s.MarkedSince
	}
	return s.Since
}

// A Row is one service on all its controllers.
type Row struct {
	Name string
	// Domain is nil for a service that runs on every controller.
	Domain    *api.Domain
	Instances []api.Service
	// Worst is the instance that most needs attention. It is zero if none does.
	Worst api.Service
	// online has the instances on online nodes. An offline node is reported once, not once for each service.
	online []api.Service
}

// Rows gathers the instances of each service, in the config's order.
func Rows(s api.Status) []Row {
	offline := map[string]bool{}
	for _, n := range s.Nodes {
		offline[n.Name] = !n.Online
	}
	domains := map[string]*api.Domain{}
	for _, g := range s.Groups {
		if i := slices.IndexFunc(s.Domains, func(d api.Domain) bool { return d.Name == g.Domain }); i >= 0 {
			domains[g.Name] = &s.Domains[i]
		}
	}
	var rows []Row
	for _, service := range s.Services {
		if len(rows) == 0 || rows[len(rows)-1].Name != service.Name {
			rows = append(rows, Row{Name: service.Name, Domain: domains[service.Group]})
		}
		rows[len(rows)-1].add(service, !offline[service.Node])
	}
	for i, r := range rows {
		if r.Homeless() && urgency(r.Worst) == 0 {
			rows[i].Worst = r.homelessInstance(s)
		}
	}
	return rows
}

// homelessInstance stands for a service whose domain has no active. It is the answering node's, if that has one.
func (r Row) homelessInstance(s api.Status) api.Service {
	instance, own := r.On(s.Node)
	if !own {
		instance = slices.Concat(r.online, r.Instances)[0]
	}
	instance.Reason = "it is down: domain " + r.Domain.Name + " has no active"
	if !s.Quorum {
		instance.Reason = "it is down here, and no other node is known to run it"
	}
	return instance
}

func (r *Row) add(s api.Service, online bool) {
	r.Instances = append(r.Instances, s)
	if !online {
		return
	}
	r.online = append(r.online, s)
	// Of two that are equally bad, the one that should be serving matters more.
	worse := urgency(s) > urgency(r.Worst) || (urgency(s) == urgency(r.Worst) && s.Desired == state.EnabledActive)
	if urgency(s) > 0 && worse {
		r.Worst = s
	}
}

// Homeless reports whether the service is down for want of an active, though no node has a fault of it to tell.
func (r Row) Homeless() bool { return r.Domain != nil && r.Domain.Active == "" }

// NeedsAttention reports whether the service is down, has a fault, or is not as wanted, on some online node.
func (r Row) NeedsAttention() bool { return urgency(r.Worst) > 0 || r.Homeless() }

// Troubled lists the services that need attention, causes before their effects.
func Troubled(rows []Row) []Row {
	rows = slices.DeleteFunc(slices.Clone(rows), func(r Row) bool { return !r.NeedsAttention() })
	slices.SortStableFunc(rows, func(a, b Row) int { return cmp.Compare(urgency(b.Worst), urgency(a.Worst)) })
	return rows
}

// On returns the instance on a node, if the service has one there.
func (r Row) On(node string) (api.Service, bool) {
	if i := slices.IndexFunc(r.Instances, func(s api.Service) bool { return s.Node == node }); i >= 0 {
		return r.Instances[i], true
	}
	return api.Service{}, false
}

func (r Row) onActive() (api.Service, bool) {
	if r.Domain == nil {
		return api.Service{}, false
	}
	return r.On(r.Domain.Active)
}

// Overall judges the service as a whole, and returns the instance that the verdict is about.
// That is the active's, unless it runs well and another has a fault.
func (r Row) Overall() (api.Service, Verdict) {
	candidates := r.online
	if len(candidates) == 0 {
		candidates = r.Instances
	}
	worst := slices.MaxFunc(candidates, func(a, b api.Service) int {
		return cmp.Compare(JudgeService(a).Tone.concern(), JudgeService(b).Tone.concern())
	})
	verdict := JudgeService(worst).Verdict
	active, hasActive := r.onActive()
	switch {
	case r.Homeless() && verdict.Tone != Bad:
		return r.Worst, Verdict{Bad, "down"}
	case !hasActive:
		return worst, verdict
	case JudgeService(active).Tone == OK && verdict.Tone.concern() >= Warn.concern():
		// Clients are served, so a standby's fault is only a warning.
		return worst, Verdict{Warn, verdict.Word}
	}
	return active, JudgeService(active).Verdict
}

// Where names the nodes that an overall verdict is about.
func (r Row) Where() string {
	about, _ := r.Overall()
	if r.Domain != nil {
		return about.Node
	}
	var nodes []string
	for _, s := range r.Instances {
		if JudgeService(s) == JudgeService(about) {
			nodes = append(nodes, s.Node)
		}
	}
	return strings.Join(nodes, ", ")
}

// A Count is the number of services that have one tone.
type Count struct {
	Verdict
	Services int
}

// Tally counts the services by their overall tone, the worst first. It leaves out counts of zero.
func Tally(rows []Row) []Count {
	found := map[Tone]int{}
	for _, r := range rows {
		_, verdict := r.Overall()
		found[verdict.Tone]++
	}
	var counts []Count
	for _, v := range []Verdict{{Bad, "failed"}, {Warn, "degraded"}, {Waiting, "waiting"}, {Old, "not heard of"}, {Off, "not running"}, {OK, "running"}} {
		if found[v.Tone] > 0 {
			counts = append(counts, Count{v, found[v.Tone]})
		}
	}
	return counts
}
