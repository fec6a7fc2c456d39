package systemd

import (
	"cmp"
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

// WouldRunTwice tells of each service that would take over a unit which runs for another.
// The config does not show a unit's parts, so nothing would wait for its end. That holds wherever the service may run.
// runs says whether a service runs on any node: that node may lack the unit file that shows the tie.
func WouldRunTwice(old, next iter.Seq[*config.Service], runs func(service string) bool) (findings []string) {
	if !running() {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), host.KillWait)
	defer cancel()
	c := regrouping{before: unitsOf(old), after: unitsOf(next), surveyed: map[string]group{}}
	owners := c.owners(ctx, runs)
	for _, owner := range slices.Sorted(maps.Keys(owners)) {
		for _, unit := range slices.Sorted(maps.Keys(c.after)) {
			if why := c.takes(ctx, unit, owner, owners[owner]); why != "" {
				findings = append(findings, fmt.Sprintf("service %s: %s, and so could run twice; first stop that with 'smd service stop'", c.after[unit].Name, why))
			}
		}
	}
	return findings
}

// regrouping is a change of the config. Its maps are by unit.
type regrouping struct {
	before, after map[string]*config.Service
	surveyed      map[string]group
}

// partsOf asks systemd only once for each unit.
func (c regrouping) partsOf(ctx context.Context, unit string) group {
	if c.surveyed[unit] == nil {
		g, err := survey(ctx, unit, nil)
		if err != nil {
			g = group{{name: unit, role: roleNamed}}
		}
		c.surveyed[unit] = g
	}
	return c.surveyed[unit]
}

// owners returns the parts of each service that runs on this node, or that runs on another and is leaving.
func (c regrouping) owners(ctx context.Context, runs func(service string) bool) map[string]record {
	owners := localRecords()
	for unit, s := range c.before {
		if c.after[unit] == nil && owners[unit] == nil && runs(s.Name) {
			owners[unit] = record{}
			for _, p := range c.partsOf(ctx, unit) {
				if p.role == roleNamed || c.before[p.name] == nil {
					owners[unit][p.name] = entry{Role: p.role, OwnName: p.id}
				}
			}
		}
	}
	return owners
}

// takes says which of an owner's running parts a unit of the next config would take.
func (c regrouping) takes(ctx context.Context, unit, owner string, parts record) string {
	s, was, stays := c.after[unit], c.before[owner], c.before[unit] != nil
	// Within a domain, a new service waits for the stop of those that leave.
	movesOver := c.after[owner] == nil && s.Domain != "" && (was == nil || was.Domain != s.Domain)
	// A service that stays can gain only what this change lets go of.
	if stays && (was == nil || !movesOver) {
		return ""
	}
	g := c.partsOf(ctx, unit)
	// The nodes that have the new unit's file may lack the owner's, and so see no tie either.
	if unseen := !stays && g[0].load == "not-found"; unseen && movesOver && len(parts) > 1 {
		return fmt.Sprintf("this node lacks %s, which may have a running part of %s", unit, owner)
	}
	return parts.losesTo(g, owner, movesOver)
}

// localRecords returns the record of each service that runs on this node, by its unit.
func localRecords() map[string]record {
	records := map[string]record{}
	paths, _ := filepath.Glob(recordPath("*"))
	for _, path := range paths {
		unit := strings.TrimSuffix(filepath.Base(path), recordSuffix)
		records[unit] = readRecord(unit)
	}
	return records
}

// losesTo says which of the owner's units another service would take. A part that becomes
// a service is a part no more, so neither a stop nor a kill of the owner would end it.
func (r record) losesTo(g group, owner string, movesOver bool) string {
	for _, name := range slices.Sorted(maps.Keys(r)) {
		e := r[name]
		p, shared := g.find(func(p part) bool { return p.name == name || p.id == cmp.Or(e.OwnName, name) })
		switch {
		case !shared:
		case e.Role != roleNamed && (p.role == roleNamed || movesOver):
			return fmt.Sprintf("%s runs as a part of %s", name, owner)
		case movesOver:
			return fmt.Sprintf("its unit %s runs as another service", p.name)
		}
	}
	return ""
}

func unitsOf(services iter.Seq[*config.Service]) map[string]*config.Service {
	units := map[string]*config.Service{}
	for s := range services {
		if s.Systemd != nil {
			units[s.Systemd.Unit] = s
		}
	}
	return units
}
