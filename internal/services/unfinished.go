package services

import (
	"slices"

	"smd/internal/config"
	"smd/internal/guard/wire"
)

// Unfinished is what changes of the config have left a node to do. The next daemon
// has only the latest config, and a new guard knows only what ran under an epoch.
type Unfinished struct {
	// Boot is the kernel's ID of the boot that this is about.
	Boot string
	// Outgoing holds what has yet to stop and outlives smd, each as it was started.
	Outgoing []config.Service `json:",omitempty"`
	// Waiting names the services that must not start before an earlier config's have stopped.
	Waiting []string `json:",omitempty"`
}

// Empty reports whether nothing is left to do.
func (u Unfinished) Empty() bool { return len(u.Outgoing) == 0 && len(u.Waiting) == 0 }

// Unfinished returns what the next daemon must be given for Recall.
func (s *Supervisor) Unfinished() Unfinished {
	u := Unfinished{Boot: s.Identity.Boot}
	for _, svc := range s.services {
		if svc.outdated() && svc.spec.OutlivesSmd() {
			u.Outgoing = append(u.Outgoing, *svc.spec)
		}
		if !svc.established || svc.replacement != nil {
			u.Waiting = append(u.Waiting, svc.spec.Name)
		}
	}
	return u
}

// Recall has each outgoing service looked for, and stopped in its turn. It follows the first
// Configure, and sameConfig says that this gave the config that the last daemon had saved.
func (s *Supervisor) Recall(u Unfinished, sameConfig bool) {
	if u.Boot != s.Identity.Boot {
		return
	}
	for _, spec := range u.Outgoing {
		s.startedAs(&spec, s.isUp)
	}
	// A stop that fails must neither keep the other services down, nor keep them from being looked for.
	for _, svc := range s.services {
		svc.established = sameConfig && !slices.Contains(u.Waiting, svc.spec.Name)
	}
	s.link()
}

// dropSucceeded counts an outgoing service as stopped if the guard now runs the same thing under another name.
// The disk may have missed that stop, and a second one would end the successor.
func (s *Supervisor) dropSucceeded(units map[string]wire.UnitState) {
	for _, svc := range s.services {
		if !svc.outdated() || svc.base.Phase != Unprobed {
			continue
		}
		for _, unit := range units {
			if svc.spec.SurelySame(&unit.Unit.Service) {
				svc.markGone()
			}
		}
	}
}
