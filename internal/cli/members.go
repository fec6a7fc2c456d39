package cli

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"smd/internal/api"
)

func (a *app) membersCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "members", Short: "List the nodes with their role, vote, version and lag",
		Long: `List the nodes. LAG counts the entries of the store that a node lacks, CONFIG is
the version of the config that it runs, and CERTIFICATE is when its own expires.
Members follow the config: add and remove them with 'smd config apply'.`,
	}
	return a.reads(cmd, func(ctx context.Context, _ []string) error {
		list, err := a.client().Members(ctx)
		if err != nil {
			return err
		}
		if !list.Quorum {
			a.warnWithoutQuorum(ctx)
		}
		return a.show(list, func(p *printer) {
			var rows [][]cell
			for _, m := range list.Members {
				rows = append(rows, memberRow(m))
			}
			p.table("NODE\tROLE\tVOTE\tLAG\tVERSION\tCONFIG\tCERTIFICATE\tADDRESS", rows)
		})
	})
}

func memberRow(m api.Member) []cell {
	role := normal.of(m.Role)
	lag := ""
	config := ""
	expiry := ""
	if !m.Online {
		role = red.of("offline")
	}
	if m.Reachable || m.Lag > 0 {
		lag = fmt.Sprint(m.Lag)
	}
	if m.Config != 0 {
		config = fmt.Sprint(m.Config)
	}
	if !m.CertificateExpiry.IsZero() {
		expiry = m.CertificateExpiry.Format(time.DateOnly)
	}
	row := []cell{normal.of(m.Name), role}
	for _, text := range []string{m.Vote, lag, m.Version, config, expiry, m.Address} {
		row = append(row, normal.of(cmp.Or(text, "-")))
	}
	return row
}
