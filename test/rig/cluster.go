package rig

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"smd/internal/sys/clock"
	"smd/test/judge"
)

// WebConfig is a floating address with a stand-in behind it, which Probe talks to.
// More services of its group, or more top-level keys, can be appended.
const WebConfig = `
groups:
  - name: main
    services:
      - name: vip
        ip: {address: $VIP/24, interface: eth0}
      - name: web
        exec: {command: [$STANDIN, -listen, ":8080"]}
`

// TwoControllers and ThreeControllers are Options.Nodes for a cluster without a witness.
var (
	TwoControllers   = []string{"controller-0", "controller-1"}
	ThreeControllers = []string{"controller-0", "controller-1", "controller-2"}
)

// Options describe a cluster. Only Config is needed.
type Options struct {
	// Config is the config file without cluster, timing and nodes. In it,
	// $STANDIN is the test service (see test/rig/standin for its flags), $VIP and
	// $VIP6 are floating addresses, $CLIENT is the client's address, $DIR is the
	// cluster's directory and $SMD is the binary.
	Config string
	// Name is the cluster's name: by default "test".
	Name string
	// Timing is the value of the timing key: by default "default".
	Timing string
	// Nodes are the nodes' names: by default controller-0, controller-1 and witness.
	// A name that starts with "witness" is one.
	Nodes []string
	// NodeKeys gives further keys of a node's entry, such as "vars: {nic: eth0}".
	NodeKeys func(*Node) string
	// Loopback puts the nodes on this machine's loopback, where they reach servers
	// that the test runs. There are no network faults then and no ip driver, and
	// a stand-in must listen on "$VIP:8080".
	Loopback bool
	// Etcd keeps the cluster's state in a real etcd of three members, on hosts of their own.
	Etcd bool
	// TwoLinks gives each node a second link, eth1.
	TwoLinks bool
	// Disks gives each node a disk of its own, which can fill and hang, and which
	// loses unsynced writes when the node is killed.
	Disks bool
	// DiskSize is the size of each in bytes: by default 96 MiB.
	DiskSize int64
	// Fences gives each controller a fence agent that really cuts its power.
	Fences bool
	// FenceDelay, if not zero, replaces the constant of that name.
	FenceDelay time.Duration
	// PlainPriority leaves the nodes' processes at the usual priority. Otherwise
	// they run ahead of whatever else keeps this machine busy.
	PlainPriority bool
	// Instant makes the stand-ins start and stop at once, as a benchmark needs.
	// Otherwise they take their time, since instant services hide faults of order.
	Instant bool
}

// Cluster is a test network with its nodes and a client.
type Cluster struct {
	Nodes  []*Node
	Client *Host
	// Etcd is nil unless that is the store.
	Etcd []*EtcdMember
	// Dir holds every file of the cluster. Any user can read it.
	Dir string
	// ConfigFile is the file that the daemons start from.
	ConfigFile string
	// Standin is the path of the test service.
	Standin string
	// VIP and VIP6 are floating addresses. The judge also watches .101, ::101 and so on.
	VIP, VIP6 string

	tb        testing.TB
	opts      Options
	workspace workspace
	subnet    string
	hub       *Host
	addresses *addressWatch
	certs     sync.Once
	// fencesCount makes the first AwaitHealthy wait for the fence devices too.
	fencesCount sync.Once

	mu       sync.Mutex
	probes   []*Probe
	pauses   []judge.Pause
	notes    []string
	excused  bool
	finished sync.Once
}

var clusters atomic.Int32

// Start makes a cluster, starts every daemon, and waits until all is healthy.
func Start(tb testing.TB, opts Options) *Cluster {
	tb.Helper()
	c := New(tb, opts)
	c.Boot()
	c.AwaitHealthy()
	if opts.Etcd {
		// With no log of its own, a node that loses power before this would boot as a new one.
		for _, n := range c.Nodes {
			c.Eventually(n.Name+" has saved the config", func() bool { return Exists(n.SavedConfigFile()) })
		}
	}
	return c
}

// SavedConfigFile is the node's copy of the cluster's config, from which its next daemon starts.
func (n *Node) SavedConfigFile() string { return filepath.Join(n.DataDir, "cluster.yaml") }

// New makes a cluster's network, directories and config file, and starts nothing.
func New(tb testing.TB, opts Options) *Cluster {
	tb.Helper()
	w, err := mustWorkspace(tb).child(fmt.Sprint(clusters.Add(1)))
	Must(tb, err)
	tb.Cleanup(func() { Must(tb, w.sweep()) })
	c := &Cluster{tb: tb, opts: opts, workspace: w, Dir: w.dir,
		ConfigFile: filepath.Join(w.dir, "smd.yaml"), Standin: filepath.Join(w.dir, "standin")}
	Must(tb, os.Symlink(Build(tb, "./test/rig/standin"), c.Standin))
	Build(tb, relayPackage) // now, since a test may time its first delay
	for _, name := range []string{"runs", "faults"} {
		Must(tb, os.Mkdir(c.Path(name), 0o777))
		Must(tb, os.Chmod(c.Path(name), 0o777))
	}
	favourSelf()
	c.buildNetwork()
	c.VIP = fmt.Sprint(c.subnet, firstFloating)
	c.VIP6 = fmt.Sprint(subnet6, firstFloating)
	c.Client = c.newHost("client", clientNumber)
	if opts.Instant {
		c.WriteFile("instant", "")
	}
	if opts.Nodes == nil {
		opts.Nodes = []string{"controller-0", "controller-1", "witness"}
	}
	for i, name := range opts.Nodes {
		c.Nodes = append(c.Nodes, c.newNode(name, firstNode+i))
	}
	if !opts.Loopback {
		c.addresses = c.watchAddresses()
	}
	tb.Cleanup(c.Close)
	if opts.onEtcd() {
		c.startEtcd()
	}
	if opts.Fences {
		c.serveFences()
	}
	c.WriteFile("smd.yaml", c.Header(c.Nodes...)+opts.Config)
	return c
}

// Header returns the cluster, timing and nodes keys of a config with the given members.
func (c *Cluster) Header(members ...*Node) string {
	var text strings.Builder
	fmt.Fprintf(&text, "cluster: %s\ntiming: %s\nnodes:\n", cmp.Or(c.opts.Name, "test"), cmp.Or(c.opts.Timing, "default"))
	for _, n := range members {
		keys := fmt.Sprintf("name: %s, address: %q", n.Name, n.Address)
		if c.opts.TwoLinks {
			keys = fmt.Sprintf("name: %s, addresses: [%q, %q]", n.Name, n.Address, net.JoinHostPort(n.IP2, peerPort))
		}
		if n.Witness {
			keys += ", witness: true"
		} else if c.opts.Fences {
			keys += ", " + n.fenceKeys()
		}
		if c.opts.NodeKeys != nil {
			keys = strings.TrimSuffix(keys+", "+c.opts.NodeKeys(n), ", ")
		}
		fmt.Fprintf(&text, "  - {%s}\n", keys)
	}
	return text.String() + c.etcdKey()
}

// Node returns the node of that name, or nil.
func (c *Cluster) Node(name string) *Node {
	if i := slices.IndexFunc(c.Nodes, func(n *Node) bool { return n.Name == name }); i >= 0 {
		return c.Nodes[i]
	}
	return nil
}

// Controllers lists the nodes that are not witnesses.
func (c *Cluster) Controllers() []*Node {
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(n *Node) bool { return n.Witness })
}

// Boot starts every node that has no daemon.
func (c *Cluster) Boot() {
	c.tb.Helper()
	for _, n := range c.Nodes {
		if !n.DaemonRuns() {
			n.Boot()
		}
	}
}

// PowerCut kills every node. None sees another go.
func (c *Cluster) PowerCut() {
	c.tb.Helper()
	for _, n := range c.Nodes {
		n.setBridged(false)
	}
	for _, n := range c.Nodes {
		n.Kill()
	}
}

// MakeCerts makes the nodes' certificates from ConfigFile, with the first node's smd.
// The first daemon's start does so too.
func (c *Cluster) MakeCerts() {
	c.tb.Helper()
	c.certs.Do(func() {
		if len(c.Nodes) > 1 {
			c.Client.MustRun(c.Nodes[0].binary(), "certs", "init", "--config", c.ConfigFile, "--out", c.Path("tls"))
		}
	})
}

// pause tells the judge that a node cannot act from now until end is called.
func (c *Cluster) pause(n *Node) (end func(clock.Instant)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	i := len(c.pauses)
	c.pauses = append(c.pauses, judge.Pause{Node: n.Name, From: clock.Now(), To: 1 << 62})
	return func(at clock.Instant) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.pauses[i].To = at
	}
}
