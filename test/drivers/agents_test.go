//go:build chaos

package drivers

import (
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"smd/internal/config"
	"smd/internal/driver"
	"smd/internal/guard"
	. "smd/internal/guard/guardtest"
	"smd/internal/guard/wire"
	"smd/internal/testenv"
	"smd/test/rig"
)

func stock(t *testing.T, agent string, params map[string]string) config.Service {
	testenv.Program(t, "/usr/lib/ocf/resource.d/heartbeat/"+agent)
	s := config.Service{Name: "it", Domain: Domain, StartTimeout: time.Minute, StopTimeout: time.Minute}
	s.OCF = &config.OCF{Provider: "heartbeat", Type: agent, Params: params}
	return s
}

// cycle takes a service up and down, and asks a witness other than its agent whether it is there.
func cycle(t *testing.T, d *Daemon, s config.Service, present string) {
	t.Helper()
	if err := guard.Preflight(s); err != nil {
		t.Error(err)
	}
	d.Do(driver.Probe, s, driver.Absent)
	d.Do(driver.Start, s, driver.Running)
	sh(t, present)
	d.Do(driver.Probe, s, driver.Running)
	d.Do(driver.Stop, s, driver.Absent)
	sh(t, "! { "+present+"; }")
	d.Do(driver.Probe, s, driver.Absent)
}

func TestStockDummy(t *testing.T) {
	if !isolated(t) {
		return
	}
	cycle(t, armed(t), stock(t, "Dummy", nil), "test -e /run/resource-agents/Dummy-it.state")
}

func TestStockIPaddr2(t *testing.T) {
	if !isolated(t) {
		return
	}
	cable(t)
	d := armed(t)
	cycle(t, d, stock(t, "IPaddr2", map[string]string{"ip": "192.0.2.2", "nic": "eth0", "cidr_netmask": "24", "arp_count": "1"}), "ip addr show eth0 | grep 192.0.2.2/24")

	own := stock(t, "IPaddr2", map[string]string{"ip": "192.0.2.3", "nic": "eth0", "cidr_netmask": "24", "arp_count": "1"})
	own.Domain = ""
	cycle(t, d, own, "ip addr show eth0 | grep 192.0.2.3/24")

	wrong := stock(t, "IPaddr2", map[string]string{"ipp": "192.0.2.2"})
	if r := d.Try(driver.Start, wrong); !r.Hopeless || !strings.Contains(r.Reason, `did you mean "ip"`) || !strings.Contains(r.Said, "IP address (the ip parameter) is mandatory") {
		t.Errorf("got %+v", r)
	}
	d.Do(driver.Stop, wrong, driver.Absent)
}

func TestStockFilesystem(t *testing.T) {
	if !isolated(t) {
		return
	}
	sh(t, "mkdir /run/data")
	_ = os.Setenv("MODPROBE", "true") // the agent must load nothing into the machine's kernel
	d, s := armed(t), stock(t, "Filesystem", map[string]string{"device": "tmpfs", "directory": "/run/data", "fstype": "tmpfs"})
	cycle(t, d, s, "grep ' /run/data ' /proc/mounts")

	d.Do(driver.Start, s, driver.Running)
	user := d.Shell("user", "exec sleep 120")
	user.Exec.Dir = "/run/data"
	d.Do(driver.Start, user, driver.Running)
	d.Extend(0)
	Eventually(t, "the lapse unmounts it", func() bool { return !strings.Contains(sh(t, "cat /proc/mounts"), " /run/data ") })
}

func TestStockFilesystemRefusesExt4OnEveryNode(t *testing.T) {
	if !isolated(t) {
		return
	}
	sh(t, "mkdir /run/data; touch /run/disk")
	_ = os.Setenv("MODPROBE", "true")
	d, s := armed(t), stock(t, "Filesystem", map[string]string{"device": "/run/disk", "directory": "/run/data", "fstype": "ext4"})
	s.Domain = ""
	if r := d.Try(driver.Start, s); !r.Hopeless || !strings.Contains(r.Said, "NOT cluster-aware") {
		t.Errorf("the agent did not refuse: %+v", r)
	}
}

func TestStockAnything(t *testing.T) {
	if !isolated(t) {
		return
	}
	d, s := armed(t), stock(t, "anything", map[string]string{"binfile": "/bin/sleep", "cmdline_options": "987", "pidfile": "/run/it.pid"})
	s.OCF.PIDFile = "/run/it.pid"
	cycle(t, d, s, "pgrep -f '^/bin/sleep 987' || pgrep -f '^[^ ]*sh -c nohup /bin/sleep'")

	pid := d.Do(driver.Start, s, driver.Running).PID
	if pid == 0 {
		t.Fatal("the pid file was not read")
	}
	_ = syscall.Kill(pid, syscall.SIGKILL)
	d.Event(wire.Ended)
	d.Do(driver.Stop, s, driver.Absent)
}

func TestStockPgsql(t *testing.T) {
	if !isolated(t) {
		return
	}
	bin := rig.PostgreSQLBin(t)
	sh(t, "install -d -o postgres /run/pg /run/postgresql; cd /; setpriv --reuid postgres "+bin+"/initdb --no-sync -A trust /run/pg")
	s := stock(t, "pgsql", map[string]string{"pgctl": bin + "/pg_ctl", "psql": bin + "/psql", "pgdata": "/run/pg"})
	s.OCF.PIDFile = "/run/pg/postmaster.pid"
	cycle(t, armed(t), s, bin+"/psql -U postgres -c 'select 1'")
}

func TestStockStatefulIsPromotedAndDemoted(t *testing.T) {
	if !isolated(t) {
		return
	}
	d, s := armed(t), stock(t, "Stateful", map[string]string{"state": "/run/role"})
	s.OCF.Promotable = true
	d.Do(driver.Start, s, driver.Running)
	d.Do(driver.Probe, s, driver.Running)
	d.Do(driver.Promote, s, driver.Promoted)
	d.Do(driver.Probe, s, driver.Promoted)
	d.Extend(0)
	Eventually(t, "the lapse demotes it", func() bool { role, _ := os.ReadFile("/run/role"); return string(role) == "slave\n" })
	d.Do(driver.Stop, s, driver.Absent)
}

func TestStockInitScript(t *testing.T) {
	if !isolated(t) {
		return
	}
	// The script makes its own directories, which must not be the machine's.
	sh(t, "mount -t tmpfs log /var/log; mount -t tmpfs cache /var/cache")
	s := config.Service{Name: "web", Domain: Domain, LSB: &config.LSB{Script: testenv.Program(t, "/etc/init.d/lighttpd"), PIDFile: "/run/lighttpd.pid"}}
	cycle(t, armed(t), s, "ss -ltn | grep ':80 '")
}

func TestExecRunsAsAnotherUser(t *testing.T) {
	if !isolated(t) {
		return
	}
	testenv.Program(t, "systemd-notify")
	d := armed(t)
	s := d.Shell("a", "echo $(id -un) $(id -Gn) $USER >/dev/stdout; systemd-notify --ready; exec sleep 120")
	s.Exec.User = "nobody"
	s.Exec.Group = "daemon"
	s.Exec.Dir = "/"
	s.Exec.Notify = true
	pid := d.Do(driver.Start, s, driver.Running).PID
	Eventually(t, "it has printed", func() bool { return d.Output("a") != "" })
	if got := d.Output("a"); got != "nobody daemon nogroup nobody\n" {
		t.Errorf("it printed %q", got)
	}
	_ = syscall.Kill(d.Hello.PID, syscall.SIGKILL)
	Eventually(t, "it dies with the guard", func() bool { return !Alive(pid) })
}
