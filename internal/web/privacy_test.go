package web

import (
	"encoding/json"
	"log/slog"
	"net/http/httptest"
	"strings"
	"testing"

	"smd/internal/api"
	"smd/internal/metrics"
	"smd/internal/state"
	"smd/internal/status"
	"smd/internal/status/statustest"
)

// storedSource serves a cluster's stored state, as the daemon does.
type storedSource struct{ *statustest.Cluster }

func (s storedSource) Glance() api.Status       { return s.Status() }
func (s storedSource) History() []api.Event     { return status.Events(s.Snapshot, 0) }
func (s storedSource) Changed() <-chan struct{} { return nil }

func (s storedSource) Role(domain string) (string, error) { return s.ProbeRole(domain, nil) }

// withPrivateWords fills every stored field that holds an agent's words or a program's output. It returns them too.
func withPrivateWords(t *testing.T) (*statustest.Cluster, []string) {
	var words []string
	private := func(name string) string {
		words = append(words, "private-"+name)
		return "private-" + name
	}
	c := statustest.New(t)
	c.SetService("c0", "vim", state.ServiceReport{
		Desired: state.EnabledActive, State: state.Disabled, Status: state.StatusFailed, Reason: "it exited", Said: private("report"),
	})
	c.SetService("c0", "db", state.ServiceReport{
		Desired: state.EnabledActive, State: state.EnabledActive, Status: state.StatusDegraded, Reason: "it is slow", Said: private("degraded"),
	})
	c.SetLedger("c0", "vim", state.LedgerEntry{
		Marked: true, Quarantine: "no node is better",
		Last: state.Failure{At: c.Now, Reason: "exited", Said: private("failure"), Output: private("output")},
	})
	problem := state.AlarmFenceDevice.Raise("c1", "its device does not answer")
	problem.Said = private("alarm")
	c.Own.Problems = []state.Alarm{problem}
	c.Log(state.Event{Kind: state.EventServiceFailed, Subject: "vim", Reason: "vim exited", Said: private("event"), Output: private("printed")})
	return c, words
}

func TestPrivateWordsGoFromTheStoreToTheSocketAndNeverToTheNetwork(t *testing.T) {
	c, words := withPrivateWords(t)
	source := storedSource{c}
	onSocket, err := json.Marshal([]any{source.Glance(), source.History()})
	if err != nil {
		t.Fatal(err)
	}
	for _, word := range words {
		if !strings.Contains(string(onSocket), word) {
			t.Errorf("the socket does not show %s", word)
		}
	}

	registry := metrics.NewRecorder().Registry("edge", "c0", func() metrics.Reading { return metrics.Reading{Status: source.Glance()} })
	server := httptest.NewServer(NewServer(Options{}, source, metrics.Handler(registry), slog.New(slog.DiscardHandler)).Handler)
	defer server.Close()
	for path, shows := range map[string]string{
		"/status.json": "crash-loop", "/metrics": "crash-loop", "/active": "unavailable", "/standby": "unavailable",
		"/v1/status": "not found", "/v1/why?name=vim": "not found",
	} {
		if _, body := ask(t, "GET", server.URL+path, ""); strings.Contains(body, "private-") || !strings.Contains(body, shows) {
			t.Errorf("%s should show %q and nothing private, but gave %s", path, shows, body)
		}
	}
}

func (s storedSource) Jobs() []api.Job { return s.Facts.Jobs(api.JobQuery{}) }
