//go:build chaos

package packages

import (
	"strings"
	"testing"

	"smd/internal/testenv"
	"smd/test/rig"
	"smd/test/systemdbox"
)

// simplex sets up one controller. Its Keystone is not there, since no request gets as far.
const simplex = `
mkdir -p /etc/platform /etc/sm-api
printf '[DEFAULT]\nsm_api_bind_ip=127.0.0.1\n[keystone_authtoken]\nauth_url=http://127.0.0.1:5000\n' >/etc/sm-api/sm-api.conf
chmod 400 /etc/sm-api/sm-api.conf
cat >/etc/smd/smd.yaml <<'END'
cluster: starlingx
starlingx: true
nodes: [{name: controller-0}]
groups:
  - name: oam-services
    services:
      - {name: postgres, exec: {command: [sleep, infinity]}}
      - {name: haproxy, exec: {command: [sleep, infinity]}, provisioned: false}
END
`

func TestPmonsStopAndStartOfSMRestartNoService(t *testing.T) {
	testenv.Root(t)
	testenv.Program(t, "dpkg")
	shared := t.TempDir()
	run(t, "make", "-C", rig.RepoFile(t, ""), "package", "package-starlingx", "DIST="+shared, "SMD="+rig.Binary(t))
	h := systemdbox.Start(t, systemdbox.Options{Writable: []string{shared}})
	h.Run("sh", "-ec", privateRoot, "-", h.Dir, "controller-0", rig.RepoFile(t, ""))
	h.Run("dpkg", "--log=/dev/null", "--install", only(t, shared+"/smd_*.deb"), only(t, shared+"/smd-starlingx_*.deb"))
	h.Run("sh", "-ec", simplex)

	// pmon wants its pid files although the node is not ready.
	h.Run("systemctl", "start", "sm", "sm-api")
	pidFile := func(process string) string {
		return h.Run("sed", "-n", "s/^pidfile = //p", "/usr/share/starlingx/pmon.d/"+process+".conf")
	}
	for _, process := range []string{"sm", "sm-api"} {
		expect(t, process+".pid", h.Run("cat", pidFile(process)), h.Show(process, "MainPID"))
	}
	expect(t, "a request without a token", h.Run("curl", "-so", "/dev/null", "-w", "%{http_code}", "http://127.0.0.1:7777/v1/services"), "401")
	h.Eventually("the node is not ready", func() bool { return strings.Contains(h.Run("smd", "alarms"), "node-not-ready") })
	h.Run("touch", "/etc/platform/.initial_config_complete", "/var/run/.goenabled")
	awaitRunning := func(service string) (pid string) {
		h.Eventually(service+" runs", func() bool { return strings.Contains(h.Run("sm-query", "service", service), "enabled-active") })
		return h.Run("sh", "-ec", `sm-dump --pid | awk '$1 == "`+service+`" {print $4}'`)
	}
	postgres, daemon := awaitRunning("postgres"), h.Show("smd", "MainPID")

	// Puppet's change of the OAM address goes like this.
	for _, process := range []string{"sm-api", "sm"} {
		h.Run("sh", "-ec", `kill -KILL "$(cat "$1")"`, "-", pidFile(process))
		h.Eventually(process+" stays stopped", func() bool { return h.Show(process, "ActiveState") == "failed" })
	}
	h.Run("sm-provision", "service-group-member", "oam-services", "haproxy")
	expect(t, "haproxy before the start", h.Run("sm-query", "service", "haproxy"), "haproxy is disabled.")
	h.Run("systemctl", "restart", "sm")
	h.Run("systemctl", "restart", "sm-api")
	awaitRunning("haproxy")
	h.Eventually("all is well", func() bool { return h.Command("smd", "status", "--check").Run() == nil })
	expect(t, "sm-notify's complaint", h.Run("sh", "-ec", "/usr/local/sbin/sm-notify -s postgres -e sync-end 2>&1"), "")

	h.Run("dpkg", "--log=/dev/null", "--remove", "smd-starlingx")
	expect(t, "sm after the removal", h.Show("sm", "ActiveState"), "inactive")
	expect(t, "postgres", awaitRunning("postgres"), postgres)
	expect(t, "the daemon", h.Show("smd", "MainPID"), daemon)
}
