package cli

import (
	"context"

	"github.com/spf13/cobra"

	"smd/internal/api"
	"smd/internal/starlingx/smtools"
)

// A dump is the answer of smd dump.
type dump struct {
	Node       string        `json:"node"`
	Quorum     bool          `json:"quorum"`
	AgeSeconds float64       `json:"age_seconds"`
	Groups     []api.Group   `json:"groups"`
	Services   []api.Service `json:"services"`
}

func (a *app) dumpCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "dump",
		Short: "Show this node's groups and services in sm-dump's layout",
		Long: `Show this node's groups and services in the layout of StarlingX's sm-dump: name,
desired state, state and status. Unlike sm-dump, it fails when the daemon is down.`,
		Example: "  smd dump --verbose --impact --pid",
	}
	var c smtools.Columns
	flags := cmd.Flags()
	flags.BoolVar(&c.Verbose, "verbose", false, "add each condition")
	flags.BoolVar(&c.Impact, "impact", false, "add the impact of each service's failure")
	flags.BoolVar(&c.PID, "pid", false, "add each process ID")
	flags.BoolVar(&c.ProcessName, "pn", false, "add each process name")
	flags.BoolVar(&c.PIDFile, "pid_file", false, "add each pid file")
	return a.reads(cmd, func(ctx context.Context, _ []string) error {
		s, err := a.client().Status(ctx, api.StatusQuery{Local: true})
		if err != nil {
			return err
		}
		a.warnIfStale(s)
		return a.show(dump{s.Node, s.Quorum, s.AgeSeconds, s.Groups, s.Services}, func(p *printer) { p.write(smtools.Dump(s, c)) })
	})
}
