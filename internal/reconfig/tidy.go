package reconfig

import (
	"strings"

	"smd/internal/config"
	"smd/internal/state"
)

// Tidy deletes, up to limit at a time, the records of nodes, services and
// domains that are no longer in the config. It returns nil if there are none.
func Tidy(cfg *config.Config, v *state.View, limit int) *state.Change {
	c, services := &state.Change{}, rosterOf(cfg)
	goneNode := func(key string) bool {
		node, _, _ := strings.Cut(key, "/")
		_, member := cfg.Node(node)
		return !member && v.Sessions.Rev(node) == 0
	}
	// A live node clears up after its own services, once they have stopped.
	goneThere := func(key string) bool {
		node, service, _ := strings.Cut(key, "/")
		return goneNode(key) || (services[service] == nil && v.Sessions.Rev(node) == 0)
	}
	goneDomain := func(name string) bool {
		_, kept := cfg.Domain(name)
		return !kept && v.Domains.Value(name).Holder == ""
	}
	sweep(c, limit, &v.Reports, goneNode)
	sweep(c, limit, &v.Clocks, goneNode)
	sweep(c, limit, &v.Locks, goneNode)
	sweep(c, limit, &v.Fences, goneNode)
	sweep(c, limit, &v.Services, goneThere)
	sweep(c, limit, &v.Ledger, goneThere)
	sweep(c, limit, &v.Controls, func(name string) bool { return services[name] == nil })
	sweep(c, limit, &v.Swacts, goneDomain)
	for name, rec := range v.Domains.All() {
		// The epoch stays, so that it is still a fencing token if the domain comes back.
		if goneDomain(name) && rec.Since != 0 && c.Len() < limit {
			v.Domains.Swap(c, name, state.Domain{Epoch: rec.Epoch})
		}
	}
	if c.Len() == 0 {
		return nil
	}
	v.Configs.Hold(c, state.Current)
	return c
}

func sweep[T any](c *state.Change, limit int, t *state.Table[T], gone func(name string) bool) {
	for name := range t.All() {
		if c.Len() < limit && gone(name) {
			t.Hold(c, name)
			t.Delete(c, name)
		}
	}
}
