//go:build chaos

// Package strategy_test runs strategies on real daemons. The judge is a journal
// to which every command writes what it is and where it ran.
package strategy_test

import (
	"encoding/json"
	"strings"
	"testing"

	"smd/internal/api"
	"smd/test/rig"
)

// step notes its first argument in the journal, and then runs the second as a shell command.
const step = `#!/bin/sh
echo "$1 $SMD_STEP${SMD_ITEM:+ $SMD_ITEM} $SMD_NODE" >>$DIR/journal
cd $DIR && eval "$2"
`

var alone = []string{"controller-0"}

type cluster struct {
	*rig.Cluster
	t *testing.T
}

func newCluster(t *testing.T, nodes []string) cluster {
	t.Parallel()
	c := cluster{rig.New(t, rig.Options{Config: rig.WebConfig, Nodes: nodes}), t}
	c.WriteFile("step", step)
	return c
}

func start(t *testing.T, nodes []string) cluster {
	c := newCluster(t, nodes)
	c.Boot()
	c.AwaitHealthy()
	return c
}

// create stores a plan of one stage, which has the given keys and steps.
func (c cluster) create(n *rig.Node, keys string, steps ...string) {
	c.t.Helper()
	plan := "name: test\nstages:\n  - {name: main, " + keys + " steps: [\n      " + strings.Join(steps, ",\n      ") + "]}\n"
	n.MustSmd("strategy", "create", c.WriteFile("plan.yaml", plan))
}

func (c cluster) journal() string {
	return strings.ReplaceAll(strings.TrimSpace(c.Written("journal")), "\n", ", ")
}

func (c cluster) wantJournal(want string) {
	c.t.Helper()
	if got := c.journal(); got != want {
		c.t.Fatalf("the journal has\n%s\nand should have\n%s", got, want)
	}
}

func (c cluster) awaitJournal(entry string) {
	c.t.Helper()
	c.Eventually("the journal has "+entry, func() bool { return strings.Contains(c.journal(), entry) })
}

func (c cluster) show(n *rig.Node) (s api.Strategy) {
	c.t.Helper()
	if err := json.Unmarshal([]byte(n.MustSmd("strategy", "show", "-o", "json")), &s); err != nil {
		c.t.Fatal(err)
	}
	return s
}

func (c cluster) await(n *rig.Node, state string) api.Strategy {
	c.t.Helper()
	n.Await("the strategy is "+state, func(s rig.Status) bool { return s.Strategy != nil && s.Strategy.State == state })
	return c.show(n)
}

// expect runs a command that must end with that exit code, and print each of the texts.
func (c cluster) expect(n *rig.Node, command string, code int, texts ...string) {
	c.t.Helper()
	r := n.Smd(strings.Fields(command)...)
	if r.Code != code {
		c.t.Fatalf("smd %s should exit with %d: %s", command, code, r)
	}
	for _, text := range texts {
		if !strings.Contains(r.Stdout+r.Stderr, text) {
			c.t.Fatalf("smd %s should print %q: %s", command, text, r)
		}
	}
}
