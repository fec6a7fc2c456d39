package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"smd/internal/config"
	"smd/internal/text/say"
)

// A verdict is the answer of smd validate.
type verdict struct {
	Valid    bool            `json:"valid"`
	Problems config.Problems `json:"problems"`
	Warnings []string        `json:"warnings"`
	Summary  []string        `json:"summary"`
}

func (a *app) validateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "validate FILE",
		Short: "Check a config file",
		Long: `Check a config file, and list every problem with its line. For a good one, say how
many failures it tolerates and how long a failover takes. It needs no daemon.
A FILE of - is the standard input.`,
		Example: "  smd validate /etc/smd/smd.yaml",
		Args:    takes("FILE"),
		RunE:    func(_ *cobra.Command, args []string) error { return a.validate(args[0]) },
	}
	a.formatFlag(cmd)
	return cmd
}

func (a *app) validate(file string) error {
	v := verdict{Problems: config.Problems{}, Warnings: []string{}, Summary: []string{}}
	cfg, loadErr := a.loadConfig(file)
	if file == "-" {
		file = "standard input"
	}
	if loadErr == nil && len(cfg.Unworkable()) > 0 {
		loadErr = cfg.Unworkable()
	}
	v.Valid = loadErr == nil
	if v.Valid {
		v.Warnings = append(v.Warnings, cfg.Warnings()...)
		v.Summary = cfg.Summary()
	} else if !errors.As(loadErr, &v.Problems) {
		return loadErr
	}
	err := a.show(v, func(p *printer) {
		if !v.Valid {
			for i := range v.Problems {
				p.printf("%s\n", v.Problems[i:i+1])
			}
			a.err.printf("%s\n", red.of(file+" has "+say.Count(len(v.Problems), "problem")))
			return
		}
		p.printf("%s\n", green.of(file+" is valid."))
		for _, line := range v.Summary {
			p.paragraph("", normal.of(line))
		}
		for _, warning := range v.Warnings {
			p.paragraph("", yellow.of("warning: "+warning))
		}
	})
	if err == nil && !v.Valid {
		return exitStatus(exitFailed)
	}
	return err
}
