// Command smd is a high-availability service manager.
package main

import (
	"os"
	"path/filepath"
	"slices"

	"smd/internal/cli"
	"smd/internal/crmtools"
	"smd/internal/driver/agent/toolenv"
	"smd/internal/driver/systemd"
	"smd/internal/starlingx/smtools"
)

func main() {
	switch name := filepath.Base(os.Args[0]); {
	case slices.Contains(smtools.Names(), name):
		os.Exit(smtools.Main(name, os.Args[1:]))
	case slices.Contains(toolenv.Names, name):
		os.Exit(crmtools.Main(name, os.Args[1:]))
	case name == systemd.ReceiptProgram:
		os.Exit(systemd.ReceiptMain(os.Args[1:]))
	}
	os.Exit(cli.Main(os.Args[1:]))
}
