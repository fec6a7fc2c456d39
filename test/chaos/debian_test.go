//go:build chaos

package chaos

import (
	"net/http"
	"strings"
	"testing"

	"smd/internal/testenv"
	"smd/test/rig"
)

// Both controllers see the same data directory, as they would on a shared disk.
const debianServices = `
groups:
  - name: site
    services:
      - name: vip
        ip: {address: $VIP/24, interface: eth0}
      - name: postgres
        exec:
          command: [PGBIN/postgres, -D, $DIR/pg, -h, $VIP, -k, ""]
          user: postgres
          stop_signal: INT
        needs: [vip]
        health: [{exec: [PGBIN/pg_isready, -h, $VIP], timeout: 5s}]
      - name: lighttpd
        exec: {command: [LIGHTTPD, -D, -f, $DIR/lighttpd.conf]}
        needs: [postgres]
        health: [{http: "http://$VIP/name", timeout: 5s}]
`

const lighttpdConfig = `
server.bind = "$VIP"
server.document-root = "$DIR/" + env.SMD_NODE + "/www"
`

func TestPostgresAndLighttpdFollowTheirAddressAndLoseNoRow(t *testing.T) {
	t.Parallel()
	bin := rig.PostgreSQLBin(t)
	c := rig.New(t, rig.Options{Config: strings.NewReplacer("PGBIN", bin, "LIGHTTPD", testenv.Program(t, "lighttpd")).Replace(debianServices)})
	c.WriteFile("lighttpd.conf", lighttpdConfig)
	for _, n := range c.Controllers() {
		c.WriteFile(n.Name+"/www/name", n.Name)
	}
	c.Client.MustRun("install", "-d", "-o", "postgres", c.Path("pg"))
	c.Client.MustRun("setpriv", "--reuid=postgres", "--regid=postgres", "--clear-groups", bin+"/initdb", "--no-sync", c.Path("pg"))
	c.WriteFile("pg/pg_hba.conf", "host all all samenet trust\n")
	// Its own recovery would otherwise flush each of the new database's files.
	c.WriteFile("pg/postgresql.auto.conf", "fsync = off\nshared_buffers = 16MB\ndynamic_shared_memory_type = mmap\n")
	sql := func(statement string) string {
		return strings.TrimSpace(c.Client.MustRun(bin+"/psql", "-h", c.VIP, "-U", "postgres", "-qAtc", statement))
	}
	visit := func(n *rig.Node) {
		c.Eventually("lighttpd answers from "+n.Name, func() bool {
			code, body := c.Client.Get("http://" + c.VIP + "/name")
			return code == http.StatusOK && body == n.Name
		})
		sql("create table if not exists visits (id serial, node text); insert into visits (node) values ('" + n.Name + "')")
		c.AwaitHealthy()
	}
	first, second := c.Nodes[0], c.Nodes[1]

	c.Boot()
	visit(first)
	first.MustSmd("swact")
	visit(second)
	second.Kill()
	c.Eventually("the first is active", func() bool { return first.Status().Active() == first.Name })
	second.Boot()
	visit(first)
	if rows := sql("select string_agg(node, ' ' order by id) from visits"); rows != "controller-0 controller-1 controller-0" {
		t.Errorf("the table holds %q", rows)
	}
	first.MustSmd("service", "stop", "postgres") // so that it frees its shared memory
}
