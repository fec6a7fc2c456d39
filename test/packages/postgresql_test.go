//go:build chaos

package packages

import (
	"testing"

	"smd/internal/testenv"
	"smd/test/rig"
	"smd/test/systemdbox"
)

// postgreSQLSteps are those of docs/howto/postgresql.md, for one node that has only loopback.
const postgreSQLSteps = `
chmod 755 /var/lib
install -d -o postgres -g postgres /var/lib/postgresql /run/postgresql # Debian's package makes these.
install -d -o postgres -g postgres -m 700 /var/lib/postgresql/smd
sed -E '/name: (controller-1|witness)/d; s/10.0.0.10/127.0.0.1/; s/eth0/lo/' /usr/share/smd/postgresql/smd.yaml >/etc/smd/smd.yaml
(umask 077; echo 0123456789abcdef0123 >/etc/smd/postgresql.password)
/usr/share/smd/postgresql/smd-postgresql init
systemctl enable --now smd
`

// runPostgreSQLExample checks the example's default paths, which the tests in test/databases must change.
func runPostgreSQLExample(t *testing.T, shared, deb string) {
	t.Helper()
	testenv.Program(t, "pg_ctlcluster")
	h := systemdbox.Start(t, systemdbox.Options{Writable: []string{shared}})
	h.Run("sh", "-ec", privateRoot+"rm -rf /etc/postgresql", "-", h.Dir, "controller-0", rig.RepoFile(t, ""))
	h.Run("dpkg", "--log=/dev/null", "--install", deb)
	h.Run("sh", "-ec", postgreSQLSteps)
	h.Eventually("the database takes a write", func() bool {
		return h.Command("setpriv", "--reuid=postgres", "--regid=postgres", "--init-groups", "createuser", "app").Run() == nil
	})
	h.Run("systemctl", "stop", "smd")
}
