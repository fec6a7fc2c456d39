// Command smd is a high-availability service manager.
package main

import (
	"os"

	"smd/internal/cli"
)

func main() {
	os.Exit(cli.Main(os.Args[1:]))
}
