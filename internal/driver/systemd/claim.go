package systemd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	sd "github.com/coreos/go-systemd/v22/dbus"

	"smd/internal/config"
	"smd/internal/sys/proc"
)

const reloadWait = time.Minute

// configured holds the node's services by their units.
var configured atomic.Pointer[map[string]config.Service]

// Declare tells the driver of the node's services, so that it takes none for a part of another. It never blocks.
func Declare(services []config.Service) {
	byUnit := map[string]config.Service{}
	for _, s := range services {
		byUnit[s.Systemd.Unit] = s
	}
	configured.Store(&byUnit)
}

func declared() map[string]config.Service {
	if byUnit := configured.Load(); byUnit != nil {
		return *byUnit
	}
	return nil
}

func serviceOf(unit string) (s config.Service, found bool) {
	s, found = declared()[unit]
	return s, found
}

func isService(unit string) bool {
	_, found := serviceOf(unit)
	return found
}

var claims = struct {
	// The lock is held from the writing of drop-ins until systemd has read them.
	sync.Mutex
	// shapes holds the shape of each service when its drop-ins were last written and read.
	shapes map[string]string
	// leaving holds the units that have left the config, and are kept loaded until their stop.
	leaving map[string]bool
}{shapes: map[string]string{}, leaving: map[string]bool{}}

// shape changes whenever a service may need other drop-ins.
func shape(s config.Service, g group) string {
	lines := []string{s.Domain}
	for _, p := range g {
		if p.role != roleConnection {
			lines = append(lines, fmt.Sprint(p.name, " ", p.role, p.lingers() != "", p.endsBySignalAlone(), p.list("After")))
		}
	}
	return strings.Join(lines, "\n")
}

// claim makes sure that the drop-ins of a service's parts are in effect. They usually are, since Configure.
func claim(ctx context.Context, s config.Service, g group) (reloaded bool, err error) {
	return proc.Abandonable(ctx, func() (bool, error) {
		claims.Lock()
		defer claims.Unlock()
		return claimLocked(ctx, s, g)
	})
}

// reclaim keeps the drop-ins in step with a configured service whose parts have changed,
// and puts back those that were removed, as by 'systemctl revert'.
func reclaim(unit string, g group) {
	if !claims.TryLock() {
		return // the next probe tries again
	}
	defer claims.Unlock()
	if s, found := serviceOf(unit); found {
		ctx, cancel := context.WithTimeout(context.Background(), reloadWait)
		defer cancel()
		_, _ = claimLocked(ctx, s, g) // the next start reports an error that remains
	}
}

func claimLocked(ctx context.Context, s config.Service, g group) (reloaded bool, err error) {
	unit := s.Systemd.Unit
	known := claims.shapes[unit] == shape(s, g)
	if known && g.claimed(unit) {
		return false, nil
	}
	changed, err := writeDropIns(ctx, s, g, newOrdering(ctx), dropInPaths())
	reloaded = changed || err == nil && !known && !g.claimed(unit)
	if reloaded {
		if err := reload(ctx); err != nil {
			return false, err
		}
	}
	claims.shapes[unit] = shape(s, g)
	return reloaded, err
}

// claimed reports whether systemd has read a drop-in of the unit's service for each part, and no file has changed since.
func (g group) claimed(unit string) bool {
	return !g.lacksDropIn(unit) && !slices.ContainsFunc(g, func(p part) bool { return p.takesDropIns() && p.stale })
}

func (g group) lacksDropIn(unit string) bool {
	return slices.ContainsFunc(g, func(p part) bool {
		return p.takesDropIns() && !slices.ContainsFunc(p.dropIns, func(path string) bool { return controls(path, unit) })
	})
}

// restoreDropIns does not leave a missing drop-in to the next probe, since a reboot may come first.
func (g group) restoreDropIns(unit string) {
	if g.lacksDropIn(unit) {
		go reclaim(unit, g)
	}
}

func (p part) takesDropIns() bool {
	return p.role == roleNamed || p.role != roleConnection && p.load == "loaded"
}

// writeDropIns gives a service's parts their drop-ins, and removes its other ones from those listed.
func writeDropIns(ctx context.Context, s config.Service, g group, order *ordering, listed []string) (changed bool, err error) {
	var wanted []dropIn
	if d, needed := keepOf(s, g); needed {
		wanted = append(wanted, d)
	}
	for _, p := range g {
		if !p.takesDropIns() {
			continue
		}
		wanted = append(wanted, controlOf(s, p.name, p.role))
		if order.mayPrecedeGuard(ctx, p) {
			wanted = append(wanted, orderOf(s, p.name, order.guard))
		}
		for _, d := range gatesOf(s, p) {
			// The part may run already. A gate that was there before stays as a kill has left it.
			if !slices.Contains(listed, d.path(runtimeDir)) {
				openGate(p.name)
			}
			wanted = append(wanted, d)
		}
	}
	var kept []string
	for _, d := range wanted {
		path, written, failure := d.write()
		kept = append(kept, path)
		changed = changed || written
		err = errors.Join(err, failure)
	}
	return removeDropIns(listed, s.Systemd.Unit, kept) || changed, errors.Join(err, order.err)
}

// giveBack removes the drop-ins of a unit that has left the config. If its stop is still to come, that needs its exit statuses.
func giveBack(listed []string, unit string) (removed bool) {
	var kept []string
	if len(readRecord(unit)) > 0 {
		kept = []string{dropIn{unit: rootSlice, file: keepDropIn(unit)}.path(runtimeDir)}
		claims.leaving[unit] = true
	}
	return removeDropIns(listed, unit, kept)
}

// finishGivingBack removes what giveBack has kept for a unit's stop.
func finishGivingBack(unit string) {
	claims.Lock()
	defer claims.Unlock()
	leaving := claims.leaving[unit]
	delete(claims.leaving, unit)
	if leaving && !isService(unit) && giveBack(dropInPaths(), unit) {
		_ = reload(context.Background()) // any later reload does as well
	}
}

func reload(ctx context.Context) error {
	if err := askOnce(ctx, reloadWait, func(ctx context.Context, conn *sd.Conn) error { return conn.ReloadContext(ctx) }); err != nil {
		return fmt.Errorf("cannot reload systemd: %w", err)
	}
	return nil
}

// Configure claims the services' units and their parts, so that only smd starts them, and
// gives back the units of former that are not among them.
func Configure(services []config.Service, former []string) error {
	if !running() || len(services)+len(former) == 0 {
		return nil
	}
	enforcePermits(services)
	claims.Lock()
	defer claims.Unlock()
	clear(claims.shapes)
	var errs []error
	stale := false
	listed := dropInPaths()
	for _, unit := range former {
		if !slices.ContainsFunc(services, func(s config.Service) bool { return s.Systemd.Unit == unit }) {
			stale = giveBack(listed, unit) || stale
		}
	}
	// These need no answer from systemd, so they come first.
	for _, s := range services {
		_, changed, _ := controlOf(s, s.Systemd.Unit, roleNamed).write()
		stale = stale || changed
	}
	ctx, cancel := context.WithTimeout(context.Background(), reloadWait)
	defer cancel()
	order := newOrdering(ctx)
	shapes := map[string]string{}
	for _, s := range services {
		g, err := survey(ctx, s.Systemd.Unit, readRecord(s.Systemd.Unit).roles())
		if err != nil {
			errs = append(errs, err)
			break
		}
		g, _ = g.splitFor(&s)
		changed, err := writeDropIns(ctx, s, g, order, listed)
		errs = append(errs, err)
		stale = stale || changed
		shapes[s.Systemd.Unit] = shape(s, g)
	}
	if stale {
		if err := reload(context.Background()); err != nil {
			return errors.Join(append(errs, err)...)
		}
	}
	claims.shapes = shapes
	return errors.Join(errs...)
}
