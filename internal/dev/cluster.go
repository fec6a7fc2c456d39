// Package dev runs every node of a config as real processes on this machine, without root.
package dev

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"smd/internal/api"
	"smd/internal/config"
	"smd/internal/ha/pki"
	"smd/internal/sys/clock"
	"smd/internal/sys/proc"
)

//go:embed sample.yaml
var sample []byte

// Sample is the built-in config. Its service api crashes while $SMD_DEV_DIR/crash exists.
func Sample() (*config.Config, error) { return config.Parse("sample.yaml", sample) }

// Options say what to run.
type Options struct {
	// Binary is the smd to run.
	Binary string
	Config *config.Config
}

// Cluster is a set of nodes in a temporary directory.
type Cluster struct {
	Dir   string
	Nodes []*Node
	// Notes say how the config was changed to run here.
	Notes []string
}

// Start starts every node. The caller must Close the cluster.
func Start(o Options) (*Cluster, error) {
	dir, err := os.MkdirTemp("", "smd-dev-")
	if err != nil {
		return nil, err
	}
	c := &Cluster{Dir: dir}
	if err := c.prepare(o); err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	for _, n := range c.Nodes {
		if err := n.Start(); err != nil {
			return nil, errors.Join(err, c.Close())
		}
	}
	return c, nil
}

func (c *Cluster) prepare(o Options) error {
	var reserved ports
	defer reserved.release()
	source, notes, err := adapt(o.Config, &reserved)
	if err != nil {
		return err
	}
	if _, err := config.Parse("the config as changed for this machine", source); err != nil {
		return err
	}
	c.Notes = notes
	file, tls := filepath.Join(c.Dir, "smd.yaml"), filepath.Join(c.Dir, "tls")
	// A node that is killed could not remove its cgroups.
	env := []string{"SMD_DEV_DIR=" + c.Dir, proc.NoCgroupsVar + "=1"}
	for i, spec := range o.Config.Nodes {
		n := &Node{Name: spec.Name, Witness: spec.Witness, binary: o.Binary, dir: filepath.Join(c.Dir, "nodes", spec.Name), env: env}
		n.HTTP, err = reserved.reserve(fmt.Sprintf("127.0.0.1:%d", 7480+i))
		if err != nil {
			return err
		}
		n.Socket = filepath.Join(n.dir, "smd.sock")
		n.API = api.NewClient(n.Socket)
		n.args = []string{
			"run", "--config", file, "--node", n.Name, "--data-dir", filepath.Join(n.dir, "data"),
			"--tls-dir", filepath.Join(tls, n.Name), "--socket", n.Socket, "--http", n.HTTP,
		}
		c.Nodes = append(c.Nodes, n)
	}
	return errors.Join(os.WriteFile(file, source, 0o600), pki.Init(o.Config.Cluster, c.names(), tls))
}

func (c *Cluster) names() []string {
	var names []string
	for _, n := range c.Nodes {
		names = append(names, n.Name)
	}
	return names
}

// Node finds a node by name.
func (c *Cluster) Node(name string) (*Node, error) {
	if i := slices.Index(c.names(), name); i >= 0 {
		return c.Nodes[i], nil
	}
	return nil, fmt.Errorf("there is no node %q; the nodes are %s", name, strings.Join(c.names(), ", "))
}

// Any returns a node to talk to: the last that runs, which is the least likely to be killed next.
func (c *Cluster) Any() *Node {
	for _, n := range slices.Backward(c.Nodes) {
		if n.Running() {
			return n
		}
	}
	return c.Nodes[len(c.Nodes)-1]
}

// Await waits for a status with quorum that meets the condition. On failure it returns the last one seen.
func (c *Cluster) Await(ctx context.Context, condition func(api.Status) bool) (api.Status, error) {
	var last api.Status
	for {
		for _, n := range c.Nodes {
			if err := n.crash(); err != nil {
				return last, err
			}
		}
		round, cancel := context.WithTimeout(ctx, time.Second)
		for status, err := range c.Any().API.WatchStatus(round, api.StatusQuery{}) {
			if err != nil {
				break
			}
			last = status
			if status.Quorum && condition(status) {
				cancel()
				return status, nil
			}
		}
		cancel()
		if !clock.Sleep(ctx, 20*time.Millisecond) {
			return last, ctx.Err()
		}
	}
}

// Close stops every node, ends what is left of each, and removes all files.
func (c *Cluster) Close() error {
	// The voters that run nothing stop last, because the controllers need a quorum to store that they are leaving.
	for _, witnesses := range []bool{false, true} {
		var stopping sync.WaitGroup
		for _, n := range c.Nodes {
			if n.Witness == witnesses {
				stopping.Go(n.Stop)
			}
		}
		stopping.Wait()
	}
	for _, n := range c.Nodes {
		n.API.Close()
	}
	return os.RemoveAll(c.Dir)
}
