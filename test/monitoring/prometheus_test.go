//go:build chaos

// Package monitoring tests --http with a real Prometheus and a real browser.
package monitoring

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"smd/internal/testenv"
	"smd/test/rig"
)

const vimConfig = `
groups:
  - name: main
    services:
      - name: postgres
        exec: {command: [$STANDIN]}
        health: [{exec: ["true"], interval: 1s}]
      - name: vim
        exec: {command: [$STANDIN]}
        needs: [postgres]
        restart: {budget: 1, stable_after: 2s, retry: 2s}
      - name: vim-api
        exec: {command: [$STANDIN]}
        needs: [vim]
`

func TestTheRulesPassTheirCases(t *testing.T) {
	t.Parallel()
	for _, args := range [][]string{{"test", "rules", "alerts_test.yml"}, {"check", "config", "prometheus.yml"}} {
		cmd := exec.Command(testenv.Program(t, "promtool"), args...)
		cmd.Dir = rig.RepoFile(t, "configs/prometheus")
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Errorf("promtool %v: %v\n%s", args, err, out)
		}
	}
}

type prometheus struct {
	t    *testing.T
	host *rig.Host
}

// startPrometheus runs the shipped rules and scrape example, with the cluster's targets and a faster pace.
func startPrometheus(t *testing.T, c *rig.Cluster) prometheus {
	var targets []string
	for _, n := range c.Nodes {
		targets = append(targets, fmt.Sprintf("%q", n.HTTP))
	}
	config := strings.NewReplacer("15s", "500ms", "alerts.yml", rig.RepoFile(t, "configs/prometheus/alerts.yml")).Replace(rig.RepoText(t, "configs/prometheus/prometheus.yml"))
	config = regexp.MustCompile(`targets: .*`).ReplaceAllLiteralString(config, "targets: ["+strings.Join(targets, ", ")+"]")
	c.Client.Spawn(testenv.Program(t, "prometheus"), "--config.file", c.WriteFile("prometheus.yml", config),
		"--storage.tsdb.path", c.Path("tsdb"), "--web.listen-address", "127.0.0.1:9090")
	return prometheus{t, c.Client}
}

// query returns the labels of each series, or else what went wrong.
func (p prometheus) query(expr string) (series []map[string]string, problem string) {
	var answer struct {
		Data struct {
			Result []struct{ Metric map[string]string }
		}
	}
	code, body := p.host.Get("http://127.0.0.1:9090/api/v1/query?query=" + url.QueryEscape(expr))
	if code != http.StatusOK || json.Unmarshal([]byte(body), &answer) != nil {
		return nil, fmt.Sprint(code, " ", body)
	}
	for _, r := range answer.Data.Result {
		series = append(series, r.Metric)
	}
	return series, ""
}

func (p prometheus) await(expr string, want int) (series []map[string]string) {
	p.t.Helper()
	var problem string
	if !rig.Poll(rig.Patience, func() bool {
		time.Sleep(100 * time.Millisecond) // a query is dear
		series, problem = p.query(expr)
		return problem == "" && len(series) == want
	}) {
		p.t.Fatalf("%s gives %v, want %d series %s", expr, series, want, problem)
	}
	return series
}

func TestPrometheusPagesOnceForACrashLoopAndNeverForASwact(t *testing.T) {
	t.Parallel()
	c := rig.New(t, rig.Options{Config: vimConfig})
	p := startPrometheus(t, c)
	c.Boot()
	c.AwaitHealthy()
	const everFired = `max by (alertname, subject, severity) (max_over_time(ALERTS{alertstate="firing"}[1h]))`
	p.await(`smd_healthy == 1`, 3)
	p.await(`ALERTS`, 0)

	c.Active().MustSmd("swact")
	p.await(`smd_swacts_total{cause="planned", outcome="done"} == 1`, 3)
	p.await(`smd_domain_active{node="controller-1"} == 1 and smd_domain_epoch == 2`, 1)
	p.await(`ALERTS`, 0) // none is even on its way to firing
	p.await(everFired, 0)

	c.Break("vim", 100*time.Millisecond)
	p.await(`ALERTS{alertstate="firing", alertname="SmdCrashLoop", subject="vim", severity="critical"}`, 1)
	p.await(`smd_swacts_total{cause="recovery"} == 1`, 3)
	p.await(`smd_service_quarantined == 1`, 1)
	c.Mend("vim")
	p.await(`ALERTS`, 0)
	p.await(everFired, 1)

	for _, histogram := range []string{"lease_renewal", "store_commit", "store_fsync"} {
		p.await("smd_"+histogram+"_duration_seconds_count > 0", 3)
	}
	p.await(`smd_check_duration_seconds_count{kind="exec"} > 0`, 2)
	p.await(`smd_certificate_expiry_timestamp_seconds > time()`, 3)
	checkDashboard(t, p)
}

// checkDashboard runs each panel's queries. Only those about trouble that is over may be empty.
func checkDashboard(t *testing.T, p prometheus) {
	var dashboard struct {
		Panels []struct {
			Title   string
			Targets []struct{ Expr string }
		}
	}
	if err := json.Unmarshal([]byte(rig.RepoText(t, "configs/grafana/smd.json")), &dashboard); err != nil {
		t.Fatal(err)
	}
	for _, panel := range dashboard.Panels {
		found := 0
		for _, target := range panel.Targets {
			series, problem := p.query(strings.NewReplacer("$cluster", "test", "$__rate_interval", "1m").Replace(target.Expr))
			found += len(series)
			if problem != "" {
				t.Errorf("panel %q: %s", panel.Title, problem)
			}
		}
		if found == 0 && len(panel.Targets) > 0 && panel.Title != "Alarms" && panel.Title != "Age of locks" {
			t.Errorf("panel %q is empty", panel.Title)
		}
	}
}
