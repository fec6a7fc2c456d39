package daemon

import (
	"smd/internal/config"
	"smd/internal/driver/systemd"
)

// unprotectedUnits lists the units that a new config would leave without automatic failover from this node.
// One that is so already has its alarm, and holds up no other change.
func unprotectedUnits(old, next *config.Config, node string) (findings []string) {
	already := map[string]bool{}
	if old != nil {
		for s := range old.ForNode(node).Services() {
			already[s.Resource()] = old.Unprotected(node, s)
		}
	}
	for s := range next.ForNode(node).Services() {
		if s.Systemd == nil || already[s.Resource()] || !next.Unprotected(node, s) {
			continue
		}
		if why := systemd.Lingers(s.Systemd.Unit); why != "" {
			findings = append(findings, config.UnprotectedReason(node, s, why))
		}
	}
	return findings
}
