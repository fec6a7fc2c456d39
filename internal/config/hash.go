package config

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
)

// Hash identifies the config's meaning. Comments, layout, the order of keys and
// spelt-out defaults do not change it, and neither does ForNode.
func (c *Config) Hash() string { return digest(c.asWritten()) }

// Fingerprint changes only when a running service must restart to match its
// config: with its domain or its driver block, less the schedules and timeouts there.
func (s *Service) Fingerprint() string {
	return digest(&Service{
		Domain:  s.Domain,
		Exec:    s.Exec,
		Systemd: s.Systemd,
		IP:      edited(s.IP, func(ip *IP) { ip.Announce = 0 }),
		OCF:     edited(s.OCF, func(o *OCF) { o.Monitor, o.PromoteTimeout, o.DemoteTimeout = Monitor{}, 0, 0 }),
		LSB:     edited(s.LSB, func(l *LSB) { l.Monitor = Monitor{} }),
	})
}

func digest[T Config | Service](v *T) string {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err) // both types hold plain data only
	}
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:8])
}
