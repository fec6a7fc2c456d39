package replica

import (
	"maps"
	"slices"

	"smd/internal/config"
	"smd/internal/state"
)

// Reconfigure adds to a change of the config what keeps the records true of the data, which outlasts names and members.
func Reconfigure(old, next *config.Config, v *state.View, now state.Time, c *state.Change) {
	moved := map[string]bool{}
	joined := map[string]bool{}
	records := unwatched(old, next, v, now)
	for _, s := range All(next, v) {
		name := s.Service.Name
		from := s.predecessors(old)
		if len(from) == 0 || (Set{Config: old, View: v, Service: s.Service}).untracked() {
			continue
		}
		rec := s.merged(from, records)
		before := maps.Clone(rec.Copies)
		was, configured := old.Service(name)
		renewed := !configured || !was.Promotable() || was.Domain != s.Service.Domain || from[0] != name
		if renewed {
			rec.Epoch = 0 // so that a copy is chosen afresh
			joined[s.Service.Domain] = true
		}
		for _, node := range slices.Concat(old.Controllers(), slices.Collect(maps.Keys(before))) {
			switch {
			case rec.Copies[node].Stale != "":
			case !slices.Contains(next.Controllers(), node):
				rec.Copies[node] = state.Copy{Stale: "its node was no controller for a while", Since: now}
			case !s.Service.AllowedOn(node):
				rec.Copies[node] = state.Copy{Stale: "its node was not among the domain's nodes for a while", Since: now}
			case configured && !was.Promotable() && !serves(v, node, was):
				rec.Copies[node] = state.Copy{Stale: "the service was not promotable for a while", Since: now}
			}
		}
		for _, source := range from {
			_, staying := next.Service(source)
			moved[source] = moved[source] || !staying
			if source != name {
				v.Replicas.RequireUnchanged(c, source)
			}
		}
		if renewed || !maps.Equal(before, rec.Copies) {
			v.Replicas.Swap(c, name, rec)
		}
	}
	for _, source := range slices.Sorted(maps.Keys(moved)) {
		if moved[source] {
			v.Replicas.Delete(c, source)
			delete(records, source)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(records)) {
		v.Replicas.Swap(c, name, records[name])
	}
	for _, domain := range next.DomainNames() {
		// An operator has accepted the loss of only what the domain had then.
		if m := v.Swacts.Value(domain); joined[domain] && m.AcceptsLoss != "" {
			m.AcceptsLoss = ""
			v.Swacts.Swap(c, domain, m)
		}
	}
}

// unwatched returns the record of each promoted service that leaves the config, with every standby stale. The standbys
// stop at once, while the primary serves on until its node has heard of the change and has stopped what needs it.
func unwatched(old, next *config.Config, v *state.View, now state.Time) map[string]state.Replica {
	records := map[string]state.Replica{}
	for _, s := range All(old, v) {
		after, staying := next.Service(s.Service.Name)
		if staying && after.Promotable() || s.Primary() == "" || s.Service.Synchronous() || s.untracked() {
			continue
		}
		rec := editable(s.Record())
		for _, node := range s.currentOthers(rec.Primary) {
			rec.Copies[node] = state.Copy{Stale: "it stopped following when " + s.Service.Name + " left the config", Since: now}
		}
		records[s.Service.Name] = rec
	}
	return records
}

// serves reports whether a node runs a plain service now, and so has its latest data.
func serves(v *state.View, node string, s *config.Service) bool {
	return v.Active(s.Domain) == node && v.Services.Value(state.OnNode(node, s.Name)).State == state.EnabledActive
}

// merged returns the first of some records, with each copy stale that is so in any of them. Those in changed count in place of the stored ones.
func (s Set) merged(names []string, changed map[string]state.Replica) state.Replica {
	record := func(name string) state.Replica {
		if rec, found := changed[name]; found {
			return rec
		}
		return s.View.Replicas.Value(name)
	}
	rec := editable(record(names[0]))
	for _, name := range names[1:] {
		other := record(name)
		rec.Used = rec.Used || other.Used
		for node := range rec.Copies {
			if _, known := other.Copies[node]; !known && other.Used {
				delete(rec.Copies, node)
			}
		}
		for node, entry := range other.Copies {
			if entry.Stale != "" {
				rec.Copies[node] = entry
			}
		}
	}
	return rec
}

// predecessors names the records that are likeliest to tell of the service's data, if any may. To take
// one too many only narrows the first choice to the copies that were current in that one.
func (s Set) predecessors(old *config.Config) []string {
	before, configured := old.Service(s.Service.Name)
	continues := configured && before.Promotable()
	var best []string
	bestLikeness := 0
	for name, rec := range s.View.Replicas.All() {
		owner, staying := s.Config.Service(name)
		// The data goes with the resource, though the name may go to another service.
		takenOver := rec.Resource == s.Service.ResourceDigest() && (!staying || owner.ResourceDigest() != rec.Resource)
		if continues && (!takenOver || before.ResourceDigest() == rec.Resource) || staying && name != s.Service.Name && !takenOver {
			continue
		}
		was, leaving := old.Service(name)
		likeness := 0
		if rec.Resource == s.Service.ResourceDigest() {
			likeness += 4
		}
		if name == s.Service.Name {
			likeness += 2
		}
		if leaving && was.Domain == s.Service.Domain {
			likeness++
		}
		switch {
		case likeness > bestLikeness:
			best = []string{name}
			bestLikeness = likeness
		case likeness == bestLikeness && likeness > 0:
			best = append(best, name)
		}
	}
	if _, recorded := s.View.Replicas.Get(s.Service.Name); continues && recorded {
		best = append(best, s.Service.Name)
	}
	return best
}
