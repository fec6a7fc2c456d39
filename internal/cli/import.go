package cli

import (
	"context"

	"github.com/spf13/cobra"

	"smd/internal/starlingx/smdb"
)

func (a *app) importCommand() *cobra.Command {
	smDB := &cobra.Command{
		Use:   "sm-db FILE",
		Short: "Print a config made from the database of StarlingX's SM",
		Long: `Print a config made from the SQLite database of StarlingX's SM: groups, agents,
parameters, timeouts, impact, promotion, and start and stop order. Standard error
lists what you must fill in, and what could not be carried over.

It needs no daemon, and never writes to the database.`,
		Example: "  smd import sm-db /var/run/sm/sm.db > smd.yaml",
		Args:    takes("FILE"),
	}
	var o smdb.Options
	smDB.Flags().BoolVar(&o.All, "all", false, "provision every group and service, also those that SM has not")
	cmd := &cobra.Command{Use: "import", Short: "Make a config from another manager's"}
	cmd.AddCommand(a.reads(smDB, func(ctx context.Context, args []string) error {
		result, err := smdb.Import(ctx, args[0], o)
		if err != nil {
			return err
		}
		return a.show(result, func(p *printer) {
			p.write(result.Config)
			a.printRemarks("Fill in or check:", result.FillIn)
			a.printRemarks("Not carried over:", result.NotCarried)
		})
	}))
	return cmd
}

func (a *app) printRemarks(title string, remarks []string) {
	if len(remarks) > 0 {
		a.err.printf("%s\n", bold.of(title))
	}
	for _, remark := range remarks {
		a.err.printf("  - %s\n", remark)
	}
}
