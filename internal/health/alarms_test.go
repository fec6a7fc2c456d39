package health

import (
	"testing"

	"smd/internal/config"
	"smd/internal/state"
)

func TestAFailedStopIsAnAlarmWhateverTheConfigSays(t *testing.T) {
	cfg, err := config.Parse("test", []byte(`cluster: edge
nodes: [{name: c0, address: a}, {name: w, address: b, witness: true}]
groups: [{name: g, services: [{name: db, exec: {command: [db]}}]}]
`))
	if err != nil {
		t.Fatal(err)
	}
	for _, row := range [][2]string{{"c0", "db"}, {"c0", "removed"}, {"w", "db"}, {"removed", "db"}} {
		v, c := state.NewView(), &state.Change{}
		v.Sessions.Put(c, row[0], state.Session{ID: 1})
		v.Services.Put(c, state.OnNode(row[0], row[1]), state.ServiceReport{Status: state.StatusFailed, Condition: state.ActionFailure})
		if alarms := Alarms(cfg, v.With(c)); len(alarms) != 1 || alarms[0].Kind != state.AlarmStopFailed || alarms[0].Subject != row[1] {
			t.Errorf("%s on %s: the alarms are %v", row[1], row[0], alarms)
		}
	}
}
