// Command smd is a high-availability service manager.
package main

import (
	"os"
	"path/filepath"
	"slices"

	"smd/internal/cli"
	"smd/internal/smtools"
)

func main() {
	if name := filepath.Base(os.Args[0]); slices.Contains(smtools.Names(), name) {
		os.Exit(smtools.Main(name, os.Args[1:]))
	}
	os.Exit(cli.Main(os.Args[1:]))
}
