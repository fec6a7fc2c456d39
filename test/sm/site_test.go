//go:build chaos

package sm

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"smd/internal/starlingx/smdb"
	"smd/internal/starlingx/smtools"
	"smd/internal/testenv"
	"smd/test/rig"
)

// StarlingX's flag files.
const (
	configured = "/etc/platform/.initial_config_complete"
	goEnabled  = "/var/run/goenabled"
	nodeLocked = "/var/persist/mtc/.node_locked"
	unhealthy  = "/var/run/.sm_node_unhealthy"
	degraded   = "/var/run/.sm_degraded"
)

// site is two controllers with fence agents and a witness, on the imported topology, beside a real Keystone.
type site struct {
	*rig.Cluster
	t        *testing.T
	keystone *keystone
	// token is mtce's and sysinv's.
	token string
}

// newSite installs everything, and starts only Keystone.
func newSite(t *testing.T) *site {
	t.Helper()
	c := rig.New(t, rig.Options{Name: "starlingx", Fences: true})
	s := &site{Cluster: c, t: t, keystone: startKeystone(t, c)}
	s.token = s.keystone.token("admin", inProject)
	rig.Must(t, os.MkdirAll(c.Path("fm"), 0o755))
	rig.Must(t, os.MkdirAll(c.Path("bin"), 0o755))
	for _, name := range append(smtools.Names(), "smd") {
		rig.Must(t, os.Symlink(rig.Binary(t), c.Path("bin/"+name)))
	}
	text := s.importConfig()
	c.WriteFile("smd.yaml", text)
	for _, n := range c.Nodes {
		n.ConfigFile = c.WriteFile(n.Name+"/root/etc/smd/smd.yaml", text)
		n.Env = append(n.Env, "OCF_ROOT="+c.Path("ocf"), "FM_DIR="+c.Path("fm"), "SMD_CONFIG="+n.ConfigFile, "SMD_NODE="+n.Name)
		c.WriteFile(n.Name+"/root/etc/sm-api/sm-api.conf",
			fmt.Sprintf("[DEFAULT]\nsm_api_port=7777\nsm_api_bind_ip=%s\n[keystone_authtoken]\nauth_url=%s\n", n.IP, s.keystone.url))
		rig.Must(t, os.MkdirAll(s.file(n, "/usr/local/bin"), 0o755))
		rig.Must(t, os.MkdirAll(s.file(n, "/var/run"), 0o755))
		rig.Must(t, os.Symlink(rig.Build(t, "./test/sm/fmclient"), s.file(n, "/usr/local/bin/fmClientCli")))
	}
	return s
}

// importConfig fills in only what the import asks for: the addresses, and a fence agent in place of each watchdog.
func (s *site) importConfig() string {
	query := func(sql string) []string {
		return strings.Fields(s.Client.MustRun(testenv.Program(s.t, "sqlite3"), s.Path("sm.db"), sql))
	}
	query(".read " + s.WriteFile("sm.sql", rig.ReadFile(s.t, "testdata/controller.sql")))
	for _, name := range query("SELECT NAME FROM SERVICES") {
		agent := rig.ReadFile(s.t, "testdata/daemon-agent")
		if name == "drbd-pg" {
			agent = rig.ReadFile(s.t, "testdata/agent")
		}
		s.WriteFile("ocf/resource.d/site/"+name, agent)
	}
	rig.Must(s.t, os.Symlink(s.Path("ocf/resource.d/site"), s.Path("init.d")))

	text := s.Nodes[0].MustSmd("import", "sm-db", s.Path("sm.db"))
	for _, n := range s.Nodes {
		text = strings.Replace(text, "address: "+smdb.Blank, "address: "+n.Address, 1)
		fence := regexp.MustCompile(`(fence: .*)\}`).FindStringSubmatch(s.Header(n))
		if !n.Witness {
			text = strings.Replace(text, "watchdog: {device: "+smdb.Blank+"}", fence[1], 1)
		}
	}
	return strings.Replace(text, "starlingx: true", `starlingx: {root: "$DIR/${node.name}/root"}`, 1)
}

// file is where a node has one of StarlingX's paths.
func (s *site) file(n *rig.Node, path string) string { return s.Path(n.Name + "/root" + path) }

func (s *site) touch(n *rig.Node, paths ...string) {
	for _, path := range paths {
		s.WriteFile(n.Name+"/root"+path, "")
	}
}

func (s *site) has(n *rig.Node, path string) bool { return rig.Exists(s.file(n, path)) }

// shell runs a script with SM's tools on the path.
func (s *site) shell(n *rig.Node, script string) string {
	s.t.Helper()
	return n.MustRun("sh", "-ec", "PATH="+s.Path("bin")+":$PATH\n"+script)
}

// puppet gives a command of each form that StarlingX's manifest has, as it does at each boot before SM starts.
func (s *site) puppet(n *rig.Node, nic string) {
	s.t.Helper()
	s.shell(n, strings.NewReplacer("NIC", nic, "UNIT", strconv.Itoa(slices.Index(s.Nodes, n))).Replace(`
sm-configure system --sm_process_priority -10
sm-configure system --sm_client_port=2224 --sm_server_port=2124
sm-configure system --cpe_mode duplex
sm-configure interface controller oam-interface "" 10.10.10.3 2222 2223 10.10.10.4 2222 2223
sm-provision service-domain-interface controller admin-interface
sm-configure service_instance oam-ipv4 oam-ipv4 "ip=10.10.10.2,cidr_netmask=24,nic=NIC,arp_count=7"
sm-provision service-group-member oam-services oam-ipv4
sm-provision service-group-member controller-services management-ipv4
sm-deprovision service-group-member controller-services management-ipv6
sm-provision service-group-member controller-services cert-alarm
sm-deprovision service-group-member controller-services guest-agent --apply
sm-configure service_instance drbd-pg drbd-pg:UNIT drbd_resource=drbd-pgsql
sm-configure service_instance pg-fs pg-fs "device=/dev/drbd0,options=noatime,nodiratime,fstype=ext4"
sm-configure service_instance etcd etcd "config=/etc/etcd/etcd.conf,user=root"
sm-configure service_group yes controller vim-services 'N + M' 1 1 controller-aggregate directory-services
sm-configure service_group yes controller storage-services N 2 0 "" ""
`))
}

// startProcess starts sm or sm-api, and waits for the pid file that pmon would.
func (s *site) startProcess(n *rig.Node, name string, flags ...string) *rig.Process {
	s.t.Helper()
	p := n.SpawnSmd(append([]string{"starlingx", name}, flags...)...)
	s.t.Cleanup(func() {
		if s.t.Failed() {
			s.t.Logf("%s on %s:\n%s", name, n, p.Output())
		}
	})
	s.Eventually(name+" has written its pid file", func() bool {
		text, _ := os.ReadFile(s.file(n, "/var/run/"+name+".pid"))
		return string(text) == fmt.Sprintln(p.PID)
	})
	return p
}

// pmonStop kills the process of a pid file, as pmon does.
func (s *site) pmonStop(n *rig.Node, name string, p *rig.Process) {
	s.t.Helper()
	if got := rig.ReadFile(s.t, s.file(n, "/var/run/"+name+".pid")); got != fmt.Sprintln(p.PID) {
		s.t.Fatalf("%s.pid has %q", name, got)
	}
	p.Signal(syscall.SIGKILL)
	p.Wait()
}

// powerOff also empties what is in memory on a real controller.
func (s *site) powerOff(n *rig.Node) {
	s.t.Helper()
	n.Kill()
	rig.Must(s.t, os.RemoveAll(s.file(n, "/var/run")))
	rig.Must(s.t, os.Mkdir(s.file(n, "/var/run"), 0o755))
	rig.Must(s.t, os.RemoveAll(s.Path("ocf/resource.d/site/"+n.Name+".drbd-pg")))
	rig.Must(s.t, os.RemoveAll(s.Path("fm/up."+n.Name)))
}

// request calls a controller's sm-api from that controller, as mtce and sysinv do.
func (s *site) request(at *rig.Node, token, method, path, body string) answer {
	s.t.Helper()
	return call(s.t, at.Host, method, "http://"+at.IP+":7777"+path, body, "X-Auth-Token", token)
}

// reply has the fields that mtce and sysinv read.
type reply struct {
	Origin, Hostname, Admin, Oper string
	Swactable                     string   `json:"swactable_services"`
	Code                          string   `json:"error_code"`
	Details                       string   `json:"error_details"`
	Impact                        []string `json:"impact_service_list"`
}

func command(origin, action, admin, oper, avail string) string {
	return fmt.Sprintf(`{"origin":%q,"action":%q,"admin":%q,"oper":%q,"avail":%q}`, origin, action, admin, oper, avail)
}

// mtce sends one command twice, as it does when it misses an answer. Both must succeed.
func (s *site) mtce(at, host *rig.Node, action, admin, oper, avail string) {
	s.t.Helper()
	s.Note("mtce on %s says of %s: %s %s %s %s", at, host, action, admin, oper, avail)
	for range 2 {
		a := s.request(at, s.token, http.MethodPatch, "/v1/servicenode/"+host.Name, command("mtce", action, admin, oper, avail))
		if r := decode[reply](s.t, a); r.Code != "0" || r.Origin != "sm" || r.Hostname != host.Name || r.Admin != admin || r.Oper != oper {
			s.t.Fatalf("%s: %s", action, a)
		}
	}
}

func (s *site) query(at, host *rig.Node) reply {
	s.t.Helper()
	return decode[reply](s.t, s.request(at, s.token, http.MethodGet, "/v1/servicenode/"+host.Name, ""))
}

// preCheck is sysinv's, and must get the code and have the words in its details.
func (s *site) preCheck(at, host *rig.Node, action, code, words string) reply {
	s.t.Helper()
	a := s.request(at, s.token, http.MethodPatch, "/v1/servicenode/"+host.Name, command("sysinv", action+"-pre-check", "unknown", "unknown", ""))
	r := decode[reply](s.t, a)
	if r.Code != code || !strings.Contains(r.Details, words) {
		s.t.Fatalf("the %s pre-check of %s should give %s with %q: %s", action, host, code, words, a)
	}
	return r
}

// fm returns the lines of the fault manager's alarms or logs that have all the words.
func (s *site) fm(table string, words ...string) []string {
	text, _ := os.ReadFile(filepath.Join(s.Path("fm"), table))
	return slices.DeleteFunc(slices.Collect(strings.Lines(string(text))), func(line string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(line, word) })
	})
}

func (s *site) awaitFM(table string, words ...string) {
	s.t.Helper()
	if !rig.Poll(rig.Patience, func() bool { return len(s.fm(table, words...)) > 0 }) {
		s.t.Fatalf("none of the fault manager's %s has %q:\n%s", table, words, strings.Join(s.fm(table), ""))
	}
}

// awaitWell also waits for the standby's copy to be in step, without which a swact is refused.
func (s *site) awaitWell() {
	s.t.Helper()
	s.AwaitHealthy()
	for _, n := range s.Controllers() {
		n.Await("all is well", rig.AllIsWell)
	}
}

func (s *site) awaitNoAlarms() {
	s.t.Helper()
	s.awaitWell()
	if !rig.Poll(rig.Patience, func() bool { return len(s.fm("alarms")) == 0 }) {
		s.t.Fatalf("the fault manager's alarms are not cleared:\n%s", strings.Join(s.fm("alarms"), ""))
	}
}

// runsOn counts the runs of all services on a node so far.
func (s *site) runsOn(n *rig.Node) (count int) {
	for _, run := range s.Runs("*") {
		if run.Node == n.Name {
			count++
		}
	}
	return count
}
