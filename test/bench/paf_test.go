//go:build chaos

package bench

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"smd/internal/testenv"
	"smd/test/agents/site"
	"smd/test/rig"
	"smd/test/rig/dbrig"
)

var (
	// With PostgreSQL's defaults, a standby whose try is refused waits 5 s for the next, and so does every commit.
	pacemakerPAF = databaseContender{key: "pacemaker", label: "Pacemaker with PAF", start: pacemakerPAFWith(""), period: time.Second}
	// With these settings a cluster's first switchover is its fastest, and a later one can strand the old primary.
	pacemakerPAFTuned = databaseContender{key: "pacemaker-tuned", label: "Pacemaker with PAF, quick reconnects",
		start: pacemakerPAFWith(site.FastReconnect), firstSwitchoverOnly: true}
)

// As in cib, fencing and throttling are off. The rest is PAF's own advice.
const pafCIB = `<cib validate-with="pacemaker-3.9" admin_epoch="1" epoch="1" num_updates="0"><configuration>
<crm_config><cluster_property_set id="cib-bootstrap-options">
<nvpair id="stonith" name="stonith-enabled" value="false"/><nvpair id="load" name="load-threshold" value="10000%%"/>%s
</cluster_property_set></crm_config>
<nodes/>
<resources>
<clone id="pg-ha">
<meta_attributes id="pg-meta"><nvpair id="promotable" name="promotable" value="true"/><nvpair id="notify" name="notify" value="true"/></meta_attributes>
<primitive id="pg" class="ocf" provider="heartbeat" type="pgsqlms">
<instance_attributes id="pg-params">
<nvpair id="bindir" name="bindir" value="%s"/><nvpair id="pgdata" name="pgdata" value="/var/lib/postgresql/ha"/>
</instance_attributes>
<operations>
<op id="pg-start" name="start" interval="0" timeout="60s"/><op id="pg-stop" name="stop" interval="0" timeout="60s"/>
<op id="pg-promote" name="promote" interval="0" timeout="30s"/><op id="pg-demote" name="demote" interval="0" timeout="120s"/>
<op id="pg-notify" name="notify" interval="0" timeout="60s"/>
<op id="pg-primary" name="monitor" interval="15s" timeout="10s" role="Promoted"/>
<op id="pg-standby" name="monitor" interval="16s" timeout="10s" role="Unpromoted"/>
</operations>
</primitive>
</clone>
%s</resources>
<constraints>
<rsc_colocation id="together" rsc="vip" with-rsc="pg-ha" with-rsc-role="Promoted" score="INFINITY"/>
<rsc_order id="up" first="pg-ha" first-action="promote" then="vip" then-action="start" symmetrical="false"/>
<rsc_order id="down" first="pg-ha" first-action="demote" then="vip" then-action="stop" symmetrical="false"/>
</constraints>
<rsc_defaults><meta_attributes id="defaults">
<nvpair id="sticky" name="resource-stickiness" value="10"/><nvpair id="threshold" name="migration-threshold" value="5"/>
</meta_attributes></rsc_defaults>
</configuration><status/></cib>
`

const pafSettings = `
listen_addresses = '*'
synchronous_standby_names = 'ANY 1 (*)'
hot_standby_feedback = on
wal_keep_size = 128MB
`

// A node must not stream from itself while it still has the floating address.
const pafAccess = `
local all all trust
host replication all samehost reject
host replication all samenet trust
host all all samenet trust
`

type pafDatabase struct{ *pacemakerSystem }

func pacemakerPAFWith(settings string) func(*bench) database {
	return func(b *bench) database {
		testenv.Program(b, "/usr/lib/ocf/resource.d/heartbeat/pgsqlms")
		c := newCluster(b, rig.Options{Nodes: rig.ThreeControllers})
		address := primitive("vip", "heartbeat", "IPaddr2", "ip=$VIP", "cidr_netmask=24", "nic=eth0")
		d := pafDatabase{preparePacemaker(b, c, "", fmt.Sprintf(pafCIB, quickStart, rig.PostgreSQLBin(b), address))}
		d.seed(pafSettings + settings)
		d.pacemakerSystem.boot(c.Nodes...)
		return d
	}
}

// seed makes the copies. PAF first promotes the one that was shut down cleanly as a primary.
func (d pafDatabase) seed(settings string) {
	boxes := map[*rig.Node]sandbox{}
	run := func(n *rig.Node, script string) {
		boxes[n].spawn("sh", "-ec", preparePostgres+"exec "+asPostgres(d.b)+` PGDATA=/var/lib/postgresql/ha sh -ec "$0"`, script).MustSucceed()
	}
	for _, n := range d.c.Nodes {
		n.PowerOn()
		boxes[n] = newSandbox(d.b, d.c, n)
	}
	first := d.c.Nodes[0]
	run(first, fmt.Sprintf("initdb --no-sync -A trust; cat %s >>$PGDATA/postgresql.conf; cat %s >$PGDATA/pg_hba.conf; pg_ctl start -l /dev/null",
		d.c.WriteFile("postgresql.conf", settings), d.c.WriteFile("pg_hba.conf", pafAccess)))
	for _, n := range d.c.Nodes[1:] {
		run(n, "pg_basebackup --no-sync --checkpoint=fast -D $PGDATA -h "+first.IP)
	}
	run(first, "pg_ctl stop")
	for _, n := range d.c.Nodes {
		run(n, fmt.Sprintf(`echo "primary_conninfo = 'host=%s application_name=%s'" >>$PGDATA/postgresql.conf`, d.c.VIP, n))
		n.Kill()
	}
}

func (d pafDatabase) client() (dbrig.Database, []string) {
	return dbrig.PostgreSQL{}, []string{d.c.VIP}
}

func (d pafDatabase) boot(n *rig.Node) { d.pacemakerSystem.boot(n) }

// settle also waits for the primary's next monitor, which gives the standbys their scores.
func (d pafDatabase) settle() *rig.Node {
	box := d.boxes[d.c.Nodes[0]]
	standby := awaitStreams(d.b, d.c)
	box.spawn("crm_resource", "--clear", "-r", "pg-ha").MustSucceed()
	var status string
	if !pollSlowly(databasePatience, func() bool {
		time.Sleep(200 * time.Millisecond) // the tools are heavy
		status = box.spawn("crm_mon", "-1", "--show-node-attributes").Wait().Stdout
		return len(pafScore.FindAllString(status, -1)) == len(d.c.Nodes) && strings.Contains(status, "Started") && box.pacemakerIsIdle()
	}) {
		d.b.Fatalf("Pacemaker never settled:\n%s", status)
	}
	return standby
}

// pafScore matches the score of the primary, or of a standby that it has seen streaming.
var pafScore = regexp.MustCompile(`master-pg\s*: (1001|1000|990)\b`)

func (d pafDatabase) switchOver(from, to *rig.Node) {
	d.boxes[from].spawn("crm_resource", "--move", "-r", "pg-ha", "--promoted", "-N", to.Name).MustSucceed()
}
