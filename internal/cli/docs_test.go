package cli

import (
	"flag"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"smd/internal/testenv"
)

var update = flag.Bool("update", false, "rewrite docs/reference/cli.md and the files in testdata")

const referenceHead = `# Command reference

This page is the help text. To change it, change the help and run ` + "`go test ./internal/cli -update`" + `.

| Topic | Rule |
|---|---|
| Finding the daemon | ` + "`--socket`, then `SMD_SOCKET`, then `/run/smd/smd.sock`" + `. Any node takes any command. |
| Output | Data goes to standard output; progress, prompts and errors go to standard error. ` + "`-o json`" + ` is for scripts. |
| Without quorum | Reads answer from what the node last knew, and say how old that is. Changes are refused. |
| Waiting | Commands wait and show progress. ` + "`--no-wait` and `--timeout`" + ` change that. |
| Prompts | Only on a terminal. ` + "`--yes`" + ` skips the question, and overrides nothing else. |
| Colour | Only on a terminal, and not with ` + "`NO_COLOR`" + ` set. |
| Exit codes | 0 done, 1 failed or refused, 2 usage, 3 outcome unknown: look before you repeat the command. |
| Completion | ` + "`source <(smd completion bash)`, or `zsh` or `fish`" + `. It completes the names of services and nodes too. |
`

func TestTheReferenceIsTheHelpText(t *testing.T) {
	root := (&app{out: &printer{w: io.Discard}, err: &printer{w: io.Discard}}).rootCommand()
	var index, pages strings.Builder
	for _, group := range root.Groups() {
		fmt.Fprintf(&index, "\n| %s | |\n|---|---|\n", strings.TrimSuffix(group.Title, ":"))
		for _, cmd := range root.Commands() {
			if cmd.GroupID == group.ID && cmd.IsAvailableCommand() && cmd.Name() != "completion" {
				fmt.Fprintf(&index, "| [`%s`](#smd-%[1]s) | %s |\n", cmd.Name(), cmd.Short)
				describe(&pages, cmd, "##")
			}
		}
	}
	testenv.Golden(t, "../../docs/reference/cli.md", referenceHead+index.String()+pages.String(), *update)
}

func TestTheRunbookNamesOnlyCommandsThatExist(t *testing.T) {
	root := (&app{out: &printer{w: io.Discard}, err: &printer{w: io.Discard}}).rootCommand()
	for _, page := range []string{"runbook.md", "explanation/monitoring.md"} {
		text, err := os.ReadFile("../../docs/" + page)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range regexp.MustCompile("`smd ([^`]+)`").FindAllStringSubmatch(string(text), -1) {
			cmd, args, err := root.Find(strings.Fields(strings.TrimSuffix(match[1], " --help")))
			if err != nil || cmd.HasSubCommands() || cmd.ParseFlags(args) != nil {
				t.Errorf("%s names %s", page, match[0])
			}
		}
	}
}

func describe(w io.Writer, cmd *cobra.Command, level string) {
	fmt.Fprintf(w, "\n%s %s\n", level, cmd.CommandPath())
	if !cmd.HasSubCommands() || cmd.Long != "" {
		parts := []string{cmd.UseLine(), cmd.Long, strings.TrimRight(cmd.NonInheritedFlags().FlagUsages(), "\n")}
		if cmd.Long == "" {
			parts[1] = cmd.Short + "."
		}
		if cmd.Example != "" {
			parts = append(parts, "Examples:\n"+cmd.Example)
		}
		fmt.Fprintf(w, "\n```text\n%s\n```\n", strings.TrimSpace(strings.Join(parts, "\n\n")))
	}
	for _, sub := range cmd.Commands() {
		if sub.IsAvailableCommand() {
			describe(w, sub, level+"#")
		}
	}
}
