package config

import (
	"slices"

	"smd/internal/config/yamlfile"
)

// noteProvisioned reads the key of a group or a service that is only kept for later.
func (r *reader) noteProvisioned(kind, name string, m yamlfile.Map) {
	if !m.Get("provisioned").Bool(true) {
		r.unprovisioned[declaration{kind, name}] = true
	}
}

// dropUnprovisioned leaves such groups and services out, once they have been
// checked. As in SM, a dependency on one counts as met.
func (r *reader) dropUnprovisioned() {
	if len(r.unprovisioned) == 0 {
		return
	}
	dropped := map[string]bool{}
	for s := range r.cfg.Services() {
		dropped[s.Name] = r.unprovisioned[declaration{"service", s.Name}] || r.unprovisioned[declaration{"group", s.Group}]
	}
	r.cfg.Groups = slices.DeleteFunc(r.cfg.Groups, func(g Group) bool { return r.unprovisioned[declaration{"group", g.Name}] })
	for i, g := range r.cfg.Groups {
		r.cfg.Groups[i].Services = slices.DeleteFunc(g.Services, func(s Service) bool { return dropped[s.Name] })
	}
	for s := range r.cfg.Services() {
		for _, names := range []*[]string{&s.Needs, &s.After, &s.StartAfter, &s.StopAfter} {
			*names = slices.DeleteFunc(*names, func(name string) bool { return dropped[name] })
			if len(*names) == 0 {
				*names = nil
			}
		}
	}
}
