package systemd

import (
	"path/filepath"
	"slices"
	"strings"

	"smd/internal/config"
)

func onlyOnActive(s *config.Service) bool { return s.Domain != "" && !s.Promotable() }

// keeper names the unit of the service that keeps the part to the active, if there is one.
func (p part) keeper() string {
	for _, path := range p.dropIns {
		unit := strings.TrimSuffix(strings.TrimPrefix(filepath.Base(path), partPrefix), ".conf")
		if s, found := serviceOf(unit); found && onlyOnActive(&s) && controls(path, unit) {
			return unit
		}
	}
	return ""
}

// splitFor sets apart the parts that a service which also runs on a standby must leave to another. Its permit would let them start there.
func (g group) splitFor(s *config.Service) (own, ceded group) {
	if onlyOnActive(s) {
		return g, nil
	}
	own = slices.Clone(g[:1])
	for _, p := range g[1:] {
		if p.keeper() == "" {
			own = append(own, p)
		} else {
			ceded = append(ceded, p)
		}
	}
	return own, ceded
}

// cede takes back the permits that parts were given before they had a keeper, unless that runs here. It needs the lock.
func (u *Unit) cede(parts group) {
	for _, p := range parts {
		if u.permits[p.name] && !hasPermit(p.keeper()) {
			revoke(p.name)
		}
		delete(u.permits, p.name)
	}
}
