package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"
	"strings"

	"github.com/spf13/cobra"

	"smd/internal/config"
	"smd/internal/daemon"
	"smd/internal/rescue"
	"smd/internal/sys/durable"
	"smd/internal/text/say"
)

func (a *app) backupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "backup FILE", Short: "Save the cluster's state to a file", Args: takes("FILE"),
		Long: `Save the cluster's state at one instant: the config and its history, locks, jobs,
budgets, strategies and events. It holds no certificates, no secret files and none
of the services' data. FILE can be - for standard output.`,
		Example: "  smd backup /var/backups/smd.json",
	}
	return a.reads(cmd, func(ctx context.Context, args []string) error {
		if info, err := os.Stat(args[0]); err == nil && !info.Mode().IsRegular() && args[0] != "-" {
			return fmt.Errorf("%s is not a plain file; name one, or - for standard output", args[0])
		}
		backup, err := a.client().Backup(ctx)
		if err != nil {
			return err
		}
		if !backup.Quorum {
			a.err.printf("%s\n", yellow.of("no quorum: this is what "+backup.Node+" last knew"))
		}
		if args[0] == "-" {
			a.out.write(string(rescue.Encode(backup)))
			return nil
		}
		if err := durable.WriteFile(args[0], rescue.Encode(backup), 0o600); err != nil {
			return fmt.Errorf("cannot write the backup: %w", err)
		}
		records := say.Count(len(backup.Records), "record")
		backup.Records = nil
		return a.show(backup, func(p *printer) { p.printf("saved %s of cluster %s to %s\n", records, backup.Cluster, args[0]) })
	})
}

const rescueHelp = `
Locks, budgets and the config are kept, and running jobs become lost. A config file
that was edited, say with new addresses, becomes the next version. Every epoch jumps.
The old members are shut out; each can join again with an empty data directory.

An old controller may still run a domain, so the domain stays down until each is
fenced, or you run 'smd node confirm-down' for it. If they are all off already, add
--confirm-down. They must stay off until their data directories are moved away.`

func (a *app) recoverCommand() *cobra.Command {
	return a.rescues(&cobra.Command{
		Use: "recover", Short: "Carry on from one node after quorum is lost for good",
		Long: `Make this node the only voter of a new cluster, with the data that it has. Stop its
daemon first, and run this on one node alone.
` + rescueHelp,
		Example: "  smd recover --dry-run\n  smd recover\n  smd recover --confirm-down   # every other controller is off",
	}, func(ctx context.Context, site rescue.Site, _ []string) (*rescue.Plan, error) {
		return site.Recover(ctx)
	})
}

func (a *app) restoreCommand() *cobra.Command {
	return a.rescues(&cobra.Command{
		Use: "restore FILE", Short: "Make a new cluster from a backup", Args: takes("FILE"),
		Long: `Make this node the only voter of a new cluster, from a backup. Its data directory
must be empty. If the config names etcd, the backup goes under its unused prefix.
` + rescueHelp,
		Example: "  smd restore /var/backups/smd.json",
	}, func(ctx context.Context, site rescue.Site, args []string) (*rescue.Plan, error) {
		in := a.in
		if args[0] != "-" {
			file, err := os.Open(args[0])
			if err != nil {
				return nil, err
			}
			defer file.Close()
			in = file
		}
		backup, err := rescue.Decode(args[0], in)
		if err != nil {
			return nil, err
		}
		return site.Restore(ctx, backup)
	})
}

var errDryRun = errors.New("a dry run")

func (a *app) rescues(cmd *cobra.Command, run func(context.Context, rescue.Site, []string) (*rescue.Plan, error)) *cobra.Command {
	var site rescue.Site
	flags := cmd.Flags()
	file := flags.String("config", "", "the cluster's config `FILE` (default "+systemPlaces.config+")")
	flags.StringVar(&site.Node, "node", "", "which `NODE` this is (default: the only one, or the one named like this host)")
	flags.StringVar(&site.DataDir, "data-dir", "", "the daemon's data `DIR` (default "+systemPlaces.data+")")
	flags.StringVar(&site.TLSDir, "tls-dir", "", "`DIR` with this node's certificates (default "+systemPlaces.tls+")")
	flags.BoolVar(&site.KeepConfig, "keep-config", false, "keep the stored config, even if the file was edited")
	flags.BoolVar(&site.OthersDown, "confirm-down", false, "state that every old controller is off, so that no domain waits")
	dryRun := flags.Bool("dry-run", false, "say what would be done, and do nothing")
	yes := flags.BoolP("yes", "y", false, "do not ask first")
	a.formatFlag(cmd)
	site.Approve = func(plan *rescue.Plan) error {
		err := a.show(plan, func(p *printer) {
			for _, note := range plan.Notes {
				p.paragraph("", normal.of(note))
			}
		})
		switch {
		case err != nil:
			return err
		case *dryRun:
			return errDryRun
		case a.interactive && !*yes:
			return a.confirm("Make a new cluster on " + site.Node + ", and shut the other nodes out?")
		}
		return nil
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := a.completeSite(&site, *file); err != nil {
			return err
		}
		plan, err := run(cmd.Context(), site, args)
		if errors.Is(err, errDryRun) {
			return nil
		} else if err == nil {
			a.tellNextSteps(plan, site.Node)
		}
		return err
	}
	return cmd
}

func (a *app) completeSite(site *rescue.Site, file string) (err error) {
	p := defaultPlaces()
	if err := errors.Join(absolute(&file, p.config), absolute(&site.DataDir, p.data), absolute(&site.TLSDir, p.tls)); err != nil {
		return err
	}
	site.File, err = config.Load(file)
	if err != nil {
		return err
	}
	site.Node, err = daemon.PickNode(site.File, site.Node)
	if err != nil {
		return err
	}
	site.Now = a.now()
	site.By = fmt.Sprintf("uid-%d@%s", os.Getuid(), site.Node)
	if u, err := user.Current(); err == nil {
		site.By = u.Username + "@" + site.Node
	}
	return nil
}

func (a *app) tellNextSteps(plan *rescue.Plan, node string) {
	var others []string
	for _, n := range plan.Config.Nodes {
		if n.Name != node {
			others = append(others, n.Name)
		}
	}
	onEtcd := plan.Config.Etcd != nil
	if onEtcd {
		a.err.printf("Done. Start each daemon with an empty data directory.\n")
	} else {
		a.err.printf("Done. Start the daemon on %s:\n  systemctl start smd\n", node)
	}
	if len(plan.ConfirmDown) > 0 {
		a.err.printf("Then make sure that each old controller is off, and say so on %s:\n", node)
	}
	for _, old := range plan.ConfirmDown {
		var remark string
		if old == node {
			remark = "   # the machine that had this name; if that is this one, leave it on"
		}
		a.err.printf("  smd node confirm-down %s%s\n", old, remark)
	}
	if !onEtcd && len(others) > 0 {
		a.err.printf("Then start each other node with an empty data directory, or remove it with 'smd config apply': %s.\n", strings.Join(others, ", "))
	}
}
