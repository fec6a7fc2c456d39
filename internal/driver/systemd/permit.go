package systemd

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"smd/internal/config"
	"smd/internal/text/textfile"
)

// permitDir holds a file for each unit that may run. It is empty after a boot.
const permitDir = "/run/smd-permits"

// besidePermit returns the path of another file of a unit. It has no backslash, which systemd would take for an escape.
func besidePermit(unit, suffix string) string {
	return filepath.Join(permitDir, strings.ReplaceAll(unit, `\`, "+")+suffix)
}

var permits = struct {
	sync.Mutex
	given         map[string]bool
	stopEnforcing context.CancelFunc
}{given: map[string]bool{}}

func hasPermit(unit string) bool {
	permits.Lock()
	defer permits.Unlock()
	return permits.given[unit]
}

// permit lets a unit start. The file names its cgroup, for whoever must kill it.
func permit(unit, cgroup string) {
	permits.Lock()
	permits.given[unit] = true
	permits.Unlock()
	openGate(unit)
	_ = os.WriteFile(filepath.Join(permitDir, unit), []byte(cgroup), 0o600) // a failure shows as a unit that does not start
}

// permitted returns the cgroup of a unit that has a permit, if that is known.
func permitted(unit string) (cgroup string) {
	data, _ := textfile.Read(filepath.Join(permitDir, unit), 4096)
	if filepath.Base(data) != unit {
		return ""
	}
	return data
}

func revoke(unit string) {
	_ = os.Remove(filepath.Join(permitDir, unit))
	permits.Lock()
	delete(permits.given, unit)
	permits.Unlock()
	wake(unit)
}

// enforcePermits stops any unit of a domain that comes up without a permit. Where the
// drop-ins are in effect, none can.
func enforcePermits(services []config.Service) {
	ctx, cancel := context.WithCancel(context.Background())
	permits.Lock()
	defer permits.Unlock()
	if permits.stopEnforcing != nil {
		permits.stopEnforcing()
	}
	permits.stopEnforcing = cancel
	for _, s := range services {
		if s.Domain != "" {
			go keepDown(ctx, s.Systemd.Unit)
		}
	}
}

func keepDown(ctx context.Context, unit string) {
	w := watch(unit)
	defer w.stop()
	// A unit that runs already is left to the daemon, which stops things in the right order.
	wasDown := map[string]bool{}
	for {
		if hasPermit(unit) {
			clear(wasDown)
		} else if g, err := survey(ctx, unit, nil); err == nil && !hasPermit(unit) {
			w.cover(g)
			g.restoreDropIns(unit)
			for _, p := range g {
				if p.role == roleConnection || hasPermit(p.name) {
					continue
				}
				cameUp := p.up() || p.active == "activating"
				if wasDown[p.name] && cameUp || p.restarting() {
					_ = queueStop(ctx, p.name, stopMode(ctx, group{p}))
				}
				wasDown[p.name] = wasDown[p.name] || !cameUp
			}
		}
		select {
		case <-w.changes:
		case <-ctx.Done():
			return
		}
	}
}
