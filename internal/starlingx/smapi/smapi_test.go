package smapi

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"smd/internal/api"
	"smd/internal/starlingx/hostlock"
	"smd/internal/starlingx/keystone"
)

// fakeDaemon notes each change that it is asked for.
type fakeDaemon struct {
	status api.Status
	err    error
	calls  []string
	// onPreview runs at a dry run of a lock.
	onPreview func() api.Lock
}

func (f *fakeDaemon) Status(context.Context, api.StatusQuery) (api.Status, error) {
	return f.status, f.err
}

func (f *fakeDaemon) Swact(_ context.Context, r api.SwactRequest) (api.Swact, error) {
	if !r.DryRun {
		f.calls = append(f.calls, fmt.Sprintf("swact %s force=%t", r.From, r.Force))
	}
	return api.Swact{}, nil
}

func (f *fakeDaemon) Lock(_ context.Context, r api.LockRequest) (api.Lock, error) {
	if r.DryRun {
		return f.onPreview(), nil
	}
	f.calls = append(f.calls, "lock")
	return api.Lock{}, nil
}

func (f *fakeDaemon) Unlock(context.Context, api.LockRequest) (api.Lock, error) {
	f.calls = append(f.calls, "unlock")
	return api.Lock{}, nil
}

func (f *fakeDaemon) Bar(_ context.Context, r api.BarRequest) ([]api.Bar, error) {
	f.calls = append(f.calls, fmt.Sprintf("bar failover=%t", r.AllowFailover))
	return nil, nil
}

func (f *fakeDaemon) Unbar(context.Context, api.UnbarRequest) ([]api.Bar, error) {
	f.calls = append(f.calls, "unbar")
	return nil, nil
}

type fixture struct {
	*Server
	daemon *fakeDaemon
	// software is the answer of the software manager.
	software string
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{software: `{"in_sync": true}`}
	others := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/v1/software/in_sync_controller" {
			fmt.Fprint(w, f.software)
			return
		}
		fmt.Fprintf(w, `{"token": {"expires_at": "2100-01-01T00:00:00Z", "roles": [{"name": "admin"}],
			"catalog": [{"type": "usm", "endpoints": [{"interface": "internal", "url": "http://%s"}]}]}}`, r.Host)
	}))
	t.Cleanup(others.Close)
	f.daemon = &fakeDaemon{onPreview: func() api.Lock { return api.Lock{} }, status: api.Status{
		Node:    "c0",
		Domains: []api.Domain{{Name: "controller", Active: "c0"}},
		Nodes:   []api.Node{{Name: "c0", Online: true, Admin: unlocked}, {Name: "c1", Online: true, Admin: unlocked}, {Name: "w", Role: api.RoleWitness}},
		Groups: []api.Group{
			{Name: "vim-services", Node: "c0", Domain: "controller", Desired: "active", State: "active"},
			{Name: "vim-services", Node: "c1", Domain: "controller", Desired: "disabled", State: "unknown"},
			{Name: "directory-services", Node: "c1", Desired: "active", State: "active"},
		},
		Services: []api.Service{
			{Name: "open-ldap", Node: "c0", Group: "directory-services", Impact: "critical", State: "enabled-active"},
			{Name: "open-ldap", Node: "c1", Group: "directory-services", Impact: "critical", State: "enabled-active"},
		},
	}}
	f.Server = &Server{
		Daemon: f.daemon, Tokens: keystone.NewChecker(others.URL, time.Minute),
		Locks: hostlock.Announcements(t.TempDir()), Logger: slog.New(slog.DiscardHandler),
	}
	return f
}

func (f *fixture) do(method, path, body string) (int, string) {
	request := httptest.NewRequest(method, path, strings.NewReader(body))
	request.Header.Set("X-Auth-Token", "token")
	answer := httptest.NewRecorder()
	f.ServeHTTP(answer, request)
	return answer.Code, answer.Body.String()
}

// send takes the action, admin, oper and avail as four words.
func (f *fixture) send(host, words string) (int, string) {
	w := append(strings.Fields(words), "", "", "")
	body, _ := json.Marshal(command{"mtce", w[0], w[1], w[2], w[3]})
	return f.do(http.MethodPatch, "/v1/servicenode/"+host, string(body))
}

func TestTheFieldsSetTheStates(t *testing.T) {
	for words, want := range map[string]string{
		"lock locked disabled online":       "bar failover=true, lock",
		"event locked disabled offline":     "bar failover=true, lock",
		"lock unlocked disabled available":  "bar failover=true",
		"event unlocked disabled intest":    "bar failover=true, unlock",
		"event unlocked disabled failed":    "bar failover=false, unlock",
		"unlock unlocked enabled available": "unlock, unbar",
		"event unlocked enabled degraded":   "unlock, unbar",
	} {
		f := newFixture(t)
		if code, body := f.send("c1", words); code != http.StatusOK || strings.Join(f.daemon.calls, ", ") != want {
			t.Errorf("%s: %d %s: %q", words, code, body, f.daemon.calls)
		}
	}
}

// mtce takes a 404 for a success.
func TestNoMistakeInAChangeGets404OrChangesAnything(t *testing.T) {
	f := newFixture(t)
	check := func(code int, body string) {
		t.Helper()
		if (code != http.StatusBadRequest && code != http.StatusMethodNotAllowed) || !strings.HasPrefix(body, `{"error_message":`) || len(f.daemon.calls) > 0 {
			t.Errorf("%d %s: %q", code, body, f.daemon.calls)
		}
	}
	check(f.send("c1", "lock-force locked disabled online"))
	check(f.send("c1", "event unknown unknown"))
	check(f.send("c1", "event unlocked disabled $(reboot)"))
	check(f.send("w", "lock locked disabled online"))
	check(f.send("../../etc", "lock locked disabled online"))
	check(f.send("", "swact"))
	check(f.do(http.MethodPatch, "/v1/servicenode/c1", "{"))
	check(f.do(http.MethodPatch, "/v1/servicenode/c1", `{"origin": "`+strings.Repeat("x", maxBody)+`", "action": "swact"}`))
	check(f.do(http.MethodPut, "/v1/services/vim", "{}"))
}

func TestReadsKeepSMsOddities(t *testing.T) {
	f := newFixture(t)
	for path, want := range map[string]string{
		"/v1/services/nothing": "null",
		"/v1/nodes/w":          "null",
		"/v1/nodes/2/":         `"name":"c1"`,
		fmt.Sprint("/v1/services/", idOf("open-ldap")):       `"name":"open-ldap"`,
		"/v1/sm_sda/" + assignments(f.daemon.status)[2].UUID: `"name":"controller","node_name":"c1"`,
		"/v1/servicenode/c0":                                 `"active_services":"yes","swactable_services":"yes"`,
		"/v1/servicenode/c1":                                 `"active_services":"yes","swactable_services":"no"`,
		"/v1/servicenode/worker-0":                           `"hostname":"worker-0","admin":"unknown","oper":"unknown","avail":"unknown","active_services":"no"`,
	} {
		if code, body := f.do(http.MethodGet, path, ""); code != http.StatusOK || !strings.Contains(body, want) {
			t.Errorf("%s: %d %s", path, code, body)
		}
	}
}

func TestAPreCheckWithoutTheDaemonIsARefusal(t *testing.T) {
	f := newFixture(t)
	f.daemon.err = api.Errorf(api.Unreachable, "cannot reach smd")
	for words, want := range map[string]int{"lock-pre-check": http.StatusOK, "swact-pre-check": http.StatusOK, "swact": http.StatusInternalServerError} {
		if code, body := f.send("c0", words); code != want || !strings.Contains(body, codeFailed) || !strings.Contains(body, "cannot reach smd") {
			t.Errorf("%s: %d %s", words, code, body)
		}
	}
}

func TestTheSoleProviderIsNamed(t *testing.T) {
	f := newFixture(t)
	f.daemon.status.Services[0].State = "disabled"
	if code, body := f.send("c1", "lock-pre-check"); code != http.StatusOK || !strings.Contains(body, `"error_code":"-1003"`) || !strings.Contains(body, `"impact_service_list":["open-ldap"]`) {
		t.Errorf("%d %s", code, body)
	}
}

func TestALockIsAnnouncedBeforeTheLookForJobs(t *testing.T) {
	f := newFixture(t)
	announced := func() bool {
		hosts, _ := f.Locks.Pending()
		return slices.Contains(hosts, "c1")
	}
	blockers := []api.Job{{Name: "apply", Owner: "sysinv"}}
	f.daemon.onPreview = func() api.Lock {
		if !announced() {
			t.Error("an apply could start unseen after the look for jobs")
		}
		return api.Lock{Blockers: blockers}
	}
	if _, body := f.send("c1", "lock-pre-check"); !strings.Contains(body, "job apply of sysinv") || announced() {
		t.Errorf("a refused lock is announced (%t): %s", announced(), body)
	}
	blockers = nil
	if _, body := f.send("c1", "lock-pre-check"); !announced() {
		t.Errorf("a lock that may go ahead is not announced: %s", body)
	}
	if _, body := f.send("c1", "lock locked disabled online"); announced() {
		t.Errorf("a lock that is stored is still announced: %s", body)
	}
}

func TestOnlyAClearWordOfTheSoftwareManagerHoldsASwactBack(t *testing.T) {
	for _, c := range []struct {
		software, action string
		goes             bool
	}{
		{`{"in_sync": false}`, "swact", false},
		{`{"in_sync": false}`, "swact-force", true},
		{`{"error": "busy"}`, "swact", true},
		{`<html>`, "swact", true},
	} {
		f := newFixture(t)
		f.software = c.software
		if code, body := f.send("c0", c.action); (code == http.StatusOK) != c.goes || (len(f.daemon.calls) == 1) != c.goes {
			t.Errorf("%+v: %d %s: %q", c, code, body, f.daemon.calls)
		}
	}
}

func TestARepeatedSwactSucceedsAndMovesNothingBack(t *testing.T) {
	for active, phase := range map[string]string{"c0": "stopping", "": "stopping", "c1": "done"} {
		f := newFixture(t)
		f.daemon.status.Domains[0] = api.Domain{Name: "controller", Active: active, Swact: &api.Swact{From: "c0", To: "c1", Phase: phase}}
		if code, body := f.send("c0", "swact"); code != http.StatusOK || len(f.daemon.calls) > 0 {
			t.Errorf("with %q active: %d %s: %q", active, code, body, f.daemon.calls)
		}
	}
}

func TestSettingsAreReadAsPuppetWritesThem(t *testing.T) {
	const text = "# Config\n[DEFAULT]\nsm_api_port=7778\nsm_api_bind_ip=fd00::3\n\n[keystone_authtoken]\npassword=`a#b\"\\\nauth_url=http://[fd00::2]:5000\nregion_name=One\n"
	for _, form := range []string{text, "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")} {
		path := filepath.Join(t.TempDir(), "sm-api.conf")
		if err := os.WriteFile(path, []byte(form), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := ReadSettings(path, "c0"); err != nil || got != (Settings{"[fd00::3]:7778", "http://[fd00::2]:5000", "One"}) {
			t.Errorf("%+v, %v", got, err)
		}
	}
	if got, _ := parseSettings("[keystone_authtoken]\nauth_url=http://k", "c0"); got.Address != "c0:7777" {
		t.Errorf("the default address is %s", got.Address)
	}
}

func FuzzSettings(f *testing.F) {
	f.Add("[DEFAULT]\nsm_api_port=0\n")
	f.Add("[keystone_authtoken]\nauth_url=file:///etc/passwd\n")
	f.Add("[keystone_authtoken\n")
	f.Fuzz(func(t *testing.T, text string) {
		s, err := parseSettings(text+"\npassword=hunter2\n", "c0")
		if err == nil && !strings.HasPrefix(strings.ToLower(s.AuthURL), "http") {
			t.Fatalf("%+v is accepted", s)
		}
		if err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Fatalf("the error shows the password: %v", err)
		}
	})
}
