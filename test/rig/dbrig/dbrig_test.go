//go:build chaos

package dbrig_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"smd/internal/sys/clock"
	"smd/internal/testenv"
	"smd/test/rig"
	"smd/test/rig/dbrig"
)

// Each script runs an empty server that stands alone, in the directory that it is given.
var servers = map[string]struct {
	db      dbrig.Database
	program string
	script  string
}{
	"PostgreSQL": {dbrig.PostgreSQL{}, "pg_ctlcluster", `
		bin=$(dirname /usr/lib/postgresql/*/bin/initdb | tail -1)
		as="setpriv --reuid postgres --regid postgres --clear-groups"
		$as $bin/initdb --no-sync -A trust data
		echo "host all all samenet trust" >>data/pg_hba.conf
		exec $as $bin/postgres -D data -h '*' -k '' -c dynamic_shared_memory_type=mmap`},
	"Redis": {dbrig.Redis{Password: "secret"}, "redis-server", `
		exec redis-server --save '' --requirepass secret`},
	"MariaDB": {dbrig.MySQL{User: "app", Password: "secret", Name: "app"}, "mariadbd", `
		small="--no-defaults --datadir=$PWD/data --tmpdir=$PWD --user=mysql --innodb-log-file-size=4M"
		mariadb-install-db $small --skip-test-db
		printf '%s\n' "CREATE DATABASE app;" "GRANT ALL ON app.* TO app IDENTIFIED BY 'secret';" >init.sql
		exec mariadbd $small --socket="$PWD/socket" --skip-name-resolve --init-file="$PWD/init.sql"`},
}

// Two servers that know nothing of each other are the worst cluster there is.
func TestTwoPrimariesAndLostRowsAreFound(t *testing.T) {
	for name, server := range servers {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			testenv.Program(t, server.program)
			c := rig.New(t, rig.Options{Nodes: []string{"a", "b"}, PlainPriority: true})
			a := c.Nodes[0]
			b := c.Nodes[1]
			for _, n := range c.Nodes {
				dir := filepath.Join(n.Dir, "server")
				if err := os.Mkdir(dir, 0o777); err != nil {
					t.Fatal(err)
				}
				// Its own IPC namespace takes a killed server's shared memory with it.
				n.Spawn("unshare", "--ipc", "sh", "-ec", `cd "$0"; chmod 777 .`+server.script, dir)
			}
			judge := dbrig.StartJudge(t, server.db, c.Client.Dial, dbrig.Hosts(c.Nodes), c.Pauses)
			c.Eventually("the judge sees two primaries", func() bool { return len(judge.Overlaps()) > 0 })

			writer := dbrig.StartWriter(t, server.db, c.Client.Dial, a.IP, b.IP)
			writer.AwaitWrites(20)
			writer.CheckNoneLost()
			writer.AwaitCopyAt(a.IP)
			prepare(t, server.db, c, b)

			died := clock.Now()
			a.Kill()
			before := len(writer.Acks())
			writer.AwaitWrites(20)
			if lost := writer.Lost(); len(lost) < before {
				t.Errorf("%d rows count as lost, but the dead server had %d", len(lost), before)
			}
			if gap := writer.GapSince(died); gap < time.Second {
				t.Errorf("the gap was %s, which is too short to notice a death", gap)
			}
		})
	}
}

func prepare(t *testing.T, db dbrig.Database, c *rig.Cluster, n *rig.Node) {
	t.Helper()
	session, err := dbrig.Connect(context.Background(), db, c.Client.Dial, n.IP)
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()
	if err := session.Prepare(context.Background()); err != nil {
		t.Fatal(err)
	}
}
