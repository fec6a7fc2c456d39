package dev

import (
	"encoding/json"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"smd/internal/config"
)

const site = `
cluster: edge
nodes:
  - {name: a, address: "192.0.2.1:7420", vars: {peer: 192.0.2.2}, fence: {agent: fence_ipmilan}, watchdog: {}}
  - {name: b, address: "192.0.2.2:7420", vars: {peer: 127.0.0.1}, fence: {agent: fence_ipmilan}}
  - {name: w, addresses: ["192.0.2.3:7420", "198.51.100.3:7420"], witness: true}
kubernetes: {kubeconfig: /etc/kubernetes/admin.conf}
starlingx: true
readiness: {require: [/var/lib/installer/done]}
hooks: [{name: page, on: before-swact, command: [page-someone]}]
domains: [{name: controller, checks: [{gateway: 192.0.2.254}]}]
groups:
  - name: addresses
    services:
      - {name: vip, ip: {address: 192.0.2.9/24, interface: eth0}, restart: &patient {budget: 9}}
  - name: main
    services:
      - {name: disk, exec: {command: [sleep, 1.10, 007]}}
      - {name: fs, ocf: {agent: "heartbeat:Filesystem"}, needs: [disk]}
      - {name: db, systemd: {unit: postgresql}, needs: [fs]}
      - name: app
        exec: {command: [sleep, "9"]}
        restart: *patient
        needs: [db]
        after: [vip]
        health: [{http: "http://192.0.2.9/"}, {tcp: "127.0.0.1:80"}, {tcp: "${node.peer}:80"}, {exec: ["true"]}]
`

func adapted(t *testing.T, source string) (*config.Config, []string) {
	t.Helper()
	cfg, err := config.Parse("site.yaml", []byte(source))
	if err != nil {
		t.Fatal(err)
	}
	var reserved ports
	defer reserved.release()
	text, notes, err := adapt(cfg, &reserved)
	if err != nil {
		t.Fatal(err)
	}
	cfg, err = config.Parse("adapted.yaml", text)
	if err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	return cfg, notes
}

func TestNothingThatReachesTheRealSiteIsLeft(t *testing.T) {
	cfg, notes := adapted(t, site)
	for _, n := range cfg.Nodes {
		if n.Fence != nil || n.Watchdog != nil || slices.ContainsFunc(n.Addresses, func(a string) bool { return !strings.HasPrefix(a, "127.0.0.1:") }) {
			t.Errorf("node left as %+v", n)
		}
	}
	if cfg.Kubernetes != nil || cfg.StarlingX != nil || cfg.Readiness.Gates() || len(cfg.Hooks) > 0 || len(cfg.Domains[0].Checks) > 0 {
		t.Errorf("a section is left:\n%s", cfg.Source)
	}
	for s := range cfg.Services() {
		if s.Exec == nil {
			t.Errorf("%s is left", s.Name)
		}
	}
	if app, _ := cfg.Service("app"); len(app.Health) != 2 || app.Health[0].TCP != "127.0.0.1:80" || app.Health[1].Exec == nil {
		t.Errorf("checks left: %+v", app.Health)
	}
	if all := strings.Join(notes, "\n"); !strings.Contains(all, "vip (ip), fs (ocf), db (systemd)") {
		t.Errorf("the notes do not name what was left out:\n%s", all)
	}
}

func TestWhatIsLeftKeepsItsMeaning(t *testing.T) {
	cfg, _ := adapted(t, "\ufeff"+strings.ReplaceAll(site, "\n", "\r\n"))
	app, _ := cfg.Service("app")
	if !slices.Equal(app.Needs, []string{"disk"}) || app.Restart.Budget != 9 {
		t.Errorf("app needs %v with budget %d, want [disk] and 9", app.Needs, app.Restart.Budget)
	}
	if disk, _ := cfg.Service("disk"); !slices.Equal(disk.Exec.Command, []string{"sleep", "1.10", "007"}) {
		t.Errorf("the command became %q", disk.Exec.Command)
	}
}

func TestTheSampleLosesNothing(t *testing.T) {
	before, err := Sample()
	if err != nil {
		t.Fatal(err)
	}
	after, _ := adapted(t, before.Source)
	for s := range before.Services() {
		if kept, ok := after.Service(s.Name); !ok || kept.Fingerprint() != s.Fingerprint() {
			t.Errorf("%s changed", s.Name)
		}
	}
}

func TestABusyPortIsReplaced(t *testing.T) {
	busy, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer busy.Close()
	var reserved ports
	defer reserved.release()
	first, err1 := reserved.reserve(busy.Addr().String())
	second, err2 := reserved.reserve(busy.Addr().String())
	if err1 != nil || err2 != nil || first == busy.Addr().String() || first == second {
		t.Errorf("got %s (%v) and %s (%v) beside %s", first, err1, second, err2, busy.Addr())
	}
}

func TestEveryWordOfACommandSurvives(t *testing.T) {
	awkward := []string{
		"", " ", "null", "Null", "~", "true", "no", "0x1F", "1e3", "1_000", ".inf", "-", "--flag", "- a", "a: b", "a #b", "*a", "&a", "!a", "<<", "[", "{a}",
		`"`, "'", `\`, `\n`, "a\tb", "a\n", "a\n\n b\n", "\na", "a\r\nb", "a ", "é☃😀", "\u00a0", "“a”", "\x1b[0m", "2001-01-01", "---",
	}
	command, err := json.Marshal(append([]string{"echo"}, awkward...))
	if err != nil {
		t.Fatal(err)
	}
	cfg, _ := adapted(t, `
cluster: edge
x-shared: &shared {stop_timeout: 7s, exec: {command: `+string(command)+`, env: {"null": "", "NO": no}}}
nodes: [{name: a, vars: {}}]
groups: [{name: main, services: [{<<: *shared, name: app, health: , after: []}]}]
`)
	app, _ := cfg.Service("app")
	if diff := cmp.Diff(awkward, app.Exec.Command[1:]); diff != "" {
		t.Errorf("the command changed (-before +after):\n%s\n%s", diff, cfg.Source)
	}
	if diff := cmp.Diff(map[string]string{"null": "", "NO": "no"}, app.Exec.Env); diff != "" || app.StopTimeout != 7*time.Second {
		t.Errorf("a merged key changed: %s\n%s", diff, cfg.Source)
	}
}

func TestWhatIsNotProvisionedIsLeftOut(t *testing.T) {
	cfg, _ := adapted(t, `
cluster: edge
nodes: [{name: a}]
groups:
  - name: main
    services:
      - {name: later, exec: {command: [later]}, provisioned: false}
      - {name: app, exec: {command: [app]}, needs: [later]}
  - name: spare
    provisioned: false
    services:
      - {name: other, exec: {command: [other]}}
`)
	var names []string
	for s := range cfg.Services() {
		names = append(names, s.Name)
	}
	if !slices.Equal(names, []string{"app"}) {
		t.Errorf("the services are %v", names)
	}
}
