package reconfig

import (
	"strings"

	"smd/internal/config"
	"smd/internal/state"
)

// Prune deletes, up to limit at a time, the records of nodes, services and
// domains that are no longer in the config. It returns nil if there are none.
func Prune(cfg *config.Config, v *state.View, limit int) *state.Change {
	c := &state.Change{}
	services := servicesByName(cfg)
	goneNode := func(key string) bool {
		node, _, _ := strings.Cut(key, "/")
		_, member := cfg.Node(node)
		// The wait after etcd went back ends by each node's report or fence.
		_, awaited := v.Lineages.Value(state.Current).Awaited[node]
		return !member && !awaited && v.Sessions.Rev(node) == 0
	}
	// A live node clears up after its own services, once they have stopped.
	goneService := func(key string) bool {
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
	sweep(c, limit, &v.Bars, goneNode)
	holders := map[string]bool{}
	for _, rec := range v.Domains.All() {
		holders[rec.Holder] = true
	}
	reports := map[string]bool{}
	for key := range v.Services.All() {
		node, _, _ := strings.Cut(key, "/")
		reports[node] = true
	}
	// A takeover from a node that was removed still needs the proof that it is off.
	sweep(c, limit, &v.Fences, func(node string) bool { return goneNode(node) && !holders[node] && !reports[node] })
	sweep(c, limit, &v.Returns, func(node string) bool { return v.Fences.Rev(node) == 0 })
	sweep(c, limit, &v.Devices, goneNode)
	sweep(c, limit, &v.Leftovers, goneNode)
	// Nobody else knows what a node that fell silent may still run.
	sweep(c, limit, &v.Services, func(key string) bool { return goneService(key) && !v.MayOutliveLease(key) })
	sweep(c, limit, &v.Ledger, goneService)
	// The record of a removed service's copies stays, since its data does and the service may come back.
	sweep(c, limit, &v.Readings, func(key string) bool {
		_, service, _ := strings.Cut(key, "/")
		return goneNode(key) || services[service] == nil
	})
	sweep(c, limit, &v.Controls, func(name string) bool { return services[name] == nil })
	sweep(c, limit, &v.Attributes, func(key string) bool {
		return services[v.AttributeService(key)] == nil || (!strings.HasPrefix(key, state.WholeCluster) && goneNode(key))
	})
	sweep(c, limit, &v.Swacts, goneDomain)
	for name, rec := range v.Domains.All() {
		// The epoch stays, so that it keeps growing if the domain comes back. Services use it as a fencing token.
		if goneDomain(name) && rec.Since != 0 && c.Len() < limit {
			v.Domains.Swap(c, name, state.Domain{Epoch: rec.Epoch})
		}
	}
	if c.Len() == 0 {
		return nil
	}
	v.Configs.RequireUnchanged(c, state.Current)
	return c
}

func sweep[T any](c *state.Change, limit int, t *state.Table[T], gone func(name string) bool) {
	for name := range t.All() {
		if c.Len() < limit && gone(name) {
			t.RequireUnchanged(c, name)
			t.Delete(c, name)
		}
	}
}
