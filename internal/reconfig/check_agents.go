package reconfig

import (
	"smd/internal/config"
	"smd/internal/state"
)

// checkAgents refuses an agent that is known not to work. A service that the cluster
// has already may stay as it is, so that it holds up no other change.
func (c Cluster) checkAgents(next *config.Config) error {
	old := servicesByName(c.Config)
	for s := range next.Services() {
		why := s.Unworkable()
		if was := old[s.Name]; why != "" && (was == nil || was.Fingerprint() != s.Fingerprint()) {
			return state.Refuse(state.Invalid, "%s", why)
		}
	}
	return nil
}
