// Package starlingx lets smd take the place of SM on a StarlingX controller.
//
// Two small processes stand where SM's two daemons stood, sm and sm-api. They hold no state of the cluster,
// and reach smd only through its API. So pmon may kill either at any time, and no service notices.
package starlingx

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"

	sd "github.com/coreos/go-systemd/v22/daemon"

	"smd/internal/api"
	"smd/internal/config"
	"smd/internal/starlingx/hostlock"
	"smd/internal/starlingx/keystone"
	"smd/internal/starlingx/smapi"
	"smd/internal/sys/durable"
)

// Controller is the one that a process runs on.
type Controller struct {
	Name       string
	ConfigFile string
	// Settings has this node's values filled in.
	Settings *config.StarlingX
	Daemon   *api.Client
	Logger   *slog.Logger
}

// RunAPI serves SM's REST API until ctx ends. It starts without smd too: sysinv skips a check that finds nobody listening.
func (c Controller) RunAPI(ctx context.Context) error {
	settings, err := smapi.ReadSettings(c.Settings.Path(smapi.SettingsFile), c.Name)
	if err != nil {
		return err
	}
	ln, err := net.Listen("tcp", settings.Address)
	if err != nil {
		return fmt.Errorf("cannot serve sm-api; is SM's own still running? %w", err)
	}
	defer ln.Close()
	withdraw, err := c.announce("sm-api")
	if err != nil {
		return err
	}
	defer withdraw()
	c.Logger.Info("serving sm-api", "address", ln.Addr().String(), "keystone", settings.AuthURL)
	server := &smapi.Server{
		Daemon: c.Daemon, Tokens: keystone.NewChecker(settings.AuthURL, c.Settings.TokenCache),
		Region: settings.Region, Locks: hostlock.Of(c.Settings), Logger: c.Logger,
	}
	return server.Serve(ctx, ln)
}

// announce tells pmon and systemd that a process is up.
func (c Controller) announce(process string) (withdraw func(), err error) {
	path := c.Settings.Path("/var/run/" + process + ".pid")
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, err
	}
	if err := durable.WriteFile(path, fmt.Appendf(nil, "%d\n", os.Getpid()), 0o644); err != nil {
		return nil, fmt.Errorf("cannot write the pid file for pmon: %w", err)
	}
	if _, err := sd.SdNotify(false, sd.SdNotifyReady); err != nil {
		c.Logger.Warn("cannot notify systemd", "error", err)
	}
	return func() { _ = os.Remove(path) }, nil
}
