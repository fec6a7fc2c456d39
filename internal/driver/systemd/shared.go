package systemd

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"smd/internal/config"
	"smd/internal/driver/host"
)

// owners lists the services that have claimed the unit as a part.
func (s state) owners() (owners []*config.Service) {
	for _, path := range s.dropIns {
		unit := strings.TrimSuffix(strings.TrimPrefix(filepath.Base(path), partPrefix), ".conf")
		if owner, found := serviceOf(unit); found && controls(path, unit) {
			owners = append(owners, &owner)
		}
	}
	return owners
}

// keeper names the unit of the service that keeps the part to the active, if there is one.
func (p part) keeper() string {
	for _, owner := range p.owners() {
		if !owner.NeedsNoLease() {
			return owner.Systemd.Unit
		}
	}
	return ""
}

// splitFor sets apart the parts that a service which also runs on a standby must leave to another. Its permit would let them start there.
func (g group) splitFor(s *config.Service) (own, ceded group) {
	if !s.NeedsNoLease() {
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

// SharedByDomains tells of each part that the next config would newly give to the actives of two domains.
func SharedByDomains(old, next iter.Seq[*config.Service]) []string {
	if !running() {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), host.KillWait)
	defer cancel()
	findings := sharedParts(ctx, unitsOf(next))
	if len(findings) == 0 {
		return nil
	}
	already := sharedParts(ctx, unitsOf(old))
	return slices.DeleteFunc(findings, func(finding string) bool { return slices.Contains(already, finding) })
}

func sharedParts(ctx context.Context, services map[string]*config.Service) (findings []string) {
	v := surveyor{services: map[string]config.Service{}}
	domains := map[string]bool{}
	for unit, s := range services {
		v.services[unit] = *s
		if !s.NeedsNoLease() {
			domains[s.Domain] = true
		}
	}
	if len(domains) < 2 {
		return nil
	}
	first := map[string]*config.Service{}
	for _, unit := range slices.Sorted(maps.Keys(services)) {
		s := services[unit]
		if s.NeedsNoLease() {
			continue
		}
		g, _ := v.survey(ctx, unit, nil) // the preflight tells of a systemd that is silent
		for _, p := range g {
			if other := first[p.id]; other == nil {
				first[p.id] = s
			} else if other.Domain != s.Domain {
				findings = append(findings, fmt.Sprintf("service %s: %s", s.Name, p.sharedWith(other)))
			}
		}
	}
	return findings
}

// sharedNow says which part of a service another domain has too, as after a change of the unit files.
func (g group) sharedNow(ctx context.Context, s *config.Service) string {
	for _, p := range g {
		for _, other := range p.owners() {
			if s.NeedsNoLease() || other.NeedsNoLease() || other.Domain == s.Domain {
				continue
			}
			// A drop-in can outlast the tie that it was written for.
			if theirs, _ := survey(ctx, other.Systemd.Unit, nil); theirs.has(p.id) {
				return p.sharedWith(other)
			}
		}
	}
	return ""
}

// requiresActive says which part of the active a service requires that also runs on a standby. systemd
// skips that part there, and stops the service with it at a swact. Only the operator knows whether it may run twice.
func (g group) requiresActive(ctx context.Context, s *config.Service) string {
	var v surveyor
	for _, p := range g {
		if !s.NeedsNoLease() || !p.staysUp() {
			continue
		}
		for _, name := range p.list("Requires", "BindsTo") {
			if keeper := (part{state: v.state(ctx, name)}).keeper(); keeper != "" {
				return fmt.Sprintf("%s requires %s, which runs only on the active, as a part of %s; if it may run on every controller, make it an all-active service", p.name, name, keeper)
			}
		}
	}
	return ""
}

func (p part) sharedWith(other *config.Service) string {
	return fmt.Sprintf("%s also belongs to %s in domain %s, and so could run twice; make it a service of its own", p.id, other.Name, other.Domain)
}
