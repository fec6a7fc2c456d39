package rig

import (
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"

	"smd/test/rig/record"
)

// Runs lists each start of a stand-in, oldest first. The name can be a glob pattern.
func (c *Cluster) Runs(service string) []record.Run {
	c.tb.Helper()
	runs, err := record.Read(c.Path("runs"), service)
	Must(c.tb, err)
	return runs
}

// Running lists the runs that are alive now.
func (c *Cluster) Running(service string) []record.Run {
	c.tb.Helper()
	return slices.DeleteFunc(c.Runs(service), func(r record.Run) bool { return !r.Alive })
}

// RunsOn reports whether a stand-in is alive on n.
func (c *Cluster) RunsOn(service string, n *Node) bool {
	c.tb.Helper()
	return slices.ContainsFunc(c.Running(service), func(r record.Run) bool { return r.Node == n.Name })
}

// AwaitRunning waits until a stand-in is alive on n and nowhere else.
func (c *Cluster) AwaitRunning(service string, n *Node) record.Run {
	c.tb.Helper()
	var runs []record.Run
	c.Eventually(fmt.Sprintf("%s runs on %s alone", service, n), func() bool {
		runs = c.Running(service)
		return len(runs) == 1 && runs[0].Node == n.Name
	})
	return runs[0]
}

// Crash kills a stand-in once, wherever it runs.
func (c *Cluster) Crash(service string) {
	c.tb.Helper()
	c.Note("%s is killed", service)
	c.signal(service, syscall.SIGKILL)
}

// Break makes a stand-in crash that long from now, and that long after each start,
// on the given nodes or else on all. It prints "SERVICE is broken on NODE", and exits with 3.
func (c *Cluster) Break(service string, after time.Duration, nodes ...*Node) {
	c.tb.Helper()
	if len(nodes) == 0 {
		nodes = c.Nodes
	}
	c.Note("%s breaks on %v", service, nodes)
	for _, n := range nodes {
		c.WriteFile("faults/"+service+"@"+n.Name, after.String())
	}
	c.signal(service, syscall.SIGUSR1)
}

// Mend undoes Break.
func (c *Cluster) Mend(service string) {
	c.tb.Helper()
	c.Note("%s is mended", service)
	for _, n := range c.Nodes {
		Must(c.tb, os.RemoveAll(c.Path("faults/"+service+"@"+n.Name)))
	}
	c.signal(service, syscall.SIGUSR1)
}

func (c *Cluster) signal(service string, sig syscall.Signal) {
	c.tb.Helper()
	own := c.workspace.cgroup.pids()
	for _, r := range c.Running(service) {
		if slices.Contains(own, r.PID) {
			_ = syscall.Kill(r.PID, sig) // it may just have ended
		}
	}
}
