package metrics

import (
	"flag"
	"fmt"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"smd/internal/api"
	"smd/internal/state"
	"smd/internal/testenv"
)

var update = flag.Bool("update", false, "rewrite docs/reference/metrics.md")

// busy is a node on which every metric has a series.
func busy() *prometheus.Registry {
	r := NewRecorder()
	r.Domain("controller")
	r.Swact(api.Swact{Domain: "controller", Cause: "planned", Phase: "done", Seconds: 0.07})
	r.Swact(api.Swact{Domain: "controller", Cause: "recovery", Phase: "starting"})
	r.Check("http", time.Millisecond)
	r.Renewal(time.Second, 400*time.Millisecond, 2*time.Second)
	stale := &api.Copy{Service: "vim", Node: "b", Role: "standby", Score: new(5), Position: new(uint64(7)), LagSeconds: new(12.5)}
	return r.Registry("edge", "a", func() Reading {
		return Reading{CertificateExpiry: time.Unix(2e9, 0), Status: api.Status{
			Cluster: "edge", Node: "a",
			Domains:  []api.Domain{{Name: "controller", Active: "a", Epoch: 7}},
			Nodes:    []api.Node{{Name: "a", Admin: "unlocked", Voter: true, Online: true}, {Name: "b", Admin: "locking", Voter: true, Lock: &api.Lock{}}},
			Services: []api.Service{{Name: "vim", Node: "a", Restarts: 4, Quarantined: true}, {Name: "vim", Node: "b", Restarts: 9, Copy: stale}},
			Jobs:     []api.Job{{Name: "backup-17", State: "running"}, {Name: "backup-18", State: "running"}},
			Strategy: &api.StrategySummary{Name: "patch", State: "aborting", Phase: "abort", Percent: 40},
			Alarms: []api.Alarm{
				{Kind: "crash-loop", Subject: "vim", Severity: "critical", ID: "400.001", Reason: "printed a secret"},
				{Kind: "job-stuck", Subject: "backup-17", Severity: "minor"}, {Kind: "job-stuck", Subject: "backup-18", Severity: "minor"},
			},
		}}
	})
}

func scrape() string {
	w := httptest.NewRecorder()
	Handler(busy()).ServeHTTP(w, httptest.NewRequest("GET", "/metrics", nil))
	return w.Body.String()
}

func TestAScrapeTellsOfThisNodeWithBoundedLabels(t *testing.T) {
	text := scrape()
	for _, line := range []string{
		// The view says that it is active, but it holds no lease.
		`smd_domain_active{cluster="edge",domain="controller",node="a"} 0`,
		`smd_service_restarts_total{cluster="edge",node="a",service="vim"} 4`,
		`smd_alarm{cluster="edge",id="400.001",kind="crash-loop",node="a",severity="critical",subject="vim"} 1`,
		`smd_alarm{cluster="edge",id="",kind="job-stuck",node="a",severity="minor",subject=""} 1`,
		`smd_strategy_progress_ratio{cluster="edge",node="a",phase="abort"} 0.4`,
		`smd_replica_current{cluster="edge",member="b",node="a",service="vim"} 0`,
		`smd_replica_lag_seconds{cluster="edge",member="b",node="a",service="vim"} 12.5`,
		`smd_jobs{cluster="edge",node="a",state="running"} 2`,
		`smd_store_voters_online{cluster="edge",node="a"} 1`,
		`smd_swacts_total{cause="recovery",cluster="edge",domain="controller",node="a",outcome="failed"} 1`,
		`smd_swacts_total{cause="failover",cluster="edge",domain="controller",node="a",outcome="done"} 0`,
		`smd_lease_margin_ratio_bucket{cluster="edge",node="a",le="0.25"} 1`,
	} {
		if !strings.Contains(text, line+"\n") {
			t.Errorf("no line %s", line)
		}
	}
	if strings.Contains(text, "backup-") || strings.Contains(text, "secret") {
		t.Error("a job's name or a reason is in a label")
	}
}

func TestNamesFollowPrometheusRules(t *testing.T) {
	if problems, err := testutil.GatherAndLint(busy()); err != nil || len(problems) > 0 {
		t.Errorf("%v %v", problems, err)
	}
}

func readFile(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile("../../" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestEveryMetricThatIsNamedExists(t *testing.T) {
	text := scrape()
	for _, file := range []string{"configs/prometheus/alerts.yml", "configs/prometheus/alerts_test.yml", "configs/grafana/smd.json", "docs/runbook.md"} {
		names := regexp.MustCompile(`[^:\w](smd_\w+)`).FindAllStringSubmatch(readFile(t, file), -1)
		if len(names) == 0 {
			t.Errorf("%s names no metric", file)
		}
		for _, name := range names {
			if !strings.Contains(text, "\n"+name[1]+"{") {
				t.Errorf("%s names %s, which does not exist", file, name[1])
			}
		}
	}
}

func TestEveryAlertHasARunbookEntryAndBothKindsOfCase(t *testing.T) {
	rules := readFile(t, "configs/prometheus/alerts.yml")
	cases := readFile(t, "configs/prometheus/alerts_test.yml")
	runbook := readFile(t, "docs/runbook.md")
	for _, rule := range strings.Split(rules, "- alert: ")[1:] {
		name, _, _ := strings.Cut(rule, "\n")
		for want, in := range map[string]string{
			"labels: {severity: ": rule, "summary: ": rule, "docs/runbook.md#" + strings.ToLower(name) + "\n": rule,
			"\n## " + name + "\n": runbook, "alertname: " + name + "}": cases, "alertname: " + name + "\n        exp_alerts:": cases,
		} {
			if !strings.Contains(in, want) {
				t.Errorf("%s lacks %q", name, want)
			}
		}
	}
}

func TestEveryKindOfAlarmThatTheRulesNameExists(t *testing.T) {
	for _, match := range regexp.MustCompile(`kind="(.*?)"`).FindAllStringSubmatch(readFile(t, "configs/prometheus/alerts.yml"), -1) {
		if !slices.ContainsFunc(state.AlarmKinds(), func(k state.AlarmInfo) bool { return k.Name == match[1] }) {
			t.Errorf("no kind of alarm is called %s", match[1])
		}
	}
}

func TestTheReferenceListsEveryMetric(t *testing.T) {
	all, err := busy().Gather()
	if err != nil {
		t.Fatal(err)
	}
	page := "# Metrics\n\nThese are on `/metrics`, beside Go's `go_*` and `process_*`; see [monitoring](../explanation/monitoring.md).\n" +
		"Each also has the labels `cluster` and `node`, the node that reports it.\n" +
		"`go test ./internal/metrics -update` writes this page from the code.\n\n| Metric | Type | Labels | Meaning |\n|---|---|---|---|\n"
	for _, f := range all {
		var labels []string
		for _, l := range f.Metric[0].Label {
			if l.GetName() != "cluster" && l.GetName() != "node" {
				labels = append(labels, l.GetName())
			}
		}
		if strings.HasPrefix(f.GetName(), "smd_") {
			page += fmt.Sprintf("| `%s` | %s | %s | %s |\n", f.GetName(), strings.ToLower(f.GetType().String()), strings.Join(labels, ", "), f.GetHelp())
		}
	}
	testenv.Golden(t, "../../docs/reference/metrics.md", page, *update)
}
