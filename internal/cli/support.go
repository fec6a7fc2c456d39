package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"smd/internal/api"
	"smd/internal/support"
)

func (a *app) supportBundleCommand() *cobra.Command {
	var o support.Options
	var file string
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "support-bundle",
		Short: "Pack state, events and logs into one file, with secrets masked",
		Long: `Pack the status, the events, the config, each service's output from every
controller and this node's journal into one .tar.gz. It takes what it can get,
even without a daemon, and lists what is missing.

Every environment value and agent parameter is masked in the config, and so is
every argument of a command that is not known to be harmless. Elsewhere it masks
the same values, and what looks like a password, a token or a key. It cannot know
every secret that a service prints: read the bundle before you send it, or leave
the logs out with --lines 0.`,
		Example: "  smd support-bundle --out /tmp/edge.tar.gz",
	}
	cmd.Flags().StringVar(&file, "out", "", "the `FILE` to write, or - for standard output (default smd-support-TIME.tar.gz)")
	cmd.Flags().StringVar(&o.ConfigFile, "config", "", "this node's config `FILE` (default: the daemon's)")
	cmd.Flags().IntVar(&o.Lines, "lines", 1000, "take the last `N` lines of each service's output")
	cmd.Flags().DurationVar(&timeout, "timeout", 5*time.Minute, "pack what there is after this long; 0 is never")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if o.Lines < 0 || o.Lines > api.MaxLogLines {
			return usagef("--lines is %d, but must be from 0 to %d", o.Lines, api.MaxLogLines)
		}
		o.Client = a.client()
		o.DefaultConfigFile = defaultPlaces().config
		o.Journal = o.Lines > 0 && exists("/run/systemd/system")
		return runWithin(cmd.Context(), timeout, args, func(ctx context.Context, _ []string) error {
			return a.writeBundle(ctx, o, cmp.Or(file, a.now().UTC().Format("smd-support-20060102-150405.tar.gz")))
		})
	}
	return cmd
}

func (a *app) writeBundle(ctx context.Context, o support.Options, file string) error {
	var missing []string
	var err error
	if file == "-" {
		if a.out.width > 0 {
			return usagef("standard output is a terminal; redirect it, or name a file with --out")
		}
		missing, err = support.Write(ctx, a.out.w, o)
	} else {
		missing, err = writeBundleFile(ctx, o, file)
		if err == nil {
			a.out.printf("%s\n", file)
		}
	}
	if ctx.Err() != nil {
		missing = append(missing, "whatever had not been fetched by the timeout or the interrupt")
	}
	for _, what := range missing {
		a.err.paragraph("", yellow.of("missing: "+what))
	}
	return err
}

func writeBundleFile(ctx context.Context, o support.Options, file string) ([]string, error) {
	f, err := os.OpenFile(file, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another file with --out", err)
	}
	missing, err := support.Write(ctx, f, o)
	if err := errors.Join(err, f.Close()); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot write the bundle: %w", err), os.Remove(file))
	}
	return missing, nil
}
