package systemd

import (
	"os"
	"slices"

	"smd/internal/sys/proc"
)

// systemd tests a permit only before a unit's first command, but reads its environment files before
// each, and runs none if one is missing. A gate is such a file, and is empty. With it, smd can
// end a start that is under way while systemd is silent.
//
// A frozen cgroup would not do: newer versions of systemd wait for a child that they spawn into one.
func gatePath(unit string) string { return besidePermit(unit, ".gate") }

func openGate(unit string) {
	_ = os.Mkdir(permitDir, 0o700)
	_ = os.WriteFile(gatePath(unit), nil, 0o600) // a failure shows as a command that does not run
}

// closeGate bars all commands of a part whose permit is revoked, if it may be in the midst of a start.
func closeGate(unit string, e entry) {
	// The record may be out of date, unless the main process is still the one that it names.
	pastItsStart := !e.Starting && e.Cgroup != "" && slices.Contains(proc.CgroupPIDs(e.Cgroup), e.PID)
	if !pastItsStart {
		_ = os.Remove(gatePath(unit))
	}
}

// reopenGates lets the stop commands run. The survey must have begun after the permits were revoked.
func (g group) reopenGates() {
	_, connecting := g.find(func(p part) bool {
		return p.role == roleConnection && (p.active == "activating" || p.idle() && p.hasJob)
	})
	for _, p := range g {
		if p.takesDropIns() && p.active != "activating" && (!p.accepts || !connecting) {
			openGate(p.name)
		}
	}
}
