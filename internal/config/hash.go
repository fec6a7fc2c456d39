package config

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// Hash identifies the config's meaning. Comments, layout, the order of keys and
// spelt-out defaults do not change it, and neither does ForNode.
func (c *Config) Hash() string { return digest(c.asWritten()) }

// Fingerprint changes only when a running service must restart to match its
// config: with its domain or its driver block, less the schedules and timeouts there.
func (s *Service) Fingerprint() string {
	kind, block := s.Driver()
	if block != nil {
		block = block.withoutTuning()
	}
	return digest(&identity{Domain: s.Domain, Kind: kind, Block: block, Replica: s.PromotedByCommand()})
}

// Fingerprint changes when the block may name another device or outlet.
func (f *Fence) Fingerprint() string {
	return digest(&Fence{Agent: f.Agent, Params: f.Params, ParamFiles: f.ParamFiles})
}

// ResourceDigest stands for Resource where that would be stored.
func (s *Service) ResourceDigest() string { return digest(new(s.Resource())) }

// LeaselessDigest changes when an all-active or promotable service comes, goes, changes its nodes or becomes another thing.
func (c *Config) LeaselessDigest() string {
	var all []string
	for _, node := range c.Nodes {
		for s := range c.asWritten().Services() {
			if s.NeedsNoLease() && !node.Witness && s.AllowedOn(node.Name) {
				local := expander{node}.service(*s)
				all = append(all, fmt.Sprintf("%q", append(local.Resources(), node.Name, s.Name, s.Domain)))
			}
		}
	}
	slices.Sort(all)
	return digest(new(strings.Join(all, "")))
}

// identity is the part of a service that cannot change while it runs.
type identity struct {
	Domain, Kind string
	Block        Driver
	Replica      bool `json:",omitempty"`
}

func digest[T Config | Fence | identity | string](v *T) string {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err) // these types hold plain data only
	}
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:8])
}
