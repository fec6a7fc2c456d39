package status_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"smd/internal/api"
	"smd/internal/state"
	"smd/internal/status"
	"smd/internal/status/statustest"
)

func TestJudgeService(t *testing.T) {
	const active, standby = state.EnabledActive, state.EnabledStandby
	for _, test := range []struct {
		service  api.Service
		asWanted bool
		tone     status.Tone
		phrase   string
	}{
		{api.Service{Desired: active, State: active}, true, status.OK, active},
		{api.Service{Desired: standby, State: standby}, true, status.Off, standby},
		{api.Service{Desired: standby, State: state.Disabled}, true, status.Off, "disabled"},
		{api.Service{Desired: state.Disabled, State: state.Disabled}, true, status.Off, "disabled"},
		{api.Service{Desired: state.Disabled, State: state.Unknown}, false, status.Off, "unknown"},
		{api.Service{Desired: active, State: state.Disabled}, false, status.Waiting, "waiting"},
		{api.Service{Desired: active, State: standby}, false, status.Waiting, standby},
		{api.Service{Desired: standby, State: active}, false, status.Waiting, active},
		{api.Service{Desired: active, State: active, Status: state.StatusDegraded}, true, status.Warn, "enabled-active, degraded"},
		{api.Service{Desired: active, State: active, Unmanaged: true}, true, status.Warn, "enabled-active, unmanaged"},
		{api.Service{Desired: active, State: active, Quarantined: true}, true, status.Warn, "enabled-active, on trial"},
		{api.Service{Desired: active, State: state.Disabled, Status: state.StatusFailed}, false, status.Bad, "disabled, failed"},
		{api.Service{Desired: active, State: state.Disabled, Quarantined: true}, false, status.Bad, "quarantined"},
	} {
		got := status.JudgeService(test.service)
		if asWanted := status.AsWanted(test.service); got.Tone != test.tone || got.Phrase != test.phrase || asWanted != test.asWanted {
			t.Errorf("got %+v and as wanted %v for %+v", got, asWanted, test)
		}
	}
}

func TestTroubledServicesComeCausesFirst(t *testing.T) {
	c := statustest.New(t)
	c.SetService("c0", "db", starting)
	c.SetService("c1", "db", state.ServiceReport{Desired: state.EnabledStandby, State: state.Disabling})
	c.SetService("c0", "api", doubted)
	c.SetService("c1", "log", failed)
	c.EndSession("c2")
	s := c.Status()
	describe := func() (got []string) {
		for _, row := range status.Troubled(status.Rows(s)) {
			got = append(got, strings.TrimSpace(row.Name+" on "+row.Worst.Node+" "+row.Worst.Attention))
		}
		return got
	}
	if got, want := describe(), []string{"log on c1 failing", "api on c0 impaired", "db on c0 waiting"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	for i := range s.Services {
		s.Services[i].Attention = ""
	}
	if got, want := describe(), []string{"log on c1", "api on c0", "db on c0"}; !slices.Equal(got, want) {
		t.Errorf("from a daemon that sends no attention: got %q, want %q", got, want)
	}
}

func TestOverallAndTally(t *testing.T) {
	c := statustest.New(t)
	c.SetService("c1", "vim", failed)
	c.SetService("c0", "api", starting)
	c.SetService("c1", "api", failed)
	c.SetService("c2", "web", failed)
	c.EndSession("c2")
	c.SetService("c1", "log", failed)
	rows := status.Rows(c.Status())
	var got []string
	for _, row := range rows {
		instance, verdict := row.Overall()
		got = append(got, fmt.Sprint(row.Name, " on ", instance.Node, " ", verdict))
	}
	want := []string{
		"db on c0 {ok enabled-active}",
		"vim on c1 {warn failed}",       // the active serves
		"api on c0 {waiting enabling}",  // the active's own trouble comes first
		"web on c0 {ok enabled-active}", // an offline node's last word does not count
		"log on c1 {bad failed}",        // it has no active
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if got, want := fmt.Sprint(status.Tally(rows)), "[{{bad failed} 1} {{warn degraded} 1} {{waiting waiting} 1} {{ok running} 2}]"; got != want {
		t.Errorf("the tally is %s, want %s", got, want)
	}
}
