package swact

import (
	"maps"

	"smd/internal/state"
)

// noteDeath counts the holder's death against it if it came soon after its activation.
func (c Cluster) noteDeath(rec state.Domain) state.Domain {
	if rec.Deaths = maps.Clone(rec.Deaths); rec.Deaths == nil {
		rec.Deaths = map[string]state.Deaths{}
	}
	deaths := rec.Deaths[rec.Holder]
	died := c.Now
	if rec.LostAt != 0 {
		died = rec.LostAt
	}
	if died.Sub(rec.Since) >= soonAfter {
		return rec
	}
	deaths.Count++
	deaths.At = c.Now
	if s := c.swact(); s.Phase == state.Starting && s.Epoch == rec.Epoch {
		deaths.DuringStart = true
		// Only a careful start stores each intent before it acts on it.
		if starting := c.starting(rec.Holder); rec.Careful && starting != "" {
			deaths.Starting = starting
		}
	}
	rec.Deaths[rec.Holder] = deaths
	return rec
}

func (c Cluster) starting(node string) string {
	for s := range c.Config.Services() {
		at := c.View.Services.Value(state.OnNode(node, s.Name)).State
		if s.Domain == c.Domain.Name && (at == state.EnabledGoActive || (at == state.Enabling && !s.Promotable())) {
			return s.Name
		}
	}
	return ""
}

func diedStarting(deaths map[string]state.Deaths) bool {
	for _, d := range deaths {
		if d.DuringStart {
			return true
		}
	}
	return false
}

// suspect names the service at whose start every controller has died.
func (c Cluster) suspect() string {
	var service string
	for i, node := range c.Config.Controllers() {
		starting := c.record().Deaths[node].Starting
		if starting == "" || (i > 0 && starting != service) {
			return ""
		}
		service = starting
	}
	// Once the service has been stable, or an operator has reset it, the suspicion is over.
	if e := c.View.Entry(c.record().Holder, service); !e.Marked && e.Last.Epoch == c.record().Epoch {
		return ""
	}
	return service
}
