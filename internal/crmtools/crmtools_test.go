package crmtools

import (
	"context"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"smd/internal/api"
	"smd/internal/driver/agent/toolenv"
)

// fake is a daemon on the node a, and the environment of one action there.
type fake struct {
	env      map[string]string
	requests []api.AttributeRequest
	value    string
	// noQuorum still allows local answers. A frozen daemon gives none.
	noQuorum, absent, frozen, oldMember bool
}

func newFake(tb testing.TB) *fake {
	return &fake{value: "5", env: map[string]string{
		"SMD_NODE": "a", "SMD_SERVICE": "db", "OCF_RESOURCE_INSTANCE": "pg", toolenv.NotesVar: filepath.Join(tb.TempDir(), "notes"),
		"OCF_RESKEY_CRM_meta_notify": "true", "OCF_RESKEY_CRM_meta_promotable": "true",
	}}
}

func (f *fake) reach(ctx context.Context) error {
	if f.frozen {
		<-ctx.Done()
	}
	if f.frozen || f.absent {
		return api.Errorf(api.Unreachable, "no daemon")
	}
	return nil
}

func (f *fake) Attribute(ctx context.Context, req api.AttributeRequest) (api.Attribute, error) {
	f.requests = append(f.requests, req)
	switch err := f.reach(ctx); {
	case err != nil:
		return api.Attribute{}, err
	case req.Local:
	case f.noQuorum:
		return api.Attribute{}, api.Errorf(api.Unavailable, "no quorum")
	case f.oldMember && req.Verb != "get":
		return api.Attribute{Unsupported: "b is too old"}, nil
	}
	return api.Attribute{Value: f.value}, nil
}

func (f *fake) AgentView(ctx context.Context, _ string) (api.AgentView, error) {
	return api.AgentView{Quorum: !f.noQuorum, Members: []api.AgentMember{
		{Name: "a", Online: true, Role: "Unpromoted"}, {Name: "b", Online: true, Role: "Promoted"}, {Name: "c", Role: "Stopped"},
	}}, f.reach(ctx)
}

func (f *fake) run(line string) (code int, stdout, stderr string) {
	words := strings.Split(line, " ")
	var out, problems strings.Builder
	code = run(words[0], words[1:], f, func(name string) string { return f.env[name] }, &out, &problems)
	return code, out.String(), problems.String()
}

// stockCalls are lines from the stock agents, with the request that each makes and what it prints.
var stockCalls = []struct {
	line    string
	request api.AttributeRequest
	printed string
}{
	{"crm_master -Q -l reboot -v 10000", api.AttributeRequest{Verb: "set", Node: "a", Name: "master-pg", Value: "10000", UntilReboot: true}, ""},
	{"crm_master -l reboot -D", api.AttributeRequest{Verb: "delete", Node: "a", Name: "master-pg", UntilReboot: true}, ""},
	{"crm_master --lifetime forever --quiet --get-value --node b", api.AttributeRequest{Verb: "get", Node: "b", Name: "master-pg"}, "5\n"},
	{"crm_master --lifetime forever --node b --quiet --update -1000", api.AttributeRequest{Verb: "set", Node: "b", Name: "master-pg", Value: "-1000"}, ""},
	{"crm_attribute -p -v -INFINITY", api.AttributeRequest{Verb: "set", Node: "a", Name: "master-pg", Value: "-INFINITY", UntilReboot: true}, ""},
	{"crm_attribute -l forever -N b -n pg-data-status -G -q", api.AttributeRequest{Verb: "get", Node: "b", Name: "pg-data-status"}, "5\n"},
	{"crm_attribute -n x -l reboot", api.AttributeRequest{Verb: "get", Node: "a", Name: "x", UntilReboot: true}, "scope=status  name=x value=5\n"},
	{"crm_attribute --type crm_config --name pg_REPL_INFO -s mysql_replication -v a|f|4", api.AttributeRequest{Verb: "set", Name: "pg_REPL_INFO", Value: "a|f|4"}, ""},
	{"crm_attribute --type crm_config --name pg_REPL_INFO -s redis_replication --query -q", api.AttributeRequest{Verb: "get", Name: "pg_REPL_INFO"}, "5\n"},
	{"attrd_updater --private --lifetime reboot --name lsn --query --node b", api.AttributeRequest{Verb: "get", Node: "b", Name: "lsn", UntilReboot: true, Private: true}, `name="lsn" host="b" value="5"` + "\n"},
	{"attrd_updater -p -n gtid -U 0-1-5", api.AttributeRequest{Verb: "set", Node: "a", Name: "gtid", Value: "0-1-5", UntilReboot: true, Private: true}, ""},
	{"attrd_updater -n receiver -v normal", api.AttributeRequest{Verb: "set", Node: "a", Name: "receiver", Value: "normal", UntilReboot: true}, ""},
	{"crm_resource -B -r pg -N a -Q", api.AttributeRequest{Verb: "set", Node: "a", Name: "master-pg", Value: "-INFINITY", UntilReboot: true}, ""},
	{line: "crm_resource --resource pg --meta --get-parameter notify", printed: "true\n"},
	{line: "crm_resource --resource pg --locate", printed: "resource pg is running on: a\nresource pg is running on: b Master\n"},
	{line: "crm_node --partition", printed: "a b\n"},
	{line: "crm_node -n", printed: "a\n"},
	{line: "crm_node -q", printed: "1\n"},
	{line: "pacemakerd -$", printed: "Pacemaker 2.1.5\n"},
	{line: "cibadmin -Q", printed: `<cib crm_feature_set="3.16.2" validate-with="none"/>` + "\n"},
}

func TestTheCallsOfStockAgents(t *testing.T) {
	for _, c := range stockCalls {
		f := newFake(t)
		if code, printed, problems := f.run(c.line); code != 0 || printed != c.printed {
			t.Errorf("%s: exit %d, printed %q and %q", c.line, code, printed, problems)
		}
		var got api.AttributeRequest
		if len(f.requests) > 0 {
			got = f.requests[0]
			c.request.Service = "db"
		}
		if got != c.request {
			t.Errorf("%s asked for %+v", c.line, got)
		}
	}
}

func TestCrmMonMatchesWhatAgentsGrepFor(t *testing.T) {
	for _, line := range []string{"crm_mon -1 --output-as=xml", "crm_mon -1 --as-xml", "crm_mon -1X"} {
		_, printed, _ := newFake(t).run(line)
		for pattern, want := range map[string]int{
			`<node name="b" .* online="true"`:                  1,
			`<node name="c" .* online="true"`:                  0,
			`<node name="c" .* online`:                         1,
			`<resource id="pg" .* role="(?i:Promoted|Master)"`: 1,
			`resource.*id="pg".* role="Promoted".* active="true".* orphaned="false".* failed="false"`: 1,
		} {
			if got := len(regexp.MustCompile(pattern).FindAllString(printed, -1)); got != want {
				t.Errorf("%s matches %d times in\n%s", pattern, got, printed)
			}
		}
	}
}

func TestAnUnsetAttributeFailsItsQuery(t *testing.T) {
	f := newFake(t)
	f.value = ""
	for _, line := range []string{"crm_master -G -q", "attrd_updater -Q -n x"} {
		if code, printed, _ := f.run(line); code != exitNotSet || printed != "" {
			t.Errorf("%s: exit %d, printed %q", line, code, printed)
		}
	}
}

func TestAnUnsupportedCallFailsAndSaysSo(t *testing.T) {
	for _, line := range []string{
		"crm_mon", "crm_node -i", "cibadmin -Q --xpath //x", "cibadmin", "crm_attribute -t rsc_defaults -n x", "crm_attribute -z -n cpu", "crm_master -v 1 -D",
		"crm_resource -r other -W", "crm_resource -r pg --fail", "attrd_updater -n x", "pacemakerd", "stonith_admin --reboot b", "crm_master -v", "crm_master 5",
	} {
		f := newFake(t)
		if code, _, problems := f.run(line); code != exitUnsupported || !strings.Contains(problems, "smd does not support") || len(f.requests) > 0 {
			t.Errorf("%s: exit %d, with %q", line, code, problems)
		}
	}
}

var outages = map[string]func(*fake){
	"no quorum":       func(f *fake) { f.noQuorum = true },
	"no daemon":       func(f *fake) { f.absent = true },
	"a frozen daemon": func(f *fake) { f.frozen = true },
}

func TestAStopGoesOnWithoutTheStore(t *testing.T) {
	for name, begin := range outages {
		synctest.Test(t, func(t *testing.T) {
			f, began := newFake(t), time.Now()
			f.env[toolenv.MustFinishVar] = "1"
			begin(f)
			for _, c := range [][2]string{
				{"crm_master -v 1", ""}, {"crm_master -G -q", "1\n"}, {"crm_master -v 2", ""}, {"crm_master -G -q", "2\n"}, {"crm_node -p", "a\n"},
			} {
				if code, printed, problems := f.run(c[0]); code != 0 || printed != c[1] {
					t.Errorf("with %s, %s: exit %d, printed %q and %q", name, c[0], code, printed, problems)
				}
			}
			f.run("crm_master -D")
			if code, _, _ := f.run("crm_master -G"); code != exitNotSet {
				t.Errorf("with %s, a deleted score gives exit %d", name, code)
			}
			if _, printed, _ := f.run("crm_attribute -n other -q"); f.noQuorum != (printed == "5\n") {
				t.Errorf("with %s, another attribute is %q", name, printed)
			}
			if took := time.Since(began); took > time.Second {
				t.Errorf("with %s, the calls took %s", name, took)
			}
		})
	}
}

func TestAnyOtherActionIsToldThatNothingWasStored(t *testing.T) {
	for name, begin := range outages {
		for _, line := range []string{"crm_master -v 1", "crm_mon -1X"} {
			synctest.Test(t, func(t *testing.T) {
				f, began := newFake(t), time.Now()
				begin(f)
				if code, _, _ := f.run(line); code == 0 || time.Since(began) > patience {
					t.Errorf("with %s, %s: exit %d after %s", name, line, code, time.Since(began))
				}
				if !toolenv.Met(toolenv.Notes(f.env[toolenv.NotesVar]).Read(), toolenv.NoQuorum, toolenv.NoDaemon) {
					t.Errorf("with %s, %s left the driver no note", name, line)
				}
			})
		}
	}
}

func TestAnOlderMemberFailsNoCall(t *testing.T) {
	f := newFake(t)
	f.oldMember = true
	set, _, _ := f.run("crm_master -v 9")
	if _, printed, _ := f.run("crm_master -G -q"); set != 0 || printed != "9\n" {
		t.Errorf("the write exited with %d, and reads back as %q", set, printed)
	}
}

func FuzzTools(f *testing.F) {
	for _, c := range stockCalls {
		f.Add(c.line)
	}
	daemon := newFake(f)
	f.Fuzz(func(t *testing.T, line string) {
		daemon.requests = nil
		code, _, problems := daemon.run(line)
		if code == exitUnsupported && (problems == "" || len(daemon.requests) > 0) {
			t.Errorf("%q was refused without a word, or after a request", line)
		}
		for _, req := range daemon.requests {
			if req.Service != "db" || (req.Verb != "get" && req.Verb != "set" && req.Verb != "delete") {
				t.Errorf("%q asked for %+v", line, req)
			}
		}
	})
}
