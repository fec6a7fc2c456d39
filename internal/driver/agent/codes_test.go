package agent

import (
	"strings"
	"testing"

	"smd/internal/config"
	. "smd/internal/driver"
)

func TestMeaningOfExitCodes(t *testing.T) {
	plain, clone, script := &config.Service{OCF: &config.OCF{}}, &config.Service{OCF: &config.OCF{Promotable: true}}, &config.Service{LSB: &config.LSB{}}
	fresh, started, promoted := History{}, History{Started: true}, History{Started: true, Promoted: true}
	for _, c := range []struct {
		service  *config.Service
		history  History
		action   Action
		codes    []int
		presence Presence
		health   Health
		hopeless bool
	}{
		{plain, fresh, Start, []int{0, 8}, Running, Healthy, false},
		{plain, fresh, Start, []int{-1, 1, 7, 42}, Unknown, Failed, false},
		{plain, fresh, Start, []int{2, 3, 4, 5, 6}, Unknown, Failed, true},
		{clone, fresh, Start, []int{190, 32, 36}, Running, Degraded, false},
		{clone, fresh, Start, []int{8, 9, 191, 37}, Promoted, Failed, false},
		{clone, started, Promote, []int{0, 8}, Promoted, Healthy, false},
		{clone, started, Promote, []int{190, 191, 37, 41}, Promoted, Degraded, false},
		{clone, started, Promote, []int{35}, Running, Failed, false},
		{clone, promoted, Demote, []int{0}, Running, Healthy, false},
		{clone, promoted, Demote, []int{8, 9, 40}, Promoted, Failed, false},
		{plain, started, Stop, []int{0, 7}, Absent, Healthy, false},
		{plain, started, Stop, []int{-1, 1}, Unknown, Failed, false},
		{plain, started, Stop, []int{190}, Running, Failed, false},
		{plain, started, Stop, []int{5, 6}, Unknown, Failed, true},
		{plain, fresh, Stop, []int{5}, Absent, Healthy, false},
		{plain, fresh, Stop, []int{6}, Unknown, Failed, true},
		{plain, History{Unfit: true}, Stop, []int{2, 4, 6}, Absent, Healthy, false},
		{plain, fresh, Probe, []int{2, 3, 5, 6, 7}, Absent, Healthy, false},
		{plain, started, Probe, []int{0, 3, 8}, Running, Healthy, false},
		{plain, started, Probe, []int{2, 4, 5, 6}, Unknown, Failed, true},
		{clone, promoted, Probe, []int{3, 8}, Promoted, Healthy, false},
		{clone, promoted, Probe, []int{0, 190, 33}, Running, Failed, false},
		{clone, promoted, Probe, []int{9}, Promoted, Failed, false},
		{script, fresh, Start, []int{1, 8, 190}, Unknown, Failed, false},
		{script, started, Probe, []int{0, 160}, Running, Healthy, false},
		{script, started, Probe, []int{1, 2}, Absent, Failed, false},
		{script, started, Probe, []int{3}, Absent, Healthy, false},
		{script, started, Probe, []int{4}, Unknown, Unsure, false},
		{script, started, Probe, []int{161}, Running, Degraded, false},
	} {
		for _, code := range c.codes {
			if r := verdict(c.service, c.history, c.action, code); r.Presence != c.presence || r.Health != c.health || r.Hopeless != c.hopeless {
				t.Errorf("%s %s %d after %+v: got %+v", c.service.Kind(), c.action, code, c.history, r)
			}
		}
	}
	for code, want := range map[int]string{32: "data-inconsistent", 35: "data-syncing", 38: "data-outdated", 41: "data-standalone", 42: ""} {
		if got := verdict(clone, started, Probe, code).Condition; got != want {
			t.Errorf("code %d gives the condition %q", code, got)
		}
	}
}

func FuzzWhatAnAgentPrints(f *testing.F) {
	f.Add("noise\nocf-exit-reason: no\x1b[2J disk\r\n")
	f.Add(`<resource-agent name="x"><parameters><parameter name="a" required="1"/></parameters></resource-agent>`)
	f.Fuzz(func(t *testing.T, printed string) {
		if reason := exitReason(printed); len(reason) > maxReason || strings.ContainsAny(reason, "\x1b\r\n") {
			t.Errorf("the reason is %q", reason)
		}
		_ = parseMetadata(printed).check(&config.OCF{Params: map[string]string{"b": ""}})
	})
}
