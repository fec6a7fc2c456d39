package cli

import (
	"cmp"
	"path/filepath"

	"github.com/spf13/cobra"

	"smd/internal/config"
	"smd/internal/ha/pki"
)

func (a *app) certsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "certs", Short: "Make the certificates by which nodes know each other"}
	cmd.AddCommand(a.certsInitCommand(), a.certsRenewCommand(), a.certsRotateCommand())
	return cmd
}

func (a *app) certsInitCommand() *cobra.Command {
	var file, out string
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Make a CA, and a certificate for each node",
		Long: `Make a CA in DIR, and DIR/NODE/ for each node of the config. Copy each node's
directory to that node, as its --tls-dir. It overwrites nothing.`,
		Example: "  smd certs init --config smd.yaml --out tls",
		RunE: func(*cobra.Command, []string) error {
			cfg, err := config.Load(cmp.Or(file, defaultPlaces().config))
			if err != nil {
				return err
			}
			nodes := cfg.NodeNames()
			if err := pki.Init(cfg.Cluster, nodes, out); err != nil {
				return err
			}
			a.out.printf("Made a CA for cluster %s. Keep %s safe, and off the nodes.\n", cfg.Cluster, filepath.Join(out, pki.CAKey))
			for _, node := range nodes {
				a.out.printf("Copy the files in %s to %s on %s.\n", filepath.Join(out, node), systemPlaces.tls, node)
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&file, "config", "", "the cluster's config `FILE` (default "+systemPlaces.config+")")
	cmd.Flags().StringVar(&out, "out", "tls", "the `DIR` to write to")
	return cmd
}
