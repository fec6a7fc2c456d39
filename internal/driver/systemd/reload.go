package systemd

import (
	"context"
	"fmt"
	"slices"

	sd "github.com/coreos/go-systemd/v22/dbus"

	"smd/internal/driver"
	"smd/internal/driver/host"
)

// reload reloads the named unit, or else those of its parts that can be, as for a target.
func (u *Unit) reload(ctx context.Context) driver.Result {
	g, err := u.look(ctx)
	if err != nil {
		return host.Unsure(err.Error())
	}
	targets := slices.DeleteFunc(slices.Clone(g), func(p part) bool { return !p.canReload() })
	if len(targets) == 0 {
		return host.Failed(driver.Running, u.name+" has no ExecReload=; restart it instead")
	}
	if targets[0].role == roleNamed {
		// systemd passes that on to the parts that ask for it.
		targets = targets[:1]
	}
	for _, p := range targets {
		if err := ask(ctx, func(ctx context.Context, conn *sd.Conn) error {
			_, err := conn.ReloadUnitContext(ctx, p.name, "fail", nil)
			return err
		}); err != nil {
			return host.Failed(driver.Unknown, err.Error())
		}
	}
	before := g
	g, err = u.await(ctx, func(g group) bool {
		return !slices.ContainsFunc(g, func(p part) bool { return p.active == "reloading" || p.hasJob && p.up() })
	})
	if err != nil {
		return host.Failed(driver.Unknown, err.Error())
	}
	if p, found := g.find(func(p part) bool { return p.failedToReload(before, targets) }); found {
		return host.Failed(driver.Running, fmt.Sprintf("systemd could not reload %s; see 'journalctl -u %[1]s'", p.name))
	}
	return host.Healthy(driver.Running)
}

// canReload leaves out a mount, whose reload is a remount.
func (p part) canReload() bool {
	return p.up() && p.is(".service") && property[bool](p.properties, "CanReload")
}

// failedToReload goes by the part's last reload. A part that was not asked itself counts only if that was well before.
func (p part) failedToReload(before, asked group) bool {
	failed := func(p part) bool {
		result := property[string](p.properties, "ReloadResult")
		return result != "" && result != "success"
	}
	_, failedEarlier := before.find(func(q part) bool { return q.name == p.name && failed(q) })
	return failed(p) && (asked.has(p.name) || !failedEarlier)
}
