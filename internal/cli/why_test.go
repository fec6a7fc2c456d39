package cli

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	"smd/internal/api"
	"smd/internal/state"
	"smd/internal/status/statustest"
)

func TestWhyExplainsANodeAndAJob(t *testing.T) {
	c := statustest.New(t)
	c.SetFitness("c1", state.Fitness{Behind: "db is data-syncing"})
	c.SetService("c0", "vim", state.ServiceReport{Desired: state.EnabledActive, State: state.Enabling, Reason: "it is slow", Said: "disk full"})
	s := c.Status()
	s.Jobs = []api.Job{{Name: "backup", State: "running", Owner: "ann", Nodes: []string{"c1"}}}
	d := serveStatus(t, s)
	for name, want := range map[string]string{
		"c1":     "domain controller: it is number 2 in line, behind c2: db is data-syncing",
		"backup": "backup  running  ann",
		"vim":    "it is slow: “disk full”",
	} {
		if r := d.smd("why", name); r.code != 0 || !strings.Contains(r.out, want) {
			t.Errorf("smd why %s lacks %q: %+v", name, want, r)
		}
	}
	for name, keys := range map[string]string{
		"vim":    "service node reason instances chain root_cause domain",
		"c1":     "node jobs standings",
		"backup": "jobs",
	} {
		var answer map[string]json.RawMessage
		if err := json.Unmarshal([]byte(d.smd("why", name, "-o", "json").out), &answer); err != nil {
			t.Fatal(err)
		}
		for key := range strings.FieldsSeq(keys + " quorum age_seconds alarms events") {
			if answer[key] == nil {
				t.Errorf("the JSON of smd why %s lacks %s", name, key)
			}
		}
	}
}

// oldDaemon answers as one that has no /v1/why does.
type oldDaemon struct{ *fakeDaemon }

func (oldDaemon) Why(context.Context, api.WhyQuery) (api.Why, error) {
	return api.Why{}, api.Errorf(api.NotFound, "no such operation")
}

func TestWhyNamesTheWayOutWhenTheDaemonIsOlder(t *testing.T) {
	d := &fakeDaemon{status: healthyCluster("vim")}
	d.serve(t, oldDaemon{d})
	if r := d.smd("why", "vim"); r.code != 1 || !strings.Contains(r.err, "systemctl restart smd") {
		t.Errorf("got %+v", r)
	}
}
