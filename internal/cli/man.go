package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"smd/internal/version"
)

const manEnd = `.SH SM'S TOOLS
Through a link named sm\-dump, sm\-query, sm\-restart, sm\-restart\-safe, sm\-manage,
sm\-unmanage, sm\-provision, sm\-deprovision, sm\-configure or sm\-notify, smd is that tool of StarlingX's SM.
.SH ENVIRONMENT
.TP
.B SMD_SOCKET
The daemon's socket.
.SH FILES
.TP
.I /etc/smd/smd.yaml
The config. There is an example in /usr/share/smd/example.yaml.
.TP
.I /etc/smd/tls
This node's certificates.
.TP
.I /var/lib/smd
The store, and the services' output.
.SH SEE ALSO
The manual, in /usr/share/doc/smd/docs.
`

// manCommand writes the man page from the help, so that the two cannot differ.
func (a *app) manCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "man",
		Short:  "Print the man page",
		Hidden: true,
		RunE: func(cmd *cobra.Command, _ []string) error {
			root := cmd.Root()
			a.out.write(fmt.Sprintf(".TH SMD 1 \"\" \"smd %s\"\n.SH NAME\nsmd \\- %s\n.SH SYNOPSIS\n.B smd\n.I COMMAND\n[flags]\n.SH DESCRIPTION\n%s.SH OPTIONS\n%s.SH COMMANDS\n%s%s",
				version.Version, root.Short, roffText(root.Long), roffFlags(root.PersistentFlags()), roffCommands(root), manEnd))
			return nil
		},
	}
}

func roffCommands(parent *cobra.Command) string {
	var page string
	for _, cmd := range parent.Commands() {
		if !cmd.IsAvailableCommand() {
			continue
		}
		page += ".SS " + roff(strings.TrimSuffix(cmd.UseLine(), " [flags]")) + "\n"
		if cmd.Long == "" {
			page += roffText(cmd.Short + ".")
		}
		page += roffText(cmd.Long) + roffFlags(cmd.LocalFlags()) + roffText(cmd.Example) + roffCommands(cmd)
	}
	return page
}

func roffFlags(flags *pflag.FlagSet) string {
	var page string
	flags.VisitAll(func(f *pflag.Flag) {
		if f.Hidden {
			return
		}
		value, usage := pflag.UnquoteUsage(f)
		name := strings.TrimSpace("--" + f.Name + " " + value)
		if f.Shorthand != "" {
			name = "-" + f.Shorthand + ", " + name
		}
		if d := f.DefValue; d != "" && d != "false" && d != "0" && d != "0s" && d != "[]" {
			usage += " (default " + d + ")"
		}
		page += ".TP\n.B " + roff(name) + "\n" + roff(usage) + "\n"
	})
	return page
}

// roffText fills paragraphs, and keeps the lines of one that has an indented line.
func roffText(text string) string {
	var page string
	for paragraph := range strings.SplitSeq(text, "\n\n") {
		paragraph = strings.Trim(paragraph, "\n")
		switch {
		case paragraph == "":
		case strings.Contains("\n"+paragraph, "\n ") || strings.Contains(paragraph, "\t"):
			page += ".PP\n.nf\n" + roff(paragraph) + "\n.fi\n"
		default:
			page += ".PP\n" + roff(paragraph) + "\n"
		}
	}
	return page
}

var roffEscapes = strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, `"`, `\(dq`, "\n.", "\n\\&.")

func roff(text string) string { return `\&` + roffEscapes.Replace(text) }
