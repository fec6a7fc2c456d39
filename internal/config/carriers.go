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
	inDomain := map[string]*Service{}
	var addresses []*Service
	for s := range c.Services() {
		if s.Domain != d.Name {
			continue
		}
		inDomain[s.Name] = s
		if s.Traits().Interface != "" && s.Impact == Critical {
			addresses = append(addresses, s)
		}
	}
	known := map[string]bool{}
	// mayMake reports whether a service is, or needs, one of the domain that is no address.
	var mayMake func(name string) bool
	mayMake = func(name string) bool {
		if _, seen := known[name]; !seen {
			s := inDomain[name]
			known[name] = s != nil && (s.Traits().Interface == "" || slices.ContainsFunc(s.Needs, mayMake))
		}
		return known[name]
	}
	for _, s := range addresses {
		name := s.Traits().Interface
		tuned := slices.ContainsFunc(d.Checks, func(check Check) bool {
			return check.Link == name && (check.Interval != defaultCheck.Interval || check.Failures != defaultCheck.Failures || check.Grace != 0)
		})
		if !tuned && !slices.ContainsFunc(carriers, func(known Carrier) bool { return known.Interface == name }) {
			made := slices.ContainsFunc(addresses, func(a *Service) bool { return a.Traits().Interface == name && mayMake(a.Name) })
			carriers = append(carriers, Carrier{name, made})
		}
	}
	return carriers
}
