package guard

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"smd/internal/driver/systemd"
	"smd/internal/guard/wire"
	"smd/internal/text/textfile"
)

// applySettings takes the node's settings. The lock is held.
func (g *guard) applySettings(s wire.Settings) {
	g.unitsToClaim = s.Units
	systemd.Declare(s.Units)
	g.setEnvironment(s.Node, cmp.Or(s.Socket, g.opts.Socket))
	g.journal.rewrite() // for the stop order and the node's name
	g.reconfigured.Raise()
	g.watchdog.wake.Raise()
}

func (g *guard) setEnvironment(node, socket string) {
	g.node = node
	g.env = slices.Concat(ownEnvironment(), []string{"SMD_NODE=" + node, "SMD_SOCKET=" + socket})
}

// claimUnits keeps systemd's drop-ins in step with the settings. It lists the
// claimed units in the data directory, since their drop-ins outlast a boot.
func (g *guard) claimUnits() {
	path := filepath.Join(g.opts.DataDir, "claimed-units")
	var former []string
	for range g.reconfigured {
		g.mu.Lock()
		services := g.unitsToClaim
		g.mu.Unlock()
		var names []string
		for _, s := range services {
			names = append(names, s.Systemd.Unit)
		}
		list, _ := textfile.Read(path, maxMessage)
		listed := strings.Fields(list)
		err := systemd.Configure(services, slices.Concat(former, listed))
		former = names
		if !slices.Equal(names, listed) {
			err = errors.Join(err, os.WriteFile(path, []byte(strings.Join(names, "\n")), 0o600))
		}
		if err != nil {
			g.log.Warn("cannot claim the systemd units", "error", err)
		}
	}
}
