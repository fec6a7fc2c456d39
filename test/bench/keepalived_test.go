//go:build chaos

package bench

import (
	"fmt"
	"strings"

	"smd/internal/testenv"
	"smd/test/rig"
)

var (
	keepalived     = keepalivedWith("keepalived", "keepalived", "1")
	keepalivedFast = keepalivedWith("keepalived-fast", "keepalived, 100 ms adverts", "0.1")
)

// The repeated announcement is not a default. Without it a client can be lost for half a minute after a partition.
const keepalivedConfig = `
global_defs {
	vrrp_version 3
	vrrp_garp_master_refresh 2
}
vrrp_instance web {
	state BACKUP
	nopreempt
	priority 100
	interface eth0
	virtual_router_id 1
	advert_int %s
	unicast_src_ip %s
	unicast_peer {
		%s
	}
	virtual_ipaddress {
		%s
	}
}
`

// keepalivedSystem moves only the address: the server runs on both nodes all the time.
type keepalivedSystem struct {
	b       *bench
	c       *rig.Cluster
	advert  string
	address string
	daemons map[*rig.Node]*rig.Process
}

func keepalivedWith(key, label, advert string) contender {
	return contender{key, label, func(b *bench, _ workload) system {
		testenv.Program(b, "keepalived")
		c := newCluster(b, rig.Options{Nodes: rig.TwoControllers})
		c.ExpectViolations()
		return &keepalivedSystem{b, c, advert, "$VIP/24", map[*rig.Node]*rig.Process{}}
	}}
}

func (s *keepalivedSystem) cluster() *rig.Cluster { return s.c }

func (s *keepalivedSystem) boot(nodes ...*rig.Node) {
	for _, n := range nodes {
		n.PowerOn()
		n.Spawn(s.c.Standin, "-name", "web", "-node", n.Name, "-everywhere", "-listen", ":8080")
		file := s.c.WriteFile(n.Name+"/keepalived.conf", fmt.Sprintf(keepalivedConfig, s.advert, n.IP, n.Peers()[0].IP, s.address))
		s.daemons[n] = newSandbox(s.b, s.c, n).spawn("keepalived", "-n", "-l", "-G", "-P", "-f", file)
	}
}

func (s *keepalivedSystem) settle() {
	for _, daemon := range s.daemons {
		s.c.Eventually("keepalived has started", func() bool { return strings.Contains(daemon.Output(), "Entering BACKUP STATE") })
	}
	s.c.Eventually("one node has the address", func() bool { return len(s.c.Nodes[0].Floating())+len(s.c.Nodes[1].Floating()) == 1 })
}

func (s *keepalivedSystem) move(_, _ *rig.Node) { s.b.Fatal("keepalived has no command for a move") }
