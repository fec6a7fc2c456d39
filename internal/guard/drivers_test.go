package guard

import (
	"maps"
	"slices"
	"testing"

	"smd/internal/config"
	"smd/internal/driver/host"
)

func TestEveryDriverKindHasARunner(t *testing.T) {
	got := slices.Sorted(maps.Keys(runners))
	want := slices.Sorted(slices.Values(config.DriverKinds()))
	if !slices.Equal(got, want) {
		t.Errorf("the guard can run %v, but the config knows %v", got, want)
	}
}

// The core orders a Kill for whatever is not an agent.
func TestEveryDriverButAnAgentCanKill(t *testing.T) {
	examples := map[string]config.Service{
		"exec":    {Exec: &config.Exec{}},
		"ip":      {IP: &config.IP{Address: "192.0.2.1/24"}},
		"systemd": {Systemd: &config.Systemd{Unit: "a.service"}},
		"ocf":     {OCF: &config.OCF{}},
		"lsb":     {LSB: &config.LSB{}},
	}
	for _, kind := range config.DriverKinds() {
		s, ok := examples[kind]
		if !ok {
			t.Fatalf("add an example of the kind %s", kind)
		}
		if _, kills := instanceOf(host.Host{}, s).(host.Killer); kills == s.Agent() {
			t.Errorf("%s: is a Killer: %v, is an agent: %v", kind, kills, s.Agent())
		}
	}
}
