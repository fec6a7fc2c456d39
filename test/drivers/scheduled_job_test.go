//go:build chaos

package drivers

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"smd/internal/api"
	"smd/test/rig"
	"smd/test/systemdbox"
)

// report notes each run, holds a lock that all boxes share, and lasts for as long as the file hold exists.
const report = `/bin/sh -c 'exec 9>$DIR/report-lock; flock -n 9 || echo overlap >>$DIR/reports; echo $$NODE >>$DIR/reports; ` +
	`while [ -e $DIR/hold ]; do touch $DIR/held; sleep 0.1; done; echo made'` + "\nEnvironmentFile=/etc/default/smd"

// The files are those of the page, with a job that is due every second.
func TestTheScheduledJobOfTheManualRunsOnlyOnTheActive(t *testing.T) {
	page := rig.RepoText(t, "docs/howto/scheduled-job.md")
	text := strings.NewReplacer("02:30", "*:*:*\nAccuracySec=10ms", "/usr/local/bin/make-report", report).Replace(page)
	blocks := regexp.MustCompile("(?s)```\\w+\n(.*?)```").FindAllStringSubmatch(text, -1)
	s := startSiteWith(t, oneDB+blocks[2][1], systemdbox.Options{
		Units: map[string]string{"db.service": dbUnit, "report.timer": blocks[0][1], "report.service": blocks[1][1]},
	})
	first, second := s.Boxes[0], s.Boxes[1]
	awaitRunsOn := func(nodes ...string) {
		t.Helper()
		var ran []string
		first.Eventually("the job has run on "+nodes[len(nodes)-1], func() bool {
			reports, _ := os.ReadFile(s.Dir + "/reports")
			ran = slices.Compact(strings.Fields(string(reports)))
			return len(ran) >= len(nodes)
		})
		if !slices.Equal(ran, nodes) {
			t.Fatalf("it ran on %v, not on %v", ran, nodes)
		}
	}
	hold := func() {
		first.Run("sh", "-c", "cd "+s.Dir+"; rm -f held; touch hold")
		first.Eventually("a run is under way", func() bool { return rig.Exists(s.Dir + "/held") })
	}
	s.awaitRun(1, 0, true)
	second.Run("systemctl", "start", "report.service")
	awaitRunsOn("controller-0")

	hold()
	first.Run(s.Smd, "swact", "--yes", "--no-wait")
	s.await("the swact waits for the run", func(status api.Status) bool {
		return slices.ContainsFunc(status.Domains, func(d api.Domain) bool { return d.Swact != nil && strings.Contains(d.Swact.WaitingFor, "report") })
	})
	first.Run("rm", s.Dir+"/hold")
	awaitRunsOn("controller-0", "controller-1")

	// With the daemon frozen the lease lapses, and only the guard can end the run.
	s.awaitRun(2, 1, true)
	hold()
	signalUnit(second, "smd", "STOP")
	s.awaitRun(3, 0, false)
	first.Run("flock", "--nonblock", s.Dir+"/report-lock", "true")
	// The run that was cut short bars the next for its time to live.
	first.Run(s.Smd, "job", "cancel", "report", "--force", "--yes")
	awaitRunsOn("controller-0", "controller-1", "controller-0")
}
