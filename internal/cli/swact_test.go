package cli

import (
	"strings"
	"testing"

	"smd/internal/api"
)

func TestASwactEndsAsItsOutcome(t *testing.T) {
	steps := []api.SwactStep{{Node: "controller-0", Action: "stop 2 services", Seconds: 0.012}}
	for _, c := range []struct {
		outcome   api.Swact
		timeout   string
		code      int
		says      string
		cancelled bool
	}{
		{api.Swact{ID: 5, Phase: "done", To: "controller-1", Steps: steps}, "1m", 0, "12ms  controller-0: stop 2 services", false},
		{api.Swact{ID: 5, Phase: "failed", Reason: "vim did not start"}, "1m", 1, "vim did not start", false},
		{api.Swact{ID: 5, Phase: "waiting", Reason: "job backup"}, "500ms", 1, "nothing moved", true},
		{api.Swact{ID: 5, Phase: "starting"}, "500ms", 3, "may still finish", false},
		{api.Swact{ID: 6, Phase: "done"}, "1m", 3, "another swact", false},
	} {
		d := serveStatus(t, healthyCluster("vim"))
		d.outcome = c.outcome
		d.outcome.Domain = "controller"
		if r := d.smd("swact", "--timeout", c.timeout); r.code != c.code || !strings.Contains(r.err, c.says) || (len(d.cancelled) > 0) != c.cancelled {
			t.Errorf("%+v gave %+v, and cancelled %v", c.outcome, r, d.cancelled)
		}
	}
}

func TestASwactNamesAServiceThatStaysDown(t *testing.T) {
	for node, warns := range map[string]bool{"controller-0": true, "controller-1": false} {
		d := serveStatus(t, inCrashLoop(healthyCluster("vim"), "vim"))
		d.outcome = api.Swact{ID: 5, Domain: "controller", Phase: "done", To: node}
		if r := d.smd("swact"); r.code != 0 || strings.Contains(r.err, "smd why vim") != warns {
			t.Errorf("to %s: %+v", node, r)
		}
	}
}

func TestAPromptComesOnlyOnATerminalAndPinsTheMove(t *testing.T) {
	d := serveStatus(t, healthyCluster("vim"))
	answering := func(answer string) func(*app) {
		return func(a *app) { a.interactive, a.in = true, strings.NewReader(answer) }
	}
	if r := d.smdAs(answering("\n"), "swact"); r.code != 1 || len(d.swacts) != 0 {
		t.Errorf("without a yes: %+v, and %d swacts", r, len(d.swacts))
	}
	d.smdAs(answering("y\n"), "swact", "--no-wait")
	if len(d.swacts) != 1 || d.swacts[0].From != "controller-0" || d.swacts[0].To != "controller-1" {
		t.Errorf("after a yes: %+v", d.swacts)
	}
	for _, r := range []transcript{d.smdAs(answering(""), "swact", "--no-wait", "--yes"), d.smd("swact", "--no-wait")} {
		if r.code != 0 || strings.Contains(r.err, "[y/N]") {
			t.Errorf("got %+v", r)
		}
	}
}
