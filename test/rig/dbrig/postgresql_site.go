package dbrig

import (
	"crypto/rand"
	"path/filepath"
	"strings"
	"testing"

	"smd/test/rig"
)

// PostgreSQLSite is a cluster that runs configs/postgresql, set up as docs/howto/postgresql.md says.
// Only the addresses and paths differ, since all nodes share this machine's files.
type PostgreSQLSite struct {
	*rig.Cluster
	// DB is the application's login.
	DB PostgreSQL
	// Script is the path of the installed smd-postgresql.
	Script string

	tb  testing.TB
	bin string
}

// PostgreSQLOptions describe a site. The zero value is two controllers and a witness.
type PostgreSQLOptions struct {
	// Options are the cluster's, without Config.
	rig.Options
	// Initdb is added to 'smd-postgresql init', and Settings to postgresql.conf.
	Initdb   []string
	Settings string
}

// StartPostgreSQL makes a site, and waits until it has a primary and every other copy is current.
func StartPostgreSQL(tb testing.TB, opts PostgreSQLOptions) *PostgreSQLSite {
	tb.Helper()
	s := NewPostgreSQL(tb, opts)
	s.Start()
	return s
}

// NewPostgreSQL installs the example, makes the database on the first controller, and starts nothing.
// Programs in the cluster's directory "bin" come first on every node's PATH.
func NewPostgreSQL(tb testing.TB, opts PostgreSQLOptions) *PostgreSQLSite {
	tb.Helper()
	bin := rig.PostgreSQLBin(tb)
	opts.Config = shippedServices(tb)
	if opts.DiskSize == 0 {
		opts.DiskSize = 1 << 30
	}
	c := rig.New(tb, opts.Options)
	s := &PostgreSQLSite{Cluster: c, tb: tb, Script: c.Path("smd-postgresql"), bin: bin,
		DB: PostgreSQL{User: "app", Password: rand.Text(), Name: "app"}}
	c.Client.MustRun("install", "-m755", rig.ShippedFile(tb, "configs/postgresql/smd-postgresql"), s.Script)
	c.Client.MustRun("install", "-d", c.Path("bin"))
	c.Client.MustRun("ln", "-s", rig.Binary(tb), c.Path("bin/smd"))
	// The file is as an editor on Windows saves it.
	c.Client.MustRun("chmod", "600", c.WriteFile("postgresql.password", "\uFEFF"+rand.Text()+" \r\n"))
	// Each boot gets an IPC namespace, so that no shared memory outlasts a power cut or the test.
	boot := c.WriteFile("boot", "#!/bin/sh\n[ \"$1\" != run ] || exec unshare --ipc $SMD \"$@\"\nexec $SMD \"$@\"\n")
	for _, n := range c.Controllers() {
		n.Binary = boot
		n.Env = append(n.Env,
			"SMD_PG_BIN="+c.Path("bin")+":"+s.bin,
			"SMD_PG_DIR="+s.Home(n),
			"SMD_PG_PASSWORD_FILE="+c.Path("postgresql.password"),
			"SMD_PG_SOCKET_DIR="+socketDir(n),
			"SMD_PG_RUN="+filepath.Join(filepath.Dir(n.Socket), "smd-postgresql"))
		n.MustRun("install", "-d", "-o", "postgres", "-g", "postgres", "-m", "700", s.Home(n), socketDir(n))
	}
	first := c.Controllers()[0]
	first.MustRun(s.Script, append([]string{"init"}, opts.Initdb...)...)
	// A killed server would leave its segments in this machine's /dev/shm.
	settings := "dynamic_shared_memory_type = mmap\n" + opts.Settings + "\n"
	first.MustRun("sh", "-c", `printf %s "$1" >>"$2"`, "-", settings, filepath.Join(s.Home(first), "data", "postgresql.conf"))
	for _, n := range c.Controllers() {
		n.MustRun("sync", "--file-system", s.Home(n))
	}
	tb.Cleanup(s.tellLogs)
	return s
}

// shippedServices is the example's config without its nodes.
func shippedServices(tb testing.TB) string {
	tb.Helper()
	groups := rig.ExampleGroups(tb, "configs/postgresql/smd.yaml")
	return strings.NewReplacer("/usr/share/smd/postgresql/", "$DIR/", "10.0.0.2/", "$VIP/").Replace(groups)
}

// Start boots every node, waits until every copy is current, and makes the application's login.
func (s *PostgreSQLSite) Start() {
	s.tb.Helper()
	s.Boot()
	s.AwaitCurrent(s.Controllers()...)
	s.AwaitHealthy()
	s.SQL(s.Active(), "CREATE ROLE app LOGIN PASSWORD '"+s.DB.Password+"'", "CREATE DATABASE app OWNER app")
	for _, n := range s.Controllers() {
		s.Eventually("every copy has the application's database", func() bool {
			return s.TrySQL(n, "SELECT count(*) FROM pg_database WHERE datname = 'app'").Stdout == "1\n"
		})
	}
}

// Home is the node's /var/lib/postgresql/smd, which is on its own disk if it has one.
func (s *PostgreSQLSite) Home(n *rig.Node) string {
	return filepath.Join(filepath.Dir(n.DataDir), "postgresql")
}

func socketDir(n *rig.Node) string { return filepath.Join(n.Dir, "sockets") }

// Program is the path of one of PostgreSQL's programs.
func (s *PostgreSQLSite) Program(name string) string { return filepath.Join(s.bin, name) }

// SpawnSQL starts to run each statement on a node's server, as the superuser.
func (s *PostgreSQLSite) SpawnSQL(n *rig.Node, statements ...string) *rig.Process {
	s.tb.Helper()
	args := []string{"--reuid=postgres", "--regid=postgres", "--init-groups", "env", "--chdir=/",
		s.Program("psql"), "-XqAt", "--set=ON_ERROR_STOP=1", "--host=" + socketDir(n), "--dbname=connect_timeout=2"}
	for _, statement := range statements {
		args = append(args, "--command="+statement)
	}
	return n.Spawn("setpriv", args...)
}

// TrySQL is SpawnSQL, and waits for the end.
func (s *PostgreSQLSite) TrySQL(n *rig.Node, statements ...string) rig.Result {
	s.tb.Helper()
	return s.SpawnSQL(n, statements...).Wait()
}

// SQL is TrySQL for statements that must succeed. It returns their rows.
func (s *PostgreSQLSite) SQL(n *rig.Node, statements ...string) string {
	s.tb.Helper()
	r := s.TrySQL(n, statements...)
	if r.Code != 0 {
		s.tb.Fatalf("%s: %q: %s", n, statements, r)
	}
	return strings.TrimSpace(r.Stdout)
}

// Log is what the node's guard remembers of the service's output.
func (s *PostgreSQLSite) Log(n *rig.Node) string {
	s.tb.Helper()
	return n.Run(rig.Binary(s.tb), "logs", "postgresql", "--node", n.Name, "--lines", "1000").Stdout
}

func (s *PostgreSQLSite) tellLogs() {
	for _, n := range s.Controllers() {
		if s.tb.Failed() && n.DaemonRuns() && !n.Frozen() {
			lines := strings.Split(s.Log(n), "\n")
			s.tb.Logf("the output of postgresql on %s:\n%s", n, strings.Join(lines[max(0, len(lines)-60):], "\n"))
		}
	}
}
