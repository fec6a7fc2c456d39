//go:build chaos

package bench

import (
	"fmt"
	"strings"
	"time"

	"smd/internal/testenv"
	"smd/test/rig"
)

// Where the first start is not what is measured, it is spared the default wait of 20 s for a coordinator.
const quickStart = `<nvpair id="deadtime" name="dc-deadtime" value="3s"/>`

var (
	pacemaker      = pacemakerWith("pacemaker", "Pacemaker", "", quickStart)
	pacemakerStock = pacemakerWith("pacemaker", "Pacemaker", "", "")
	// The shortest token that was found stable; it needs the longer pings.
	pacemakerTuned = pacemakerWith("pacemaker-tuned", "Pacemaker, 300 ms token",
		"token: 300\ntoken_coefficient: 0\ninterface {\nlinknumber: 0\nknet_ping_interval: 200\nknet_ping_timeout: 1000\n}", quickStart)
)

const corosyncConfig = `
totem {
	version: 2
	cluster_name: bench
	transport: knet
	crypto_cipher: aes256
	crypto_hash: sha256
	%s
}
system {
	sched_rr: no
	move_to_root_cgroup: no
}
resources {
	watchdog_device: off
}
logging {
	to_syslog: no
	to_stderr: yes
}
quorum {
	provider: corosync_votequorum
}
nodelist {
%s}
`

// Fencing is off, which flatters Pacemaker: a supported set-up adds its time to every failover.
// Throttling is off too, since it would react to the load of the other nodes on this machine.
const cib = `<cib validate-with="pacemaker-3.0" admin_epoch="1" epoch="1" num_updates="0"><configuration>
<crm_config><cluster_property_set id="cib-bootstrap-options">
<nvpair id="stonith" name="stonith-enabled" value="false"/><nvpair id="load" name="load-threshold" value="10000%%"/>%s
</cluster_property_set></crm_config>
<nodes/>
<resources>%s</resources>
<constraints>
<rsc_location id="votes-only" rsc-pattern="^group-" node="witness" score="-INFINITY" resource-discovery="never"/>
<rsc_location id="first" rsc-pattern="^group-" node="controller-0" score="1"/>
</constraints>
<rsc_defaults><meta_attributes id="defaults"><nvpair id="sticky" name="resource-stickiness" value="100"/></meta_attributes></rsc_defaults>
</configuration><status/></cib>
`

// standinAgent is as quick as an agent can be. Debian's generic one sleeps for whole seconds.
const standinAgent = `#!/bin/sh
running() { [ -e /run/web.pid ] && read -r pid </run/web.pid && kill -0 "$pid" 2>/dev/null; }
case $1 in
start) running || { $STANDIN -name web -node "$OCF_RESKEY_CRM_meta_on_node" -listen :8080 >/dev/null 2>&1 & echo $! >/run/web.pid; } ;;
stop) running && kill "$pid"; while running; do sleep 0.001; done ;;
monitor) running || exit 7 ;;
meta-data) echo '<resource-agent name="standin"><version>1.1</version><parameters/><actions/></resource-agent>' ;;
*) exit 3 ;;
esac
`

func primitive(id, provider, kind string, params ...string) string {
	var pairs strings.Builder
	for _, param := range params {
		name, value, _ := strings.Cut(param, "=")
		fmt.Fprintf(&pairs, `<nvpair id="%s-%s" name="%[2]s" value="%s"/>`, id, name, value)
	}
	return fmt.Sprintf(`<primitive id="%s" class="ocf" provider="%s" type="%s"><instance_attributes id="%[1]s-params">%[4]s</instance_attributes>`+
		`<operations><op id="%[1]s-monitor" name="monitor" interval="10s"/></operations></primitive>`+"\n", id, provider, kind, pairs.String())
}

func (w workload) pacemakerResources() string {
	if w == web {
		return `<group id="group-0">` + primitive("vip", "heartbeat", "IPaddr2", "ip=$VIP", "cidr_netmask=24", "nic=eth0") +
			primitive("web", "bench", "standin") + "</group>"
	}
	var text strings.Builder
	for chain := range w.chains {
		fmt.Fprintf(&text, `<group id="group-%d">`, chain)
		for link := range w.length {
			text.WriteString(primitive(dummyName(chain, link), "pacemaker", "Dummy", "state=/run/state/"+dummyName(chain, link)))
		}
		text.WriteString("</group>")
	}
	return text.String()
}

type pacemakerSystem struct {
	b       *bench
	c       *rig.Cluster
	w       workload
	boxes   map[*rig.Node]sandbox
	command *rig.Process
}

func pacemakerWith(key, label, totem, properties string) contender {
	return contender{key, label, func(b *bench, w workload) system {
		s := preparePacemaker(b, newCluster(b, rig.Options{}), totem, fmt.Sprintf(cib, properties, w.pacemakerResources()))
		s.w = w
		return s
	}}
}

// preparePacemaker writes each node's files, and starts nothing.
func preparePacemaker(b *bench, c *rig.Cluster, totem, configuration string) *pacemakerSystem {
	testenv.Program(b, "pacemakerd")
	testenv.Program(b, "crm_resource")
	c.ExpectViolations()
	var members strings.Builder
	for i, n := range c.Nodes {
		fmt.Fprintf(&members, "node {\nname: %s\nnodeid: %d\nring0_addr: %s\n}\n", n, i+1, n.IP)
	}
	for _, n := range c.Nodes {
		c.WriteFile(n.Name+"/root/etc/corosync/corosync.conf", fmt.Sprintf(corosyncConfig, totem, members.String()))
		c.WriteFile(n.Name+"/root/etc/corosync/authkey", strings.Repeat("bench", 64))
		c.WriteFile(n.Name+"/root/var/lib/pacemaker/cib/cib.xml", configuration)
		c.WriteFile(n.Name+"/root/usr/lib/ocf/resource.d/bench/standin", standinAgent)
		n.MustRun("sh", "-ec", `cd "$0/root"; cp -a /usr/lib/ocf/resource.d usr/lib/ocf/
			mkdir -p var/log/pacemaker var/lib/pacemaker/pengine var/lib/pacemaker/cores
			chown -R hacluster:haclient var/log/pacemaker var/lib/pacemaker`, n.Dir)
	}
	showOnFailure(b, c.Nodes[0], "/var/log/pacemaker/pacemaker.log")
	return &pacemakerSystem{b: b, c: c, boxes: map[*rig.Node]sandbox{}}
}

func (s sandbox) pacemakerIsIdle() bool {
	return strings.Contains(s.spawn("sh", "-c", `crmadmin -q -S "$(crmadmin -q -D 2>&1)" 2>&1`).Wait().Stdout, "S_IDLE")
}

func (s *pacemakerSystem) cluster() *rig.Cluster { return s.c }

func (s *pacemakerSystem) boot(nodes ...*rig.Node) {
	for _, n := range nodes {
		n.PowerOn()
		s.boxes[n] = newSandbox(s.b, s.c, n)
		s.boxes[n].spawn("sh", "-c", `chown hacluster:haclient /run/crm; corosync -f 2>/var/log/corosync.log &
			until corosync-cfgtool -s >/dev/null 2>&1; do sleep 0.05; done; exec pacemakerd`)
	}
}

func (s *pacemakerSystem) settle() {
	if s.command != nil {
		s.command.MustSucceed()
	}
	box := s.boxes[s.c.Nodes[2]]
	resources := max(2, s.w.chains*s.w.length)
	var status string
	if !rig.Poll(2*rig.Patience, func() bool {
		time.Sleep(200 * time.Millisecond) // the tools are heavy
		status = box.spawn("crm_mon", "-1").Wait().Stdout
		return strings.Contains(status, "Online: [ controller-0 controller-1 witness ]") && strings.Count(status, "Started") == resources &&
			box.pacemakerIsIdle()
	}) {
		s.b.Fatalf("Pacemaker never settled:\n%s", status)
	}
}

// move changes one constraint, as crm_resource --move does, but for every group at once.
func (s *pacemakerSystem) move(from, to *rig.Node) {
	s.command = s.boxes[from].spawn("cibadmin", "--modify", "--xml-text", `<rsc_location id="first" node="`+to.Name+`" score="INFINITY"/>`)
}
