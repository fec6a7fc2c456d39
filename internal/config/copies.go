package config

// checkCopies refuses one thing under two services that do not move together. Each domain
// has an active of its own, so both would run at once, and on different nodes.
func (r *reader) checkCopies() {
	first := map[string]*Service{}
	for s := range r.cfg.Services() {
		for _, identity := range r.identities(s) {
			other := first[identity]
			if other == nil {
				first[identity] = s
			} else if other.Domain != s.Domain {
				// The identity is not shown, since it can hold a secret.
				r.file.Errorf(r.declared[declaration{"service", s.Name}],
					"%s, %s, is the same thing as %s on line %d, %s, so two nodes would run it at once; remove one, or put both in one domain",
					s.Name, placeOf(s), other.Name, r.declared[declaration{"service", other.Name}], placeOf(other))
			}
		}
	}
}

// identities lists what a service is on each controller.
func (r *reader) identities(s *Service) []string {
	var all []string
	for _, n := range r.among(s.Nodes) {
		local := expander{n}.service(*s)
		for _, part := range local.parts() {
			if identity := part.identity(); identity != "" {
				all = append(all, identity)
			}
		}
	}
	return all
}

func placeOf(s *Service) string {
	if s.Domain == "" {
		return "which is all-active"
	}
	return "in domain " + s.Domain
}
