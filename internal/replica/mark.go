package replica

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"smd/internal/config"
	"smd/internal/state"
	"smd/internal/text/say"
)

// MaxReason bounds the reason of a mark, in bytes.
const MaxReason = 200

// Mark is a replication handler's or an operator's word on one copy.
type Mark struct {
	Service, Node string
	// Current lifts a mark. Without it the copy is marked stale.
	Current bool
	// Epoch, unless it is zero, must be the one that the domain is active in.
	Epoch      uint64
	By, Reason string
}

// Find returns the Set of the service that a command names.
func Find(cfg *config.Config, v *state.View, service string) (Set, error) {
	var names []string
	for _, s := range All(cfg, v) {
		if s.Service.Name == service {
			return s, nil
		}
		names = append(names, s.Service.Name)
	}
	if _, exists := cfg.Service(service); exists {
		return Set{}, state.Refuse(state.Invalid, "%s is not promotable, so it has no copies", service)
	}
	return Set{}, state.Refuse(state.NoSuch, "there is no promotable service %s%s", say.Quote(service), say.Suggest(service, names))
}

// Store adds the mark to a change. A repeated one adds nothing, except a synchronous service's mark-stale.
func (m Mark) Store(cfg *config.Config, v *state.View, now state.Time, c *state.Change) error {
	s, err := Find(cfg, v, m.Service)
	switch {
	case err != nil:
		return err
	case !slices.Contains(s.Nodes(), m.Node) && (m.Current || s.Record().Copies[m.Node].Stale == ""):
		// The handler may still mark a node that has left the config, so that it can stop waiting for that one.
		return state.Refuse(state.NoSuch, "there is no controller %s with a copy; those are %s", say.Quote(m.Node), strings.Join(s.Nodes(), ", "))
	case len(m.Reason) > MaxReason:
		return state.Refuse(state.Invalid, "the reason is longer than the limit of %d bytes", MaxReason)
	case v.Replicas.Unreadable(m.Service):
		return state.Refuse(state.NotNow, "the record of the copies of %s cannot be read; see 'smd status'", m.Service)
	case m.Epoch != 0 && (s.active() == "" || s.domain().Epoch != m.Epoch):
		return state.Refuse(state.NotNow, "epoch %d of domain %s is not open, so its primary has no say any more", m.Epoch, s.Service.Domain)
	}
	rec := editable(s.Record())
	was := rec.Copies[m.Node]
	if m.Current {
		err = m.lift(s, rec, now, c)
	} else {
		err = m.set(s, rec, now, c)
	}
	// The write voids a mark-current that is still on its way, on which a synchronous primary's promise depends.
	if err == nil && (rec.Copies[m.Node] != was || !m.Current && s.Service.Synchronous()) {
		v.Domains.RequireUnchanged(c, s.Service.Domain)
		v.Sessions.RequireUnchanged(c, s.domain().Holder)
		v.Replicas.Swap(c, m.Service, rec)
	}
	return err
}

func (m Mark) words(verb string) string { return strings.TrimSuffix(m.By+" "+verb+": "+m.Reason, ": ") }

func (m Mark) set(s Set, rec state.Replica, now state.Time, c *state.Change) error {
	why := m.words("marked it")
	switch entry := rec.Copies[m.Node]; {
	case m.Node == s.Primary():
		return state.Refuse(state.NotNow, "the copy of %s on %s is the primary, so it cannot be stale", m.Service, m.Node)
	case entry.Marked:
		entry.Stale = why
		rec.Copies[m.Node] = entry
		return nil
	}
	rec.Copies[m.Node] = state.Copy{Stale: why, Marked: true, Since: now}
	c.Log(state.EventCopyStale, m.Service, fmt.Sprintf("the copy of %s on %s is stale: %s", m.Service, m.Node, why))
	return nil
}

// lift makes the copy current, if nothing speaks against that. Otherwise it leaves the rest to the primary's node.
func (m Mark) lift(s Set, rec state.Replica, now state.Time, c *state.Change) error {
	against, _ := s.OutOfStep(m.Node)
	_, known := rec.Copies[m.Node]
	switch {
	case s.Stale(m.Node) == "" && known:
	case s.Stage() != state.Promoted:
		return state.Refuse(state.NotNow, "no copy of %s is promoted, so nothing can show that the one on %s is current; "+
			"to promote it all the same, run 'smd swact%s --to %s --accept-data-loss'", m.Service, m.Node, s.domainFlag(), m.Node)
	case against == "":
		rec.Copies[m.Node] = s.currentCopy(m.Node, now)
		s.View.Sessions.RequireUnchanged(c, m.Node)
		c.Log(state.EventCopyCurrent, m.Service, fmt.Sprintf("the copy of %s on %s is current: %s", m.Service, m.Node, m.words("says so")))
	case s.Service.Synchronous():
		return state.Refuse(state.NotNow, "the copy of %s on %s stays stale: %s; try again once it follows", m.Service, m.Node, against)
	case rec.Copies[m.Node].Marked:
		rec.Copies[m.Node] = state.Copy{Stale: against, Since: now}
		c.Log(state.EventOperator, m.Service, fmt.Sprintf("%s lifted the mark of the copy of %s on %s, which is current once it is in step", m.By, m.Service, m.Node))
	}
	return nil
}

// Distrust makes every copy stale, for a store that may have missed promotions. It may have missed changes of the
// config too, so that goes for each service that has a record or is promotable in one of the configs.
func Distrust(v *state.View, why string, c *state.Change, configs ...*config.Config) {
	records := map[string]state.Replica{}
	for name, rec := range v.Replicas.All() {
		records[name] = editable(rec)
	}
	for _, cfg := range configs {
		for _, s := range All(cfg, v) {
			rec := editable(records[s.Service.Name])
			rec.Resource = cmp.Or(rec.Resource, s.Service.ResourceDigest())
			for _, node := range s.Nodes() {
				rec.Copies[node] = state.Copy{Marked: rec.Copies[node].Marked}
			}
			records[s.Service.Name] = rec
		}
	}
	for _, name := range slices.Sorted(maps.Keys(records)) {
		rec := records[name]
		for node, entry := range rec.Copies {
			rec.Copies[node] = state.Copy{Stale: why, Marked: entry.Marked}
		}
		rec.Used = true
		v.Replicas.Put(c, name, rec)
	}
}

// VoidAcceptedLosses takes back each order to accept a loss of data. In a store that may have missed promotions,
// it may have been carried out long ago, and the operator has not seen what would be lost now.
func VoidAcceptedLosses(v *state.View, c *state.Change) {
	moves := maps.Collect(v.Swacts.All())
	for _, domain := range slices.Sorted(maps.Keys(moves)) {
		if m := moves[domain]; m.AcceptsLoss != "" {
			m.AcceptsLoss = ""
			v.Swacts.Swap(c, domain, m)
		}
	}
}

// DistrustUnrecorded makes stale every copy of those services that have no record, for a store that has lost theirs.
func DistrustUnrecorded(v *state.View, services []string, c *state.Change) {
	for _, name := range services {
		if v.Replicas.Rev(name) == 0 {
			v.Replicas.Swap(c, name, state.Replica{Used: true})
		}
	}
}
