//go:build chaos

package drivers

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"smd/internal/api"
	"smd/test/systemdbox"
)

// The unit judges by itself: all boxes share its lock, and each run notes its node, or that it met another.
const dbUnit = `[Service]
EnvironmentFile=/etc/default/smd
ExecStart=/bin/sh -c 'exec 9>$DIR/lock; flock -n 9 || echo overlap >>$DIR/runs; echo $$NODE >>$DIR/runs; exec sleep 600'
Restart=always
`

const oneDB = "groups:\n  - name: main\n    services:\n      - {name: db, systemd: {unit: db}}\n"

const longAssumption = "domains: [{name: controller, assume_stopped_after: 10m}]\n"

type site struct {
	*systemdbox.Cluster
	t *testing.T
}

func startSite(t *testing.T, services string) site {
	return startSiteWith(t, oneDB+services, systemdbox.Options{
		Units: map[string]string{"db.service": dbUnit, "vim.service": "[Service]\nExecStart=/bin/sh -c 'sleep 0.1; exit 200'\nRestart=always\n"},
	})
}

// startSiteWith boots a cluster whose db notes its runs as dbUnit does.
func startSiteWith(t *testing.T, config string, opts systemdbox.Options) site {
	t.Parallel()
	s := site{t: t, Cluster: systemdbox.StartCluster(t, config, opts)}
	t.Cleanup(func() {
		if slices.Contains(s.runs(), "overlap") {
			t.Errorf("db ran twice at once: %v", s.runs())
		}
	})
	return s
}

func (s site) runs() []string {
	runs, _ := os.ReadFile(s.Dir + "/runs")
	return strings.Fields(string(runs))
}

func (s site) await(what string, done func(api.Status) bool) {
	s.t.Helper()
	witness := s.Boxes[2]
	witness.Eventually(what, func() bool {
		var status api.Status
		out, _ := witness.Command(s.Smd, "status", "-o", "json").Output()
		return json.Unmarshal(out, &status) == nil && done(status)
	})
}

// awaitRun waits until db has been started so many times, the last on the given box, and the other stands by.
func (s site) awaitRun(count, box int, standby bool) {
	s.t.Helper()
	s.Boxes[2].Eventually("db runs on "+systemdbox.Names[box], func() bool { return len(s.runs()) >= count })
	s.await("the cluster has settled", func(status api.Status) bool {
		return !standby || len(status.Alarms) == 0 && len(status.Services) >= 2 &&
			!slices.ContainsFunc(status.Services, func(r api.Service) bool { return r.State == "initial" })
	})
	if runs := s.runs(); len(runs) != count || runs[count-1] != systemdbox.Names[box] {
		s.t.Fatalf("want run %d on %s, got %v", count, systemdbox.Names[box], runs)
	}
}

// apply applies the site's config with some words replaced. It does not wait for the nodes.
func (s site) apply(replacements ...string) (string, error) {
	text, _ := os.ReadFile(s.Dir + "/smd.yaml")
	if err := os.WriteFile(s.Dir+"/next.yaml", []byte(strings.NewReplacer(replacements...).Replace(string(text))), 0o600); err != nil {
		s.t.Fatal(err)
	}
	out, err := s.Boxes[0].Command(s.Smd, "config", "apply", "--yes", "--no-wait", s.Dir+"/next.yaml").CombinedOutput()
	return string(out), err
}

func hasAlarm(kind string) func(api.Status) bool {
	return func(status api.Status) bool {
		return slices.ContainsFunc(status.Alarms, func(a api.Alarm) bool { return a.Kind == kind })
	}
}

func signalUnit(b *systemdbox.Box, unit, signal string) {
	b.Run("systemctl", "kill", "--kill-whom=main", "--signal="+signal, unit)
}
