package site

import (
	"fmt"
	"testing"

	"smd/test/rig"
	"smd/test/rig/dbrig"
)

// PGData is PostgreSQL's data directory on each node.
const PGData = "/var/lib/postgresql/ha"

// FastReconnect is the settings with which PostgreSQL's standbys find a new primary within a second or two.
const FastReconnect = `
wal_retrieve_retry_interval = 100ms
wal_receiver_status_interval = 1s
wal_receiver_timeout = 3s
`

const replication = `
listen_addresses = '*'
wal_log_hints = on
wal_keep_size = 128MB
hot_standby_feedback = on
`

// A node must not stream from itself while it still has the floating address.
const access = `
local all all trust
host replication all samehost reject
host replication all samenet trust
host all all samenet trust
`

// examplePostgreSQLBin is where the examples have PostgreSQL's programs.
const examplePostgreSQLBin = "/usr/lib/postgresql/15/bin"

// PAF prepares configs/agents/pgsqlms.yaml: three controllers, and a primary that waits for
// any one standby. settings are added to postgresql.conf.
func PAF(tb testing.TB, opts rig.Options, settings string) *Site {
	tb.Helper()
	opts.Nodes = rig.ThreeControllers
	s := newSite(tb, "pgsqlms.yaml", "heartbeat/pgsqlms", opts, "/var/lib/postgresql")
	s.seedPostgreSQL("synchronous_standby_names = 'ANY 1 (*)'\n" + settings)
	return s
}

// Pgsql prepares configs/agents/pgsql.yaml: two controllers and a witness.
func Pgsql(tb testing.TB, opts rig.Options, settings string) *Site {
	tb.Helper()
	s := newSite(tb, "pgsql.yaml", "heartbeat/pgsql", opts, "/var/lib/postgresql")
	s.seedPostgreSQL(settings)
	return s
}

// asPostgres runs a script on a node as the user postgres, with PostgreSQL's programs and PGDATA at hand.
func (s *Site) asPostgres(n *rig.Node, script string) string {
	s.tb.Helper()
	return n.MustRun(s.Path("enter-"+n.Name), "setpriv", "--reuid", "postgres", "--regid", "postgres", "--init-groups",
		"env", "PATH="+rig.PostgreSQLBin(s.tb)+":/usr/bin:/bin", "PGDATA="+PGData, "sh", "-ec", script)
}

// seedPostgreSQL makes a database on the first node, copies it to the others, and shuts it down cleanly.
func (s *Site) seedPostgreSQL(settings string) {
	s.tb.Helper()
	s.DB = dbrig.PostgreSQL{}
	for _, n := range s.Controllers() {
		s.Shell(n, "chown postgres /var/lib/postgresql")
	}
	first := s.Nodes[0]
	s.asPostgres(first, fmt.Sprintf(`initdb --no-sync -A trust
		cat %s >>$PGDATA/postgresql.conf
		cat %s >$PGDATA/pg_hba.conf
		pg_ctl start -l /dev/null`, s.WriteFile("postgresql.conf", replication+settings+"\n"), s.WriteFile("pg_hba.conf", access)))
	for _, n := range s.Controllers()[1:] {
		s.asPostgres(n, "pg_basebackup --no-sync --checkpoint=fast -D $PGDATA -h "+first.IP)
	}
	s.asPostgres(first, "pg_ctl stop")
}

// Rewind does what an operator must do for a primary that has died, before its daemon boots.
func (s *Site) Rewind(n *rig.Node) {
	s.tb.Helper()
	n.PowerOn()
	s.asPostgres(n, fmt.Sprintf(`psql -h %[1]s -c CHECKPOINT
		rm -f $PGDATA/postmaster.pid /var/lib/postgresql/tmp/PGSQL.lock
		pg_rewind --no-sync -D $PGDATA --source-server host=%[1]s`, s.VIP))
}
