//go:build chaos

// Package packages follows docs/tutorial.md with the real .deb, on hosts that are boxes.
package packages

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"smd/internal/starlingx/smtools"
	"smd/internal/testenv"
	"smd/test/rig"
	"smd/test/systemdbox"
)

const config = `cluster: edge
nodes:
  - {name: controller-0, address: "127.0.0.1:7420"}
  - {name: controller-1, address: "127.0.0.1:7421"}
  - {name: witness, address: "127.0.0.1:7422", witness: true}
groups:
  - name: web-services
    services:
      - {name: web, systemd: {unit: web.service}}
`

// privateRoot lets a box write to its own /usr and /etc, in memory, and hides the checkout.
// $1 is the box's directory, $2 its host name and $3 the checkout.
const privateRoot = `
for dir in usr etc; do
	mkdir -p /run/overlay/$dir/upper /run/overlay/$dir/work /run/overlay/$dir/root
	mount -t overlay -o lowerdir=/$dir,upperdir=/run/overlay/$dir/upper,workdir=/run/overlay/$dir/work overlay /run/overlay/$dir/root
done
for own in etc/default etc/systemd/system; do mount --bind /$own /run/overlay/etc/root/${own#etc/}; done
mount --bind "$1/units" /run/overlay/usr/root/lib/systemd/system
for dir in usr etc; do mount --rbind /run/overlay/$dir/root /$dir; done
mount -t tmpfs hidden "$3"
rm -rf /etc/smd /etc/dpkg/dpkg.cfg.d
mkdir -p /var/lib/dpkg/updates /var/lib/dpkg/info && touch /var/lib/dpkg/status
hostname "$2"
`

func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	out, err := exec.Command(testenv.Program(t, program), args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s", program, args, err, out)
	}
	return string(out)
}

func only(t *testing.T, pattern string) string {
	t.Helper()
	found, _ := filepath.Glob(pattern)
	if len(found) != 1 {
		t.Fatalf("%s matches %q", pattern, found)
	}
	return found[0]
}

func expect(t *testing.T, what, got, want string) {
	t.Helper()
	if got != want {
		t.Fatalf("%s is %q, want %q", what, got, want)
	}
}

func TestTheInstalledPackageRunsACluster(t *testing.T) {
	testenv.Root(t)
	testenv.Program(t, "dpkg")
	shared := t.TempDir()
	run(t, "make", "-C", rig.RepoFile(t, ""), "package", "DIST="+shared, "SMD="+rig.Binary(t))
	deb := only(t, shared+"/*.deb")
	checkContents(t, run(t, "dpkg-deb", "--contents", deb))
	checkContents(t, run(t, "rpm", "--query", "--list", "--package", "--dbpath", t.TempDir(), only(t, shared+"/*.rpm")))
	expect(t, "what the .deb breaks", run(t, "dpkg-deb", "--field", deb, "Breaks"), "systemd (<< 244)\n")
	expect(t, "the .rpm's conflicts", run(t, "rpm", "--query", "--conflicts", "--package", "--dbpath", t.TempDir(), only(t, shared+"/*.rpm")), "sm-tools\nsystemd < 244\n")
	if err := os.WriteFile(shared+"/smd.yaml", []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}

	runPostgreSQLExample(t, shared, deb)

	names := []string{"controller-0", "controller-1", "witness"}
	options := systemdbox.Options{Writable: []string{shared}, Units: map[string]string{"web.service": "[Service]\nExecStart=/bin/sleep infinity\n"}}
	install := []string{"dpkg", "--log=/dev/null", "--install", deb}
	var hosts []*systemdbox.Box
	for i, name := range names {
		h := systemdbox.Start(t, options)
		hosts = append(hosts, h)
		options.Network = fmt.Sprintf("/proc/%d/ns/net", h.PID())
		h.Run("sh", "-ec", privateRoot, "-", h.Dir, name, rig.RepoFile(t, ""))
		h.Run(install...)
		for _, unit := range []string{"smd", "smd-guard"} {
			expect(t, unit+" after the install", h.Show(unit, "LoadState")+" "+h.Show(unit, "ActiveState"), "loaded inactive")
		}
		expect(t, "smd at boot", h.Show("smd", "UnitFileState"), "disabled")
		if i == 0 {
			h.Run("smd", "validate", "/usr/share/smd/example.yaml")
			h.Run("smd", "certs", "init", "--config", shared+"/smd.yaml", "--out", shared+"/tls")
		}
		h.Run("cp", shared+"/smd.yaml", "/etc/smd/smd.yaml")
		h.Run("cp", "-rp", shared+"/tls/"+name, "/etc/smd/tls")
	}
	for _, h := range hosts {
		h.Run("systemctl", "enable", "--now", "smd")
	}
	first, second, witness := hosts[0], hosts[1], hosts[2]
	awaitActive := func(active, other *systemdbox.Box) {
		t.Helper()
		active.Eventually("web runs", func() bool { return active.Run("sm-query", "service", "web") == "web is enabled-active-" })
		expect(t, "web on the two", active.Show("web", "ActiveState")+" "+other.Show("web", "ActiveState"), "active inactive")
	}
	awaitHealthy := func() {
		t.Helper()
		witness.Eventually("all is well", func() bool { return witness.Command("smd", "status", "--check").Run() == nil })
	}
	awaitHealthy()
	awaitActive(first, second)
	witness.Run("smd", "swact")
	awaitActive(second, first)

	// An upgrade, and the restart that completes it, leave the service and the config alone.
	web, daemon := second.Show("web", "MainPID"), second.Show("smd", "MainPID")
	second.Run(install...)
	expect(t, "the daemon after an upgrade", second.Show("smd", "MainPID"), daemon)
	second.Run("systemctl", "restart", "smd")
	awaitHealthy()
	expect(t, "web after an upgrade", second.Show("web", "MainPID"), web)

	second.Run("dpkg", "--log=/dev/null", "--purge", "smd")
	expect(t, "the guard after a removal", second.Show("smd-guard", "ActiveState"), "inactive")
	awaitActive(first, second)
	second.Run("cmp", shared+"/smd.yaml", "/etc/smd/smd.yaml")
	second.Run("systemctl", "start", "web")
	expect(t, "web, started without smd", second.Show("web", "ActiveState"), "active")
}

func checkContents(t *testing.T, listing string) {
	t.Helper()
	want := []string{"/usr/bin/smd", "/usr/lib/systemd/system/smd.service", "/usr/lib/systemd/system/smd-guard.service",
		"/usr/share/man/man1/smd.1.gz", "/usr/share/bash-completion/completions/smd", "/usr/share/smd/example.yaml"}
	want = append(want, "/usr/share/smd/postgresql/smd-postgresql", "/usr/share/smd/postgresql/smd.yaml")
	want = append(want, "/usr/share/smd/redis/smd-redis", "/usr/share/smd/redis/smd.yaml")
	for _, tool := range smtools.Names() {
		want = append(want, "/usr/bin/"+tool)
	}
	listing = strings.ReplaceAll(listing, " -> smd\n", "\n")
	for _, path := range want {
		if !strings.Contains(listing, path+"\n") {
			t.Errorf("the package lacks %s", path)
		}
	}
	if strings.Contains(listing, "/etc/smd/smd.yaml") {
		t.Error("the package would replace the config")
	}
}

func TestInstallFollowsPrefixAndKeepsTheConfig(t *testing.T) {
	root := t.TempDir()
	run(t, "install", "-D", "/dev/null", root+"/etc/smd/smd.yaml")
	run(t, "make", "-C", rig.RepoFile(t, ""), "install", "DESTDIR="+root, "PREFIX=/opt/ha", "SMD="+rig.Binary(t))
	run(t, "cmp", "/dev/null", root+"/etc/smd/smd.yaml")
	run(t, root+"/opt/ha/bin/sm-dump", "--help")
	run(t, "test", "-x", root+"/opt/ha/share/smd/postgresql/smd-postgresql")
	run(t, "grep", "-F", "[/opt/ha/share/smd/postgresql/smd-postgresql, run]", root+"/opt/ha/share/smd/postgresql/smd.yaml")
	run(t, "test", "-x", root+"/opt/ha/share/smd/redis/smd-redis")
	run(t, "grep", "-F", "[/opt/ha/share/smd/redis/smd-redis, run]", root+"/opt/ha/share/smd/redis/smd.yaml")
	if units := run(t, "grep", "-rh", "^Exec", root+"/opt/ha/lib/systemd/system"); !strings.Contains(units, "=/opt/ha/bin/smd run") || strings.Contains(units, "/usr/bin/smd") {
		t.Errorf("the units run:\n%s", units)
	}
}
