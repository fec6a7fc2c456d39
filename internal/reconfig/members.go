package reconfig

import (
	"smd/internal/config"
	"smd/internal/ha"
)

// Members lists a config's nodes as the store knows them.
func Members(cfg *config.Config) []ha.Member {
	members := make([]ha.Member, len(cfg.Nodes))
	for i, n := range cfg.Nodes {
		members[i] = ha.Member{Name: n.Name, Addresses: n.Addresses}
	}
	return members
}
