package smdb

import (
	"database/sql"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"smd/internal/config"
	"smd/internal/testenv"
)

var update = flag.Bool("update", false, "rewrite the golden file")

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// sample makes the database of testdata/sm.sql, changes it, and keeps it open as a running SM does.
func sample(t *testing.T, changes string) string {
	path := filepath.Join(t.TempDir(), "sm?.db")
	db := must(sql.Open("sqlite", "file:"+strings.ReplaceAll(path, "?", "%3f")))
	t.Cleanup(func() { db.Close() })
	must(db.Exec("PRAGMA synchronous = OFF;" + string(must(os.ReadFile("testdata/sm.sql"))) + changes))
	return path
}

func fillIn(t *testing.T, r Result) *config.Config {
	t.Helper()
	text := r.Config
	for _, value := range []string{"10.0.0.3", "/dev/watchdog1", "10.0.0.4", "/dev/watchdog1", "10.0.0.5"} {
		text = strings.Replace(text, Blank, value, 1)
	}
	c, err := config.Parse("smd.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestImportPrintsAConfigThatIsValidOnlyOnceFilledIn(t *testing.T) {
	r := must(Import(t.Context(), sample(t, ""), Options{}))
	got := fmt.Sprintf("%s\n-- fill in\n%s\n\n-- not carried\n%s\n", r.Config, strings.Join(r.FillIn, "\n"), strings.Join(r.NotCarried, "\n"))
	testenv.Golden(t, "testdata/imported.txt", got, *update)
	_, err := config.Parse("smd.yaml", []byte(r.Config))
	if err == nil || strings.Count(err.Error(), "<FILL IN>") != strings.Count(r.Config, Blank) {
		t.Errorf("not every blank is refused: %v", err)
	}
	database, _ := fillIn(t, r).Service("database")
	if want := map[string]string{"db_password": `a "b" #c`, "mode": "0755"}; !maps.Equal(database.OCF.Params, want) {
		t.Errorf("params %q", database.OCF.Params)
	}
}

func TestWhatIsNotProvisionedIsDefinedAndDoesNotRun(t *testing.T) {
	r := must(Import(t.Context(), sample(t, ""), Options{}))
	c := fillIn(t, r)
	for _, name := range []string{"spare", "address6"} {
		if _, runs := c.Service(name); runs || !strings.Contains(r.Config, "- name: "+name+"\n") {
			t.Errorf("%s runs (%t), or is not defined", name, runs)
		}
	}
	if disk, _ := c.ForNode("controller-1").Service("disk"); disk.OCF.Instance != "disk:1" {
		t.Errorf("the second controller's instance is %s", disk.OCF.Instance)
	}
}

func TestAllTakesWhatIsNotProvisioned(t *testing.T) {
	c := fillIn(t, must(Import(t.Context(), sample(t, ""), Options{All: true})))
	disk, _ := c.Service("disk")
	if _, ok := c.Service("spare"); !ok || len(disk.StartAfter) != 2 {
		t.Errorf("spare is there: %t; disk starts after %q", ok, disk.StartAfter)
	}
}

func TestSimplexHasNoBlanks(t *testing.T) {
	r := must(Import(t.Context(), sample(t, "UPDATE SERVICE_DOMAIN_MEMBERS SET REDUNDANCY_MODEL = 'N', N_ACTIVE = 1, M_STANDBY = 0;"), Options{}))
	if c, err := config.Parse("smd.yaml", []byte(r.Config)); err != nil || len(c.Nodes) != 1 {
		t.Errorf("%v\n%s", err, r.Config)
	}
}

func TestNothingIsDroppedInSilence(t *testing.T) {
	for change, want := range map[string]string{
		"DELETE FROM SERVICE_ACTIONS WHERE SERVICE_NAME = 'tunnel'":                                         "no OCF or LSB agent starts [tunnel]",
		"DELETE FROM SERVICE_ACTIONS WHERE SERVICE_NAME = 'tunnel' AND ACTION = 'audit-enabled'":            "did not audit while they ran, since smd does [tunnel]",
		"DELETE FROM SERVICE_GROUP_MEMBERS WHERE SERVICE_NAME = 'tunnel'":                                   "in no group, which SM does not run either [tunnel]",
		"UPDATE SERVICE_ACTIONS SET PLUGIN_COMMAND = 'halt' WHERE ACTION = 'disable'":                       "tunnel halt",
		"UPDATE SERVICE_ACTIONS SET PLUGIN_NAME = 'other' WHERE ACTION = 'disable'":                         "tunnel disable",
		"UPDATE SERVICE_ACTIONS SET PLUGIN_PARAMETERS = 'a=b' WHERE ACTION = 'disable'":                     "differ between actions",
		"UPDATE SERVICE_DOMAIN_MEMBERS SET NAME = 'other' WHERE SERVICE_GROUP_NAME = 'extra-services'":      "cross domains [watcher enable after database]",
		"UPDATE SERVICE_DOMAIN_MEMBERS SET REDUNDANCY_MODEL = 'N to 1' WHERE N_ACTIVE = 2":                  "now active-standby [web-services]",
		"INSERT INTO SERVICE_DEPENDENCY VALUES ('action', 'mount', 'enable', 'tunnel', 'disabled')":         "mount enable after tunnel is disabled",
		"INSERT INTO SERVICE_DEPENDENCY VALUES ('action', 'address', 'enable', 'tunnel', 'enabled-active')": "dependency cycle",
		"UPDATE SERVICE_INSTANCES SET INSTANCE_NAME = 'x' || char(10, 27) || 'y: z'":                        `but is "x\n\x1by: z"`,
	} {
		r := must(Import(t.Context(), sample(t, change), Options{}))
		if said := fmt.Sprint(r.FillIn, r.NotCarried); !strings.Contains(said, want) {
			t.Errorf("%s\nsaid %s", change, said)
		}
	}
}

func TestARunningDatabaseIsReadWholeAndLeftUntouched(t *testing.T) {
	running := sample(t, "PRAGMA journal_mode = WAL; UPDATE SERVICES SET PID_FILE = '/only/in/the/log';")
	// As after a crash: SQLite would fold this log into the database, and remove it.
	dir := t.TempDir()
	for _, suffix := range []string{"", "-wal"} {
		must(0, os.WriteFile(dir+"/sm.db"+suffix, must(os.ReadFile(running+suffix)), 0o600))
	}
	contents := func() map[string]string {
		files := map[string]string{}
		for _, e := range must(os.ReadDir(dir)) {
			files[e.Name()] = string(must(os.ReadFile(filepath.Join(dir, e.Name()))))
		}
		return files
	}
	before := contents()
	if r := must(Import(t.Context(), dir+"/sm.db", Options{})); !strings.Contains(r.Config, "/only/in/the/log") {
		t.Error("the write-ahead log was ignored")
	}
	if !maps.Equal(before, contents()) {
		t.Error("the import changed the database's directory")
	}
}

func TestOtherFilesGetAClearError(t *testing.T) {
	file := func(data []byte) string {
		path := filepath.Join(t.TempDir(), "file")
		must(0, os.WriteFile(path, data, 0o600))
		return path
	}
	for path, want := range map[string]string{
		file(nil):                         "not an SQLite database",
		file([]byte("cluster: edge\n")):   "not an SQLite database",
		"testdata/sm.sql":                 "it is SQL text",
		"testdata":                        "is a directory",
		"testdata/absent":                 "no such file",
		sample(t, "DROP TABLE SERVICES"):  "not SM's: it has no table SERVICES",
		sample(t, "DELETE FROM SERVICES"): "no provisioned service",
		sample(t, "ALTER TABLE SERVICES DROP COLUMN PROVISIONED"): "no column PROVISIONED",
		file(must(os.ReadFile(sample(t, "")))[:6000]):             "damaged",
	} {
		if _, err := Import(t.Context(), path, Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// Whatever a parameter holds, it comes back as one value and adds nothing to the config.
func FuzzParameterValue(f *testing.F) {
	for _, seed := range []string{"a,b", "", "null", "~", "x\ny: z", "“x”", "[a", "é\u2028", "- a", "1_0"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		if strings.ContainsAny(value, "=\x00\ufffd") || strings.Contains(value, "${node.") || len(value) > 1000 {
			t.Skip()
		}
		w := &writer{}
		w.WriteString("cluster: c\nnodes: [{name: a}]\ngroups:\n  - name: g\n    services:\n")
		w.service(&config.Service{Name: "s", OCF: &config.OCF{Provider: "a", Type: "b", Params: new(importer).parameters("s", "k="+value+",z=1")}}, false)
		s, _ := fillIn(t, Result{Config: w.String()}).Service("s")
		if want := map[string]string{"k": value, "z": "1"}; !maps.Equal(s.OCF.Params, want) {
			t.Errorf("got %q", s.OCF.Params)
		}
	})
}
