package smtools

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"smd/internal/api"
	"smd/internal/config"
)

const edge = `cluster: edge  # ours
nodes: [{name: controller-0}]
groups:
  - name: main
    services:
      - {name: vip, ip: {address: 10.0.0.2/24, interface: eth0}}
      - name: db
        ocf: {agent: "heartbeat:pgsql", params: {port: "1"}}
      - {name: api, exec: {command: [/bin/api]}, needs: [db]}
  - name: web
    services: [{name: nginx, lsb: {script: nginx}}]
`

// stopped returns a way to run the tools on a config file, with no daemon.
func stopped(t *testing.T, text string) (path string, sm func(args ...string) (string, int), load func() *config.Config) {
	path = filepath.Join(t.TempDir(), "smd.yaml")
	if err := os.WriteFile(path, []byte(text), 0o640); err != nil {
		t.Fatal(err)
	}
	t.Setenv("SMD_CONFIG", path)
	sm = func(args ...string) (string, int) {
		var out strings.Builder
		code := tool{args[0], api.NewClient(path + ".sock"), &out, &out}.main(t.Context(), args[1:])
		return out.String(), code
	}
	return path, sm, func() *config.Config {
		cfg, err := config.Load(path)
		if err != nil {
			t.Fatal(err)
		}
		return cfg
	}
}

func TestProvisioningEditsTheFileWhileTheDaemonIsStopped(t *testing.T) {
	_, sm, load := stopped(t, edge)
	quiet := func(args ...string) *config.Config {
		t.Helper()
		if out, code := sm(args...); out != "" || code != 0 {
			t.Fatalf("%v: exit %d: %s", args, code, out)
		}
		return load()
	}
	before := load()
	cfg := quiet("sm-deprovision", "service-group-member", "main", "db")
	if api, _ := cfg.Service("api"); len(cfg.Groups[0].Services) != 2 || len(api.Needs) != 0 {
		t.Errorf("db, or the need of it, is still there:\n%s", cfg.Source)
	}
	cfg = quiet("sm-deprovision", "service-domain-member", "controller", "web")
	if len(cfg.Groups) != 1 {
		t.Errorf("web is still there:\n%s", cfg.Source)
	}
	quiet("sm-deprovision", "service", "never-heard-of")
	quiet("sm-provision", "service", "db")
	cfg = quiet("sm-provision", "service-group", "web")
	if cfg.Hash() != before.Hash() || !strings.Contains(cfg.Source, "# ours") {
		t.Errorf("provisioning did not bring all back:\n%s", cfg.Source)
	}

	db, _ := quiet("sm-configure", "service_instance", "db", "pg", "port=5432,opts=-a -b").Service("db")
	if db.OCF.Instance != "pg" || db.OCF.Params["port"] != "5432" || db.OCF.Params["opts"] != "-a -b" {
		t.Errorf("db is %+v", db.OCF)
	}
	vip, _ := quiet("sm-configure", "service_instance", "vip", "vip", "ip=fd00::2,cidr_netmask=64,nic=bond0,arp_count=7").Service("vip")
	if vip.IP.Address != "fd00::2/64" || vip.IP.Interface != "bond0" {
		t.Errorf("vip is %+v", vip.IP)
	}
	cfg = quiet("sm-configure", "service_group", "yes", "controller", "web", "N", "2", "0", "", "")
	if cfg.Groups[1].Mode != config.AllActive {
		t.Errorf("web is %s", cfg.Groups[1].Mode)
	}
}

func TestWhatHasNoMeaningIsRefusedAndChangesNothing(t *testing.T) {
	_, sm, load := stopped(t, edge)
	for words, args := range map[string][]string{
		"from -20 to -2":         {"sm-configure", "system", "--sm_process_priority", "-1"},
		"deprovision its groups": {"sm-deprovision", "service-domain", "controller"},
		"define it there first":  {"sm-provision", "service-group-member", "web", "db"},
		"looks like a secret":    {"sm-configure", "service_instance", "db", "db", "db_password=hunter2"},
		"prefix length":          {"sm-configure", "service_instance", "vip", "vip", "ip=x,cidr_netmask=24,nic=eth0"},
		"takes no parameters":    {"sm-configure", "service_instance", "api", "api", "a=b"},
		"on one controller":      {"sm-configure", "service_group", "yes", "controller", "web", "N to 1", "1", "1", "", ""},
	} {
		if out, code := sm(args...); code != exitException || !strings.Contains(out, words) || strings.Contains(out, "hunter2") {
			t.Errorf("%v: exit %d: %s", args, code, out)
		}
	}
	if _, code := sm("sm-provision", "service-group-member", "main"); code != exitUsage {
		t.Errorf("a missing operand gave exit %d", code)
	}
	if got := load().Source; got != edge {
		t.Errorf("the file changed:\n%s", got)
	}
}
