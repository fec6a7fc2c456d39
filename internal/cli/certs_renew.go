package cli

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"smd/internal/config"
	"smd/internal/ha/pki"
)

// caFlags adds --config and --out, and returns what reads the cluster's name and nodes.
func caFlags(cmd *cobra.Command, dir *string) func() (cluster string, nodes []string, err error) {
	file := cmd.Flags().String("config", "", "the cluster's config `FILE` (default "+systemPlaces.config+")")
	cmd.Flags().StringVar(dir, "out", "tls", "the `DIR` that holds the CA")
	return func() (cluster string, nodes []string, err error) {
		cfg, err := config.Load(cmp.Or(*file, defaultPlaces().config))
		if err != nil {
			return "", nil, err
		}
		return cfg.Cluster, cfg.NodeNames(), nil
	}
}

func (a *app) certsRenewCommand() *cobra.Command {
	var dir string
	cmd := &cobra.Command{
		Use: "renew", Short: "Give nodes new certificates of the same CA",
		Long: `Write a new key and certificate to DIR/NODE/ for each node of the config, a new one
included. DIR holds ca.crt and ca.key, from 'smd certs init' or of your own CA.
It needs no daemon, so it also works after the certificates have expired.

Copy the files to each node's --tls-dir. Its daemon loads them within a second.`,
		Example: "  smd certs renew --config smd.yaml --out tls\n  smd certs renew --config smd.yaml --out tls --node controller-2",
	}
	load := caFlags(cmd, &dir)
	only := cmd.Flags().StringArray("node", nil, "renew only this `NODE`; can be repeated")
	validity := cmd.Flags().Duration("validity", pki.NodeValidity, "how long the certificates last")
	cmd.RunE = func(*cobra.Command, []string) error {
		if *validity <= 0 {
			return usagef("--validity is %s, but must be positive", *validity)
		}
		cluster, nodes, err := load()
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(*only, func(n string) bool { return !slices.Contains(nodes, n) }); i >= 0 {
			return fmt.Errorf("the config has no node %q; add it there first", (*only)[i])
		} else if len(*only) > 0 {
			nodes = *only
		}
		if err := pki.Renew(cluster, nodes, dir, *validity); err != nil {
			return err
		}
		return a.tellWhereCertsGo(cluster, nodes, dir)
	}
	return cmd
}

func (a *app) tellWhereCertsGo(cluster string, nodes []string, dir string) error {
	for _, node := range nodes {
		own := filepath.Join(dir, node)
		if _, err := os.Stat(filepath.Join(own, pki.CertFile)); err != nil {
			a.out.printf("%s has no certificate yet.\n", node)
			continue
		}
		id, err := pki.Load(own, cluster, node)
		if err != nil {
			return err
		}
		a.out.printf("Copy the files in %s to %s on %s. They last until %s.\n", own, systemPlaces.tls, node, id.Expiry().Format(time.DateOnly))
	}
	return nil
}

func (a *app) certsRotateCommand() *cobra.Command {
	var dir string
	cmd := &cobra.Command{
		Use: "rotate STEP", Short: "Replace the CA in three steps", Args: takes("STEP"),
		ValidArgs: []string{string(pki.Trust), string(pki.Issue), string(pki.Retire)},
		Long: `Replace the CA with no gap. After each step, copy every node's files to it before
you take the next. A step can be repeated.

  trust    make a new CA, trusted beside the old one
  issue    give each node a certificate of the new CA
  retire   stop trusting the old CA`,
		Example: "  smd certs rotate trust --config smd.yaml --out tls",
	}
	load := caFlags(cmd, &dir)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		step := slices.Index(cmd.ValidArgs, args[0])
		if step < 0 {
			return usagef("there is no step %q; the steps are trust, issue and retire", args[0])
		}
		cluster, nodes, err := load()
		if err == nil {
			err = pki.Rotate(cluster, nodes, dir, pki.Step(args[0]))
		}
		if err == nil {
			err = a.tellWhereCertsGo(cluster, nodes, dir)
		}
		if err == nil && step+1 < len(cmd.ValidArgs) {
			a.out.printf("Once every node has them, run 'smd certs rotate %s'.\n", cmd.ValidArgs[step+1])
		}
		return err
	}
	return cmd
}
