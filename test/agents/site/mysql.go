package site

import (
	"testing"

	"smd/internal/testenv"
	"smd/test/rig"
	"smd/test/rig/dbrig"
)

const myCnf = `
[mysqld]
log_bin = binlog
relay_log = relay
read_only = ON
sync_binlog = 1
rpl_semi_sync_master_enabled = ON
rpl_semi_sync_slave_enabled = ON
rpl_semi_sync_master_wait_point = AFTER_SYNC
skip_name_resolve = ON

# These only keep the test small.
innodb_log_file_size = 4M
innodb_buffer_pool_size = 16M
innodb_use_native_aio = OFF
`

const mySQLUsers = `
FLUSH PRIVILEGES;
CREATE DATABASE app;
GRANT ALL ON app.* TO app IDENTIFIED BY 'secret';
GRANT ALL ON *.* TO replicator IDENTIFIED BY 'hunter2';
`

// MySQL prepares configs/agents/mysql.yaml: two controllers and a witness, with semi-synchronous MariaDB.
func MySQL(tb testing.TB, opts rig.Options) *Site {
	tb.Helper()
	testenv.Program(tb, "mariadbd")
	opts.NodeKeys = func(n *rig.Node) string {
		return `vars: {server_id: "` + n.Name[len(n.Name)-1:] + `1"}`
	}
	s := newSite(tb, "mysql.yaml", "heartbeat/mysql", opts, "/var/lib/mysql", "/etc/mysql", "/var/log")
	s.DB = dbrig.MySQL{User: "app", Password: "secret", Name: "app"}
	for _, n := range s.Controllers() {
		s.Shell(n, "install -d -o mysql /var/log/mysql; echo hunter2 >/etc/mysql/replicator.password; cp "+s.WriteFile("my.cnf", myCnf)+" /etc/mysql")
	}
	first := s.Nodes[0]
	s.Shell(first, `as="--user=mysql --datadir=/var/lib/mysql --skip-log-bin --tmpdir=/var/log/mysql"
		mariadb-install-db $as --skip-test-db
		mariadbd $as --bootstrap <`+s.WriteFile("users.sql", mySQLUsers))
	for _, n := range s.Controllers()[1:] {
		s.Shell(n, "cp -a "+s.File(first, "/var/lib/mysql")+"/. /var/lib/mysql")
	}
	return s
}
