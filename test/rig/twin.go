package rig

import (
	"os"
	"strings"
)

// Twin makes a second machine that will run under a node's name and with its certificate, and does not
// start it. It listens at an address of its own, so it is for clusters on etcd, or for a node that is cut off.
// A clone gets a copy of the node's data directory, and a spare an empty one.
func (n *Node) Twin(clone bool) *Node {
	c := n.c
	c.tb.Helper()
	twin := c.newNode(n.Name+"-twin", firstNode+len(c.Nodes)+1)
	twin.Args = []string{"--node", n.Name}
	twin.TLSDir = n.TLSDir
	config, err := os.ReadFile(n.ConfigFile)
	Must(c.tb, err)
	twin.ConfigFile = c.WriteFile("twin.yaml", strings.ReplaceAll(string(config), n.Address, twin.Address))
	if clone {
		twin.MustRun("cp", "-a", n.DataDir, twin.DataDir)
	}
	return twin
}
