//go:build chaos

package bench

import (
	"time"

	"smd/test/agents/site"
	"smd/test/rig"
	"smd/test/rig/dbrig"
)

var (
	smdPostgreSQL = databaseContender{key: "smd", label: "smd", start: startExample, period: time.Second}
	smdPAF        = databaseContender{key: "smd-paf", label: "smd with PAF", start: smdPAFWith(""), period: time.Second}
	smdPAFTuned   = databaseContender{key: "smd-paf-tuned", label: "smd with PAF, quick reconnects", start: smdPAFWith(site.FastReconnect), firstSwitchoverOnly: true}
)

// smdDatabase is what the shipped example and PAF under smd have in common.
type smdDatabase struct {
	c     *rig.Cluster
	login dbrig.Database
	// awaitStandbys waits until both stream.
	awaitStandbys func()
}

func startExample(b *bench) database {
	s := dbrig.StartPostgreSQL(b, dbrig.PostgreSQLOptions{Options: rig.Options{Nodes: rig.ThreeControllers, PlainPriority: true}})
	return smdDatabase{s.Cluster, s.DB, func() { s.AwaitCurrent(s.Nodes...) }}
}

// smdPAFWith has a fence that answers at once, where Pacemaker has none.
func smdPAFWith(settings string) func(*bench) database {
	return func(b *bench) database {
		s := site.PAF(b, rig.Options{PlainPriority: true}, settings)
		s.Start()
		return smdDatabase{s.Cluster, s.DB, func() { awaitStreams(b, s.Cluster) }}
	}
}

func (d smdDatabase) cluster() *rig.Cluster { return d.c }

func (d smdDatabase) client() (dbrig.Database, []string) { return d.login, []string{d.c.VIP} }

func (d smdDatabase) boot(n *rig.Node) { n.Boot() }

func (d smdDatabase) settle() *rig.Node {
	d.awaitStandbys()
	d.c.AwaitHealthy()
	return d.c.Standby()
}

func (d smdDatabase) switchOver(from, to *rig.Node) { from.MustSmd("swact", "--to", to.Name) }
