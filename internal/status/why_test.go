package status_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"smd/internal/api"
	"smd/internal/state"
	"smd/internal/status/statustest"
)

func why(t *testing.T, c *cluster, name, node string) api.Why {
	t.Helper()
	answer, err := c.Why(api.WhyQuery{Name: name, Node: node})
	if err != nil {
		t.Fatal(err)
	}
	return answer
}

func TestTheChainOfNeeds(t *testing.T) {
	type reports = map[string]state.ServiceReport
	stopped := state.ServiceReport{Desired: state.Disabled, State: state.Disabled}
	for name, test := range map[string]struct {
		on      string
		reports reports
		query   api.WhyQuery
		want    string
	}{
		"it runs":                  {"c0", nil, api.WhyQuery{Name: "api"}, "c0: api"},
		"it has failed itself":     {"c0", reports{"api": failed}, api.WhyQuery{Name: "api"}, "c0: api"},
		"a need's need has failed": {"c0", reports{"api": waitingFor("vim"), "vim": waitingFor("db"), "db": failed}, api.WhyQuery{Name: "api"}, "c0: api vim db"},
		"a need was stopped":       {"c0", reports{"api": waitingFor("vim"), "vim": stopped, "db": failed}, api.WhyQuery{Name: "api"}, "c0: api vim"},
		"an older node names nothing that it waits for":        {"c0", reports{"api": waitingFor(""), "vim": failed}, api.WhyQuery{Name: "api"}, "c0: api vim"},
		"it waits for one that it starts after":                {"c0", reports{"web": waitingFor("api"), "api": starting}, api.WhyQuery{Name: "web"}, "c0: web api"},
		"one that it starts after is down, and not waited for": {"c0", reports{"web": starting, "api": failed}, api.WhyQuery{Name: "web"}, "c0: web"},
		"it has no active, and fails on one node":              {"c2", reports{"log": failed}, api.WhyQuery{Name: "log"}, "c2: log"},
		"a node is named": {"c1", reports{"vim": waitingFor("db"), "db": failed}, api.WhyQuery{Name: "vim", Node: "c1"}, "c1: vim db"},
	} {
		c := statustest.New(t)
		for service, report := range test.reports {
			c.SetService(test.on, service, report)
		}
		answer := why(t, c, test.query.Name, test.query.Node).Service
		got := answer.Node + ":"
		for _, link := range answer.Chain {
			got += " " + link.Name
		}
		if got != test.want || (len(answer.RootCause) > 0) != (len(answer.Chain) > 1) {
			t.Errorf("%s: got %q with %d instances of a root cause, want %q", name, got, len(answer.RootCause), test.want)
		}
	}
}

func TestWhyTakesTheAlarmsAndLastEventsOfTheServiceAndItsRootCause(t *testing.T) {
	c := statustest.New(t)
	c.SetService("c0", "api", waitingFor("vim"))
	c.SetService("c0", "vim", failed)
	c.SetLedger("c0", "vim", state.LedgerEntry{Marked: true, Quarantine: "no node is better"})
	c.SetLedger("c1", "db", state.LedgerEntry{Marked: true})
	for i := range 12 {
		c.Log(state.Event{Kind: state.EventServiceFailed, Subject: "vim", Reason: fmt.Sprint(i)})
		c.Log(state.Event{Kind: state.EventServiceFailed, Subject: "db"})
	}
	got := why(t, c, "api", "").Service
	if len(got.Alarms) != 1 || got.Alarms[0].Kind != state.AlarmCrashLoop.String() {
		t.Errorf("the alarms are %+v", got.Alarms)
	}
	if len(got.Events) != 8 || got.Events[0].Reason != "4" || got.Events[7].Reason != "11" {
		t.Errorf("the events are %+v", got.Events)
	}
}

func TestAServiceThatRunsNowhereGetsItsDomainsAlarm(t *testing.T) {
	c := statustest.New(t)
	c.Write(func(v *state.View, change *state.Change) {
		v.Domains.Put(change, statustest.Domain, state.Domain{Epoch: 7, Holder: "c1", Session: 99, Stuck: "db did not stop"})
	})
	if got := why(t, c, "vim", "").Service.Alarms; len(got) != 1 || got[0].Subject != statustest.Domain {
		t.Errorf("the alarms are %+v", got)
	}
}

func TestWhereANodeStandsInLine(t *testing.T) {
	syncing := state.Fitness{Behind: "db is data-syncing"}
	for name, test := range map[string]struct {
		change func(c *cluster)
		node   string
		place  int
		reason string
	}{
		"the active":                {func(*cluster) {}, "c0", 0, "it is the active"},
		"the first":                 {func(*cluster) {}, "c1", 1, "it is first in line"},
		"an equal":                  {func(*cluster) {}, "c2", 2, "it is number 2 in line, behind c1: it comes later in the config"},
		"one that lags":             {func(c *cluster) { c.SetFitness("c1", syncing) }, "c1", 2, "it is number 2 in line, behind c2: db is data-syncing"},
		"a locked one":              {func(c *cluster) { c.SetLock("c1", locked) }, "c1", 0, "it cannot take over: it is locked"},
		"after a barred one":        {func(c *cluster) { c.SetLock("c1", locked) }, "c2", 1, "it is first in line"},
		"not the target of a swact": {func(c *cluster) { setSwact(c, state.Stopping) }, "c1", 2, "it is number 2 in line, behind c2: the swact has another target"},
		"the last one left, which lags": {func(c *cluster) {
			c.SetLock("c2", locked)
			c.SetFitness("c1", syncing)
		}, "c1", 1, "it is first in line; only a failover goes to it, as db is data-syncing"},
		"an active that was cut off": {(*cluster).LoseQuorum, "c0", 0, "it cannot take over: it holds no lease"},
	} {
		c := statustest.New(t)
		test.change(c)
		got := why(t, c, test.node, "").Node.Standings
		if len(got) != 1 || got[0].Place != test.place || got[0].Reason != test.reason {
			t.Errorf("%s: got %+v, want place %d and %q", name, got, test.place, test.reason)
		}
	}
	if got := why(t, statustest.New(t), "w", "").Node.Standings; len(got) != 0 {
		t.Errorf("the witness stands in line: %+v", got)
	}
}

func TestWhyOfALockNamesTheJobsThatItWaitsFor(t *testing.T) {
	c := statustest.New(t)
	c.Write(func(v *state.View, change *state.Change) {
		for name, node := range map[string]string{"backup": "c1", "other": "c2"} {
			v.Jobs.Put(change, name, state.Job{Name: name, Token: name + "@2", Owner: "bob", State: state.JobRunning, Nodes: []string{node}})
			v.Claims.Put(change, name, state.Claim{Lease: 1})
		}
		v.Past.Put(change, "backup@1", state.Job{Name: "backup", Token: "backup@1", State: state.JobFailed, Ended: 1})
	})
	c.SetLock("c1", state.Lock{ID: 1, Admin: state.Locking, Phase: state.LockWaiting, By: "ann", Since: c.Now, Deadline: c.Now.Add(time.Minute)})
	node := why(t, c, "c1", "").Node
	if len(node.Jobs) != 1 || len(node.Node.Lock.Blockers) != 1 || node.Node.Lock.BetweenSteps || !strings.Contains(node.Node.Reason, "waiting for job backup") {
		t.Errorf("got %+v with the lock %+v", node, node.Node.Lock)
	}
	if runs := why(t, c, "backup", "").Job.Jobs; len(runs) != 2 || runs[0].State != "failed" || runs[1].State != "running" {
		t.Errorf("the runs of the job are %+v", runs)
	}
	c.SetLock("c0", state.Lock{ID: 1, Admin: state.Locking, Phase: state.LockWaiting, By: "ann", Since: c.Now, Deadline: c.Now.Add(time.Minute)})
	if l := why(t, c, "c0", "").Node.Node.Lock; !l.BetweenSteps {
		t.Errorf("a lock that no job holds up is %+v", l)
	}
}

func TestWhyOfAnUnknownName(t *testing.T) {
	for query, want := range map[api.WhyQuery]api.Error{
		{}:                       {Code: api.Invalid, Message: "name the service, node, domain or job to explain"},
		{Name: "vmi"}:            {Code: api.NotFound, Name: "vmi", Message: `there is no service, node, domain or job "vmi"; did you mean "vim"?`},
		{Name: "vim", Node: "w"}: {Code: api.NotFound, Name: "w", Message: `there is no controller for vim called "w"; see 'smd status --all'`},
	} {
		_, err := statustest.New(t).Why(query)
		if got, ok := errors.AsType[*api.Error](err); !ok || *got != want {
			t.Errorf("%+v gave %#v, want %+v", query, err, want)
		}
	}
}
