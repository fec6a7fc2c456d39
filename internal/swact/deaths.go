package swact

import (
	"fmt"
	"maps"
	"time"

	"smd/internal/state"
)

const (
	// soonAfter is how young an activation must be for the node's death to count against it.
	soonAfter = 2 * time.Minute
	// deathsToHold such deaths in a row hold a node down for holdDown.
	deathsToHold = 3
	holdDown     = 30 * time.Minute
)

// noteDeath counts the holder's death against it if it came soon after its activation.
func (c Cluster) noteDeath(rec state.Domain) state.Domain {
	rec.Deaths = maps.Clone(rec.Deaths)
	if rec.Deaths == nil {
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
	if deaths.Boot != "" && deaths.Boot == rec.Identity.Boot {
		deaths.Lapses++
	}
	deaths.Boot = rec.Identity.Boot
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

// describeDeaths tells a node that stayed up from one that went down. Only its next session shows which it was.
func (c Cluster) describeDeaths(node string) string {
	d := c.record().Deaths[node]
	lapses := d.Lapses
	session, back := c.View.Sessions.Get(node)
	if back && session.Boot == d.Boot {
		lapses++
	}
	switch died := d.Count - lapses; {
	case lapses == 0:
		return fmt.Sprintf("died %d times", died)
	case died == 0:
		return fmt.Sprintf("stayed up but lost its lease %d times", lapses)
	}
	return fmt.Sprintf("lost its lease %d times, of which it is known to have stayed up in %d,", d.Count, lapses)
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
	for i, node := range c.nodes() {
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
