package systemd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	sd "github.com/coreos/go-systemd/v22/dbus"

	"smd/internal/config"
	"smd/internal/services/host"
	"smd/internal/services/proc"
)

const (
	dropInName = "50-smd.conf"
	// permitDir holds a file for each unit that may run. It is empty after a boot.
	permitDir  = "/run/smd-permits"
	reloadWait = time.Minute
)

// unitDirs are where a drop-in can go. Only the first holds at the next boot.
var unitDirs = []string{"/etc/systemd/system", "/run/systemd/system"}

// dropIn is what smd adds to a unit.
func dropIn(s config.Service) string {
	unit := s.Systemd.Unit
	text := "# smd runs this unit, and removes this file when it no longer does.\n[Unit]\nStartLimitIntervalSec=0\n"
	if guard := os.Getenv(host.GuardUnitVar); guard != "" {
		// So at shutdown the unit waits for the handover.
		text += "Before=" + guard + "\n"
	}
	if s.Domain != "" {
		text += "ConditionPathExists=" + filepath.Join(permitDir, unit) + "\n"
	}
	if strings.HasSuffix(unit, ".service") {
		text += "\n[Service]\nRestart=no\nRestartForceExitStatus=\n"
	}
	return text
}

// writeDropIn returns where the drop-in is, and whether it had to be written.
func writeDropIn(s config.Service) (path string, changed bool, err error) {
	text := dropIn(s)
	for _, dir := range unitDirs {
		path = filepath.Join(dir, s.Systemd.Unit+".d", dropInName)
		if old, _ := host.ReadFile(path, 4096); string(old) == text {
			return path, false, nil
		}

		if err = errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path+"~", []byte(text), 0o644), os.Rename(path+"~", path)); err == nil {
			return path, true, nil
		}
	}
	return "", false, fmt.Errorf("cannot write a drop-in for %s: %w", s.Systemd.Unit, err)
}

var claims = struct {
	// writing is held from the writing of drop-ins until systemd has read them.
	writing sync.Mutex
	// reloaded holds each unit's drop-in as of the last reload made for it.
	reloaded map[string]string

	sync.Mutex
	permitted map[string]bool
	unbar     context.CancelFunc
}{reloaded: map[string]string{}, permitted: map[string]bool{}}

// claim makes sure that the unit's drop-in is in effect. It usually is, since Configure.
func claim(ctx context.Context, s config.Service, now state) error {
	_, err := proc.Abandonable(ctx, func() (struct{}, error) {
		claims.writing.Lock()
		defer claims.writing.Unlock()
		path, changed, err := writeDropIn(s)
		inEffect := slices.Contains(now.dropIns, path) && !now.stale
		if err != nil || !changed && (inEffect || claims.reloaded[s.Systemd.Unit] == dropIn(s)) {
			return struct{}{}, err
		}
		return struct{}{}, reload(ctx, s)
	})
	return err
}

func reload(ctx context.Context, services ...config.Service) error {
	if err := askOnce(ctx, reloadWait, func(ctx context.Context, conn *sd.Conn) error { return conn.ReloadContext(ctx) }); err != nil {
		return fmt.Errorf("cannot reload systemd: %w", err)
	}
	for _, s := range services {
		claims.reloaded[s.Systemd.Unit] = dropIn(s)
	}
	return nil
}

// Configure claims the services' units, so that only smd starts them, and
// gives back the units of former that are not among them.
func Configure(services []config.Service, former []string) error {
	if !running() || len(services)+len(former) == 0 {
		return nil
	}
	bar(services)
	claims.writing.Lock()
	defer claims.writing.Unlock()
	var errs []error
	stale := false
	for _, unit := range former {
		if !slices.ContainsFunc(services, func(s config.Service) bool { return s.Systemd.Unit == unit }) {
			stale = removeDropIn(unit) || stale
		}
	}
	for _, s := range services {
		_, changed, err := writeDropIn(s)
		errs, stale = append(errs, err), stale || changed
	}
	if stale {
		errs = append(errs, reload(context.Background(), services...))
	}
	return errors.Join(errs...)
}

func removeDropIn(unit string) (removed bool) {
	for _, dir := range unitDirs {
		path := filepath.Join(dir, filepath.Base(unit)+".d", dropInName)
		if os.Remove(path) == nil {
			removed = true
			_ = os.Remove(filepath.Dir(path))
		}
	}
	return removed
}

// bar stops any unit of a domain that comes up without a permit. Where the
// drop-in is in effect, none can.
func bar(services []config.Service) {
	ctx, cancel := context.WithCancel(context.Background())
	claims.Lock()
	defer claims.Unlock()
	if claims.unbar != nil {
		claims.unbar()
	}
	claims.unbar = cancel
	for _, s := range services {
		if s.Domain != "" {
			go keepDown(ctx, s.Systemd.Unit)
		}
	}
}

func keepDown(ctx context.Context, unit string) {
	changes, stop := watch(unit)
	defer stop()
	// What runs already is the daemon's to stop, in the right order.
	for wasDown := false; ; {
		if hasPermit(unit) {
			wasDown = false
		} else if s, err := observe(ctx, unit); err == nil && !hasPermit(unit) {
			if wasDown && (s.up() || s.active == "activating") || s.restarting() {
				_ = queueStop(ctx, unit, s)
			}
			wasDown = wasDown || !s.up()
		}
		select {
		case <-changes:
		case <-ctx.Done():
			return
		}
	}
}

func hasPermit(unit string) bool {
	claims.Lock()
	defer claims.Unlock()
	return claims.permitted[unit]
}

// permit lets a unit start. The file names its cgroup, for whoever must kill it.
func permit(unit, cgroup string) {
	claims.Lock()
	claims.permitted[unit] = true
	claims.Unlock()
	_ = os.Mkdir(permitDir, 0o700)
	_ = os.WriteFile(filepath.Join(permitDir, unit), []byte(cgroup), 0o600) // a failure shows as a unit that does not start
}

// permitted returns the cgroup of a unit that has a permit, if that is known.
func permitted(unit string) (cgroup string) {
	data, _ := host.ReadFile(filepath.Join(permitDir, unit), 4096)
	if filepath.Base(string(data)) != unit {
		return ""
	}
	return string(data)
}

func revoke(unit string) {
	_ = os.Remove(filepath.Join(permitDir, unit))
	claims.Lock()
	delete(claims.permitted, unit)
	claims.Unlock()
	wake(unit)
}
