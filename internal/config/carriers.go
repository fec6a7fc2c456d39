package config

import "slices"

// A Carrier is an interface under a critical address. The domain leaves a node on which it has no carrier.
type Carrier struct {
	Interface string
	// MadeByService says that the address needs another service of the domain, which may be what brings the interface up.
	MadeByService bool
}

// Carriers lists those of a domain. One is left out if a link check gives it a patience of its own.
func (c *Config) Carriers(d Domain) (carriers []Carrier) {
	others := map[string]bool{}
	var addresses []*Service
	for s := range c.Services() {
		switch {
		case s.Domain != d.Name:
		case s.Traits().Interface == "":
			others[s.Name] = true
		case s.Impact == Critical:
			addresses = append(addresses, s)
		}
	}
	for _, s := range addresses {
		name := s.Traits().Interface
		tuned := slices.ContainsFunc(d.Checks, func(check Check) bool {
			return check.Link == name && (check.Interval != defaultCheck.Interval || check.Failures != defaultCheck.Failures || check.Grace != 0)
		})
		if !tuned && !slices.ContainsFunc(carriers, func(known Carrier) bool { return known.Interface == name }) {
			carriers = append(carriers, Carrier{name, slices.ContainsFunc(s.Needs, func(need string) bool { return others[need] })})
		}
	}
	return carriers
}
