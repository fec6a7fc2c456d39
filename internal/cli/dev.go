package cli

import (
	"bufio"
	"context"
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"
	"unicode"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"smd/internal/api"
	"smd/internal/config"
	"smd/internal/dev"
	"smd/internal/sys/clock"
)

const devHelp = `Type here:
  kill NODE     cut a node's power
  stop NODE     shut it down in order
  start NODE    start it again
  status, swact, why SERVICE, or any other command of smd
  quit          or Ctrl-C: stop everything and remove all files`

func (a *app) devCommand() *cobra.Command {
	var file string
	cmd := &cobra.Command{
		Use:   "dev",
		Short: "Try a whole cluster on this machine, without root",
		Long: `Run every node of a config as real processes on this machine, without root, and
print the cluster's events. Without --config it runs a small sample.

Nodes move to free ports on loopback where they must, and get temporary certificates.
What would reach the real site is left out, with a note: every service but exec,
fence agents, watchdogs, hooks, etcd, Kubernetes, StarlingX, readiness files, and
checks of other hosts.
The commands of exec services run as they are written.

` + devHelp,
		Example: `  smd dev
  smd dev --config configs/starlingx.yaml`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
			defer stop()
			return a.dev(ctx, file)
		},
	}
	cmd.Flags().StringVar(&file, "config", "", "the config `FILE` to run (default: a built-in sample)")
	return cmd
}

func (a *app) dev(ctx context.Context, file string) (err error) {
	var o dev.Options
	if file == "" {
		o.Config, err = dev.Sample()
	} else {
		o.Config, err = config.Load(file)
	}
	if err != nil {
		return err
	}
	o.Binary, err = os.Executable()
	if err != nil {
		return err
	}
	cluster, err := dev.Start(o)
	if err != nil {
		return err
	}
	defer func() {
		a.err.printf("stopping every node\n")
		err = errors.Join(err, cluster.Close())
	}()
	for _, note := range cluster.Notes {
		a.err.paragraph("", yellow.of("note: "+note))
	}
	if _, err := cluster.Await(ctx, func(api.Status) bool { return true }); err != nil {
		return endOfFollow(ctx, err)
	}
	a.printDevWelcome(cluster, o.Config.Cluster, typedAs(o.Binary), file == "")
	a.devConsole(ctx, cluster, o.Binary)
	return nil
}

// typedAs is what runs this program in another terminal. In a fresh clone it is not on PATH.
func typedAs(binary string) string {
	if found, err := exec.LookPath("smd"); err == nil {
		if found, err := filepath.EvalSymlinks(found); err == nil && found == binary {
			return "smd"
		}
	}
	return binary
}

func (a *app) printDevWelcome(c *dev.Cluster, name, smd string, sample bool) {
	a.out.printf("Cluster %s runs in %s.\n\n", bold.of(name), c.Dir)
	var rows [][]cell
	for _, n := range c.Nodes {
		rows = append(rows, []cell{normal.of(n.Name), normal.of("http://" + n.HTTP + "/"), normal.of(n.LogFile())})
	}
	a.out.table("NODE\tSTATUS PAGE\tLOG", rows)
	a.out.printf("\nIn another terminal:\n  export SMD_SOCKET=%s\n  %s status\n", c.Any().Socket, smd)
	if sample {
		a.out.printf("  touch %s   # api crashes until the file is gone\n", filepath.Join(c.Dir, "crash"))
	}
	a.out.write("\n" + devHelp + "\n\n")
}

// devConsole prints events and obeys typed lines, one at a time so that they do not mix.
func (a *app) devConsole(ctx context.Context, c *dev.Cluster, binary string) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	lines := make(chan string)
	events := make(chan api.Event)
	go a.readLines(ctx, lines)
	go followDevEvents(ctx, c, events)
	var nodes api.Status
	for _, n := range c.Nodes {
		nodes.Nodes = append(nodes.Nodes, api.Node{Name: n.Name})
	}
	printEvent := a.eventPrinter(nodes, false)
	for {
		select {
		case <-ctx.Done():
			return
		case event := <-events:
			printEvent(event)
		case line := <-lines:
			words, err := splitWords(strings.TrimPrefix(strings.TrimSpace(line), "smd "))
			if len(words) == 1 && (words[0] == "quit" || words[0] == "exit") {
				return
			}
			if err == nil {
				err = a.obey(ctx, c, binary, words)
			}
			if err != nil {
				a.err.printf("%s\n", red.of(err.Error()))
			}
		}
	}
}

// splitWords splits a typed line at the spaces that are not in quotes.
func splitWords(line string) (words []string, err error) {
	var quote rune
	inWord := false
	for _, r := range line {
		if quote == 0 && unicode.IsSpace(r) {
			inWord = false
			continue
		}
		if !inWord {
			words = append(words, "")
			inWord = true
		}
		switch {
		case quote != 0 && r == quote:
			quote = 0
		case quote == 0 && (r == '"' || r == '\''):
			quote = r
		default:
			words[len(words)-1] += string(r)
		}
	}
	if quote != 0 {
		return nil, errors.New("a closing " + string(quote) + " is missing")
	}
	return words, nil
}

// readLines returns at the end of the input. The cluster keeps running then.
func (a *app) readLines(ctx context.Context, lines chan<- string) {
	// In the background, reading the terminal would stop this process.
	for f, ok := a.in.(*os.File); ok && ctx.Err() == nil; clock.Sleep(ctx, time.Second) {
		if group, err := unix.IoctlGetInt(int(f.Fd()), unix.TIOCGPGRP); err != nil || group == unix.Getpgrp() {
			break
		}
	}
	for input := bufio.NewScanner(a.in); input.Scan(); {
		select {
		case lines <- input.Text():
		case <-ctx.Done():
			return
		}
	}
}

// followDevEvents follows the history through any node, and turns to another when that one is killed.
func followDevEvents(ctx context.Context, c *dev.Cluster, events chan<- api.Event) {
	for after := int64(0); ctx.Err() == nil; clock.Sleep(ctx, 50*time.Millisecond) {
		round, cancel := context.WithTimeout(ctx, 2*time.Second)
		for event, err := range c.Any().API.FollowEvents(round, api.EventQuery{After: after}) {
			if err == nil {
				select {
				case events <- event:
					after = event.Revision
				case <-ctx.Done():
				}
			}
		}
		cancel()
	}
}

func (a *app) obey(ctx context.Context, c *dev.Cluster, binary string, words []string) error {
	if len(words) == 0 {
		return nil
	}
	switch words[0] {
	case "kill", "stop", "start":
		return a.power(c, words[0], strings.Join(words[1:], " "))
	case "help":
		a.out.write(devHelp + "\n")
		return nil
	case "dev", "run", "guard":
		return errors.New("smd " + words[0] + " cannot run in here; type 'help'")
	}
	cmd := exec.CommandContext(ctx, binary, words...)
	cmd.Env = append(os.Environ(), "SMD_SOCKET="+c.Any().Socket)
	cmd.Stdout = a.out.w
	cmd.Stderr = a.err.w
	if err := cmd.Run(); cmd.ProcessState == nil { // a command that ran has printed its own error
		return err
	}
	return nil
}

func (a *app) power(c *dev.Cluster, verb, name string) error {
	node, err := c.Node(name)
	switch {
	case err != nil:
		return err
	case verb == "start":
		return node.Start()
	case verb == "stop":
		node.Stop()
	default:
		node.Kill()
	}
	a.out.printf("%s is down; 'start %[1]s' brings it back\n", name)
	return nil
}
