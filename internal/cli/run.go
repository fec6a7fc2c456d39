package cli

import (
	"cmp"
	"errors"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"smd/internal/api"
	"smd/internal/daemon"
	"smd/internal/sys/logging"
)

// places are the default paths of a daemon.
type places struct{ config, data, tls, socket string }

var systemPlaces = places{"/etc/smd/smd.yaml", "/var/lib/smd", "/etc/smd/tls", api.SystemSocket}

// defaultPlaces follows XDG for a user other than root, who still gets the system's config if they have none.
func defaultPlaces() places {
	p := systemPlaces
	p.socket = cmp.Or(os.Getenv("SMD_SOCKET"), p.socket)
	if os.Geteuid() == 0 {
		return p
	}
	home, _ := os.UserHomeDir()
	own := filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config")), "smd")
	if exists(filepath.Join(own, "smd.yaml")) || !exists(p.config) {
		p.config = filepath.Join(own, "smd.yaml")
		p.tls = filepath.Join(own, "tls")
	}
	p.data = filepath.Join(cmp.Or(os.Getenv("XDG_STATE_HOME"), filepath.Join(home, ".local", "state")), "smd", "data")
	p.socket = cmp.Or(os.Getenv("SMD_SOCKET"), api.UserSocket())
	return p
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// absolute fills in a path's default. The guard and the services have other working directories.
func absolute(path *string, fallback string) (err error) {
	*path, err = filepath.Abs(cmp.Or(*path, fallback))
	return err
}

// logFlags adds --log-format and --log-level, and returns what runs a process with that log.
func (a *app) logFlags(cmd *cobra.Command) func(run func(*slog.Logger) error) error {
	format := cmd.Flags().String("log-format", "text", "`FORMAT` of the log on standard error: text or json")
	levelName := cmd.Flags().String("log-level", "info", "least `LEVEL` to log: debug, info, warn or error")
	return func(run func(*slog.Logger) error) error {
		var level slog.Level
		if level.UnmarshalText([]byte(*levelName)) != nil {
			return usagef("there is no log level %q; use debug, info, warn or error", *levelName)
		}
		logger, flush, err := logging.New(a.err.w, *format, level)
		if err != nil {
			return usageError{err}
		}
		defer flush()
		return run(logger)
	}
}

func (a *app) runCommand() *cobra.Command {
	var o daemon.Options
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Run this node's daemon in the foreground",
		Long: `Run this node's daemon in the foreground. It starts a guard unless one is running.
One node alone needs no certificates.

SIGTERM ends the daemon alone, for a restart: the services stay for up to 30 s.
SIGINT hands over to the standby and stops everything, except during 'smd pause'.
SIGHUP applies the config file to the cluster.

The defaults are root's. For another user they are ~/.config/smd/smd.yaml,
~/.config/smd/tls, ~/.local/state/smd/data and $XDG_RUNTIME_DIR/smd/smd.sock.`,
		Example: `  smd run
  smd run --config smd.yaml --node controller-0 --tls-dir tls/controller-0 --http 7480`,
	}
	flags := cmd.Flags()
	flags.StringVar(&o.ConfigFile, "config", "", "the cluster's config `FILE` (default "+systemPlaces.config+")")
	flags.StringVar(&o.Node, "node", "", "which `NODE` this is (default: the only one, or the one named like this host)")
	flags.StringVar(&o.DataDir, "data-dir", "", "`DIR` for the store and the services' output (default "+systemPlaces.data+")")
	flags.StringVar(&o.TLSDir, "tls-dir", "", "`DIR` with this node's certificates (default "+systemPlaces.tls+")")
	flags.StringVar(&o.SocketGroup, "socket-group", "", "let members of this `GROUP` read through the socket")
	flags.StringVar(&o.HTTP.Address, "http", "", "serve /metrics, /active, /standby and the status page on `ADDR`: a port on loopback, or HOST:PORT")
	flags.StringVar(&o.HTTP.CertFile, "http-cert", "", "serve --http over TLS with the certificate in `FILE`")
	flags.StringVar(&o.HTTP.KeyFile, "http-key", "", "the `FILE` with that certificate's key")
	flags.StringVar(&o.HTTP.ClientCAFile, "http-client-ca", "", "admit to --http only clients with a certificate from the CA in `FILE`")
	logged := a.logFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		p := defaultPlaces()
		o.Socket = a.socket
		if err := errors.Join(absolute(&o.ConfigFile, p.config), absolute(&o.DataDir, p.data), absolute(&o.TLSDir, p.tls), absolute(&o.Socket, p.socket)); err != nil {
			return err
		}
		return logged(func(logger *slog.Logger) error {
			o.Logger = logger
			return daemon.Run(cmd.Context(), o)
		})
	}
	return cmd
}
