package smtools

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"smd/internal/config"
)

const duplex = `cluster: starlingx
starlingx: true
nodes:
  - {name: controller-0, address: 10.0.0.3, watchdog: {device: /dev/watchdog1}, vars: {unit: 0}}
  - {name: controller-1, address: 10.0.0.4, watchdog: {device: /dev/watchdog1}, vars: {unit: 1}}
  - {name: witness, address: 10.0.0.5, witness: true}
groups:
  - name: controller-services
    services:
      - name: oam-ipv4
        ocf: {agent: "heartbeat:IPaddr2", params: {ip: 10.1.0.2, nic: eth0, mode: 0755}}
      - {name: management-ipv6, ip: {address: "fd00::2/64", interface: eth1}}
      - {name: drbd-pg, ocf: {agent: "linbit:drbd", promotable: true}}
      - {name: etcd, lsb: {script: etcd, env: {ARGS: -v}}}
  - name: storage-services
    provisioned: false
    services: [{name: ceph-osd, lsb: {script: ceph}}]
`

// puppet returns a way to run a command on a controller, which must succeed.
func puppet(t *testing.T) (path string, run func(node string, args ...string) *config.Config) {
	path, sm, load := stopped(t, duplex)
	return path, func(node string, args ...string) *config.Config {
		t.Helper()
		t.Setenv("SMD_NODE", node)
		if out, code := sm(args...); code != 0 {
			t.Fatalf("%q: exit %d: %s", args, code, out)
		}
		return load()
	}
}

func on(cfg *config.Config, node, service string) *config.Service {
	s, _ := cfg.ForNode(node).Service(service)
	return s
}

func TestWhatOnlyTunesSMSucceedsAndChangesNothing(t *testing.T) {
	_, run := puppet(t)
	for _, args := range [][]string{
		{"sm-configure", "system", "--sm_process_priority", "-10"},
		{"sm-configure", "system", "--sm_client_port=2224", "--sm_server_port=2124"},
		{"sm-configure", "system", "--cpe_mode", "duplex-direct"},
		{"sm-configure", "interface", "controller", "admin-interface", "", "10.0.0.3", "2222", "2223", "", "2222", "2223", "--apply"},
		{"sm-provision", "service-domain-interface", "controller", "admin-interface"},
		{"sm-deprovision", "service-domain-interface", "controller", "admin-interface", "--apply"},
		{"sm-provision", "service-domain", "controller"},
		{"sm-provision", "service-group-member", "controller-services", "of-a-later-release"},
		{"sm-configure", "service_instance", "of-a-later-release", "x", "a=b"},
		{"sm-configure", "service_group", "no", "controller", "controller-services", "N + M", "1", "1", "controller-aggregate", "directory-services"},
		{"sm-notify", "-s", "drbd-pg", "-e", "sync-start"},
		{"sm-notify", "--no-such-flag"},
	} {
		if cfg := run("controller-0", args...); cfg.Source != duplex {
			t.Fatalf("%q changed the file:\n%s", args, cfg.Source)
		}
	}
}

func TestBadFlagsOfSystemAreUsageErrors(t *testing.T) {
	_, sm, _ := stopped(t, duplex)
	for _, flags := range [][]string{{"--cpe_mode", "simplex"}, {"--cpe_mode"}, {"--sm_", "1"}, {"extra"}} {
		if out, code := sm(append([]string{"sm-configure", "system"}, flags...)...); code != exitUsage {
			t.Errorf("%q: exit %d: %s", flags, code, out)
		}
	}
}

func TestPuppetsFormsReachTheServices(t *testing.T) {
	_, run := puppet(t)
	instance := func(operands ...string) *config.Config {
		return run("controller-1", append([]string{"sm-configure", "service_instance"}, operands...)...)
	}
	cfg := instance("drbd-pg", "drbd-pg:1", "drbd_resource=pg,options=noatime,nodiratime,url=http://k, ")
	want := map[string]string{"drbd_resource": "pg", "options": "noatime,nodiratime", "url": "http://k, "}
	if s := on(cfg, "controller-0", "drbd-pg"); s.OCF.Instance != "drbd-pg:0" || !maps.Equal(s.OCF.Params, want) {
		t.Errorf("drbd-pg is %+v", s.OCF)
	}
	cfg = instance("etcd", "etcd", "config=/etc/etcd/etcd.conf,user=root")
	if env := on(cfg, "controller-1", "etcd").LSB.Env; !maps.Equal(env, map[string]string{"ARGS": "-v", "config": "/etc/etcd/etcd.conf", "user": "root"}) {
		t.Errorf("etcd has %q", env)
	}
	for _, lifetime := range []string{"forever", "0"} {
		cfg = instance("management-ipv6", "management-ipv6", "ip=fd00::2,cidr_netmask=64,nic=eth1,preferred_lft="+lifetime)
		if ip := on(cfg, "controller-1", "management-ipv6").IP; ip.Source != (lifetime == "forever") {
			t.Errorf("with preferred_lft=%s the address is %+v", lifetime, ip)
		}
	}
	cfg = run("controller-1", "sm-configure", "service_group", "yes", "controller", "storage-services", "N", "2", "0", "", "")
	if len(cfg.Groups) != 1 {
		t.Error("service_group provisioned a group")
	}
	cfg = run("controller-1", "sm-provision", "service-group", "storage-services", "--apply")
	if len(cfg.Groups) != 2 || cfg.Groups[1].Mode != config.AllActive {
		t.Errorf("the groups are %+v", cfg.Groups)
	}
}

// Each controller ends up with what its own Puppet said last, as if it had SM's database to itself.
func TestACommandChangesOnlyItsOwnController(t *testing.T) {
	controllers := []string{"controller-0", "controller-1"}
	rapid.Check(t, func(t *rapid.T) {
		source := duplex
		first := map[string]string{"ip": "10.1.0.2", "nic": "eth0", "mode": "0755"}
		want := map[string]map[string]string{controllers[0]: first, controllers[1]: first}
		for range rapid.IntRange(1, 3).Draw(t, "commands") {
			node := rapid.SampledFrom(controllers).Draw(t, "node")
			params := rapid.MapOf(rapid.SampledFrom([]string{"nic", "mode", "dc"}), rapid.SampledFrom([]string{"eth0", "0755", "a,b", "null"})).Draw(t, "params")
			params["ip"] = "10.1.0.2"
			var pairs []string
			for _, key := range slices.Sorted(maps.Keys(params)) {
				pairs = append(pairs, key+"="+params[key])
			}
			var err error
			source, err = edited("config", source, site{node, controllers}, configureInstance([]string{"oam-ipv4", "oam-ipv4", strings.Join(pairs, ",")}).make)
			if err != nil {
				t.Fatal(err)
			}
			want[node] = params
		}
		cfg, _ := config.Parse("config", []byte(source))
		for _, node := range controllers {
			got := on(cfg, node, "oam-ipv4").OCF.Params
			maps.DeleteFunc(got, func(_, value string) bool { return value == "" })
			if !maps.Equal(got, want[node]) {
				t.Fatalf("%s has %q, want %q, in:\n%s", node, got, want[node], source)
			}
		}
		if maps.Equal(want[controllers[0]], want[controllers[1]]) && strings.Contains(source, "oam-ipv4.") {
			t.Fatalf("the controllers agree, and still have values of their own:\n%s", source)
		}
	})
}

func TestOnlyTheLastWordOnEachThingWaitsForAStart(t *testing.T) {
	path, run := puppet(t)
	run("controller-0", "sm-deprovision", "service", "etcd")
	run("controller-0", "sm-configure", "service_instance", "etcd", "etcd", "")
	after := run("controller-0", "sm-provision", "service-group-member", "controller-services", "etcd")
	p, err := readPending(path)
	if err != nil || len(p.Commands) != 2 || p.Commands[1].Tool != "sm-provision" || p.Before != digestOf(duplex) || p.After != digestOf(after.Source) {
		t.Fatalf("%v: %+v", err, p)
	}
	if err := replace(path, after.Source+"# by hand\n"); err != nil {
		t.Fatal(err)
	}
	run("controller-0", "sm-deprovision", "service", "etcd")
	if p, _ := readPending(path); p.Before != "" {
		t.Error("the file still counts as made by commands alone, so an edit by hand would be overwritten")
	}
}

func TestAToolRefusesToGuessItsController(t *testing.T) {
	_, sm, _ := stopped(t, duplex)
	t.Setenv("SMD_NODE", "witness")
	if out, code := sm("sm-deprovision", "service", "etcd"); code != exitException || !strings.Contains(out, "SMD_NODE") {
		t.Errorf("exit %d: %s", code, out)
	}
}
