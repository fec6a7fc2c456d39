package cli

import (
	"runtime"

	"github.com/spf13/cobra"

	"smd/internal/version"
)

func (a *app) versionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "version",
		Short: "Show the version of this binary",
		Long:  "Show the version of this binary. 'smd status -o json' has that of each daemon.",
		RunE: func(*cobra.Command, []string) error {
			platform := runtime.GOOS + "/" + runtime.GOARCH
			return a.show(map[string]string{"version": version.Version, "go": runtime.Version(), "platform": platform}, func(p *printer) {
				p.printf("smd %s (%s, %s)\n", version.Version, runtime.Version(), platform)
			})
		},
	}
	a.formatFlag(cmd)
	return cmd
}
