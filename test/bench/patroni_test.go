//go:build chaos

package bench

import (
	"fmt"
	"strings"
	"time"

	"smd/internal/testenv"
	"smd/test/rig"
	"smd/test/rig/dbrig"
)

var patroni = databaseContender{key: "patroni", label: "Patroni", start: startPatroni, period: 10 * time.Second}

// The timers are Patroni's defaults. Without use_pg_rewind, a dead primary would not rejoin.
const patroniConfig = `
scope: bench
name: %[1]s
restapi: {listen: "%[2]s:8008", connect_address: "%[2]s:8008"}
etcd3: {hosts: [%[3]s]}
watchdog: {mode: "off"}
bootstrap:
  dcs:
    synchronous_mode: true
    postgresql: {use_pg_rewind: true}
  initdb: [no-sync]
  pg_hba: [local all all trust, host all all all trust, host replication all all trust]
postgresql:
  listen: "0.0.0.0:5432"
  connect_address: "%[2]s:5432"
  bin_dir: %[4]s
  data_dir: /var/lib/postgresql/ha
  pgpass: /var/lib/postgresql/pgpass
  authentication:
    superuser: {username: postgres}
    replication: {username: replicator, password: unused}
`

const patroniFile = "/var/lib/postgresql/patroni.yaml"

// patroniDatabase has an etcd member on each node, which dies with it.
type patroniDatabase struct {
	b     *bench
	c     *rig.Cluster
	boxes map[*rig.Node]sandbox
}

func startPatroni(b *bench) database {
	testenv.Program(b, "patroni")
	testenv.Program(b, "etcd")
	c := newCluster(b, rig.Options{Nodes: rig.ThreeControllers})
	d := &patroniDatabase{b: b, c: c, boxes: map[*rig.Node]sandbox{}}
	var members []string
	for _, n := range c.Nodes {
		members = append(members, `"`+n.IP+`:2379"`)
	}
	for _, n := range c.Nodes {
		c.WriteFile(n.Name+"/root"+patroniFile, fmt.Sprintf(patroniConfig, n, n.IP, strings.Join(members, ", "), rig.PostgreSQLBin(b)))
		showOnFailure(b, n, "/var/log/patroni.log")
		d.boot(n)
	}
	return d
}

func (d *patroniDatabase) cluster() *rig.Cluster { return d.c }

func (d *patroniDatabase) client() (dbrig.Database, []string) {
	return dbrig.PostgreSQL{}, []string{d.c.Nodes[0].IP, d.c.Nodes[1].IP, d.c.Nodes[2].IP}
}

func (d *patroniDatabase) boot(n *rig.Node) {
	var members []string
	for _, member := range d.c.Nodes {
		members = append(members, fmt.Sprintf("%s=http://%s:2380", member, member.IP))
	}
	n.PowerOn()
	d.boxes[n] = newSandbox(d.b, d.c, n)
	d.boxes[n].spawn("sh", "-c", fmt.Sprintf(`exec env -i /usr/bin/etcd --name %s --data-dir /var/lib/postgresql/etcd --initial-cluster %s \
		--listen-peer-urls http://%[3]s:2380 --initial-advertise-peer-urls http://%[3]s:2380 \
		--listen-client-urls http://%[3]s:2379 --advertise-client-urls http://%[3]s:2379 >>/var/log/etcd.log 2>&1`, n, strings.Join(members, ","), n.IP))
	d.boxes[n].spawn("sh", "-c", preparePostgres+"exec "+asPostgres(d.b)+" patroni "+patroniFile+" >>/var/log/patroni.log 2>&1")
}

// settle asks Patroni too, since it names the synchronous standby in etcd only some time after PostgreSQL has it.
func (d *patroniDatabase) settle() *rig.Node {
	var standby *rig.Node
	if !pollSlowly(databasePatience, func() bool {
		standby = awaitStreams(d.b, d.c)
		status, _ := d.c.Client.Get("http://" + standby.IP + ":8008/synchronous")
		_, members := d.c.Client.Get("http://" + standby.IP + ":8008/cluster")
		return status == 200 && strings.Count(members, `"state": "running"`) == len(d.c.Nodes)
	}) {
		d.b.Fatal("Patroni never settled")
	}
	return standby
}

func (d *patroniDatabase) switchOver(from, to *rig.Node) {
	d.boxes[from].spawn("sh", "-c", fmt.Sprintf("exec %s patronictl -c %s switchover --force --leader %s --candidate %s",
		asPostgres(d.b), patroniFile, from, to)).MustSucceed()
}
