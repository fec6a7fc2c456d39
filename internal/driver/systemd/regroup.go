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
	before, after := unitsOf(old), unitsOf(next)
	surveyed := map[string]group{}
	partsOf := func(unit string) group {
		if surveyed[unit] == nil {
			g, err := survey(ctx, unit, nil)
			if err != nil {
				g = group{{name: unit, role: roleNamed}}
			}
			surveyed[unit] = g
		}
		return surveyed[unit]
	}
	owners := localRecords()
	for unit, s := range before {
		if after[unit] == nil && owners[unit] == nil && runs(s.Name) {
			owners[unit] = record{}
			for _, p := range partsOf(unit) {
				if p.role == roleNamed || before[p.name] == nil {
					owners[unit][p.name] = entry{Role: p.role, OwnName: p.id}
				}
			}
		}
	}
	for _, owner := range slices.Sorted(maps.Keys(owners)) {
		for _, unit := range slices.Sorted(maps.Keys(after)) {
			s := after[unit]
			// Within a domain, a new service waits for the stop of those that leave.
			movesOver := after[owner] == nil && s.Domain != "" && (before[owner] == nil || before[owner].Domain != s.Domain)
			// A service that stays can gain only what this change lets go of.
			if before[unit] != nil && (before[owner] == nil || !movesOver) {
				continue
			}
			why := owners[owner].losesTo(partsOf(unit), owner, movesOver)
			// The nodes that have the new unit's file may lack the owner's, and so see no tie either.
			if unseen := before[unit] == nil && partsOf(unit)[0].load == "not-found"; unseen && movesOver && len(owners[owner]) > 1 {
				why = fmt.Sprintf("this node lacks %s, which may have a running part of %s", unit, owner)
			}
			if why != "" {
				findings = append(findings, fmt.Sprintf("service %s: %s, and so could run twice; first stop that with 'smd service stop'", s.Name, why))
			}
		}
	}
	return findings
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
