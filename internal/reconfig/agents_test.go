package reconfig

import (
	"slices"
	"strings"
	"testing"

	"smd/internal/config"
	"smd/internal/state"
)

func withAgents(t *testing.T, services string) *config.Config {
	t.Helper()
	return parse(t, "{cluster: test, nodes: [{name: a}], groups: [{name: g, services: ["+services+"]}]}")
}

const (
	dummy  = `{name: db, ocf: {agent: "heartbeat:Dummy"}}`
	galera = `{name: sql, ocf: {agent: "ocf:heartbeat:galera", promotable: true}}`
)

func TestAnAgentThatCannotWorkIsRefusedUnlessItIsThereAlready(t *testing.T) {
	c := Cluster{Config: withAgents(t, dummy), View: state.NewView()}
	for service, why := range map[string]string{
		galera: "every node promoted",
		`{name: pg, ocf: {agent: "heartbeat:pgsql", params: {rep_mode: sync}}}`: "needs promotable",
		`{name: box, exec: {command: [/usr/bin/docker, run, --rm, image]}}`:     "run it as a systemd unit",
	} {
		if err := c.Check(withAgents(t, service)); err == nil || !strings.Contains(err.Error(), why) {
			t.Errorf("%s: %v", service, err)
		}
	}
	c.Config = withAgents(t, galera)
	if err := c.Check(withAgents(t, galera+","+dummy)); err != nil {
		t.Error(err)
	}
}

func TestAttributesGoWithTheirNodeOrService(t *testing.T) {
	cfg, view := withAgents(t, dummy), state.NewView()
	db, _ := cfg.Service("db")
	kept := []string{state.OnNode(state.WholeCluster, "kept"), state.OnNode("a", "kept"), state.ScoreKey("a", db)}
	c := &state.Change{}
	for key, service := range map[string]string{
		kept[0]: "db", kept[1]: "db", kept[2]: "", state.ScoreKey("gone", db): "db", state.OnNode("gone", "x"): "db",
		state.OnNode("a", "x"): "gone", state.OnNode(state.WholeCluster, "x"): "gone", state.ScoreKey("a", &config.Service{Name: "gone"}): "",
	} {
		view.Attributes.Put(c, key, state.Attribute{Value: "1", Service: service})
	}
	view = view.With(c)
	var left []string
	for key := range view.With(Prune(cfg, view, 100)).Attributes.All() {
		left = append(left, key)
	}
	if !slices.Equal(left, kept) {
		t.Errorf("these are left: %v", left)
	}
}
