package guard

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"smd/internal/ha/guard/wire"
	"smd/internal/services/host"
	"smd/internal/services/systemd"
)

// configure takes the node's settings. The lock is held.
func (g *guard) configure(s wire.Settings) {
	g.settings = s
	g.env = slices.Concat(ownEnvironment(), []string{"SMD_NODE=" + s.Node, "SMD_SOCKET=" + g.opts.Socket})
	nudge(g.reconfigured)
	nudge(g.watchdog.wake)
}

func nudge(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// claimUnits keeps systemd's drop-ins in step with the settings. It lists the
// claimed units in the data directory, since their drop-ins outlast a boot.
func (g *guard) claimUnits() {
	path := filepath.Join(g.opts.DataDir, "claimed-units")
	var former []string
	for range g.reconfigured {
		g.mu.Lock()
		services := g.settings.Units
		g.mu.Unlock()
		var names []string
		for _, s := range services {
			names = append(names, s.Systemd.Unit)
		}
		list, _ := host.ReadFile(path, maxMessage)
		listed := strings.Fields(string(list))
		err := systemd.Configure(services, slices.Concat(former, listed))
		if former = names; !slices.Equal(names, listed) {
			err = errors.Join(err, os.WriteFile(path, []byte(strings.Join(names, "\n")), 0o600))
		}
		if err != nil {
			g.log.Warn("cannot claim the systemd units", "error", err)
		}
	}
}
