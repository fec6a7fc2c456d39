package strategy

import (
	"flag"
	"strings"
	"testing"

	"smd/internal/config"
	"smd/internal/config/yamlfile"
	"smd/internal/config/yamlfile/schema"
	"smd/internal/testenv"
)

var update = flag.Bool("update", false, "rewrite the schema")

func TestTheSchemaIsTrueToTheParser(t *testing.T) {
	cfg, err := config.Parse("smd.yaml", []byte("{cluster: c, nodes: [{name: x}], kubernetes: {}, domains: [{name: x}]}"))
	if err != nil {
		t.Fatal(err)
	}
	derived, err := schema.Derive("A plan for smd strategy", func(file *yamlfile.File) { _, _ = read(file, cfg) })
	if err != nil {
		t.Fatal(err)
	}
	testenv.Golden(t, "../../configs/schema/plan.json", derived.JSON(), *update)

	for path, text := range shipped(t) {
		if err := derived.Check(string(text)); err != nil {
			t.Errorf("%s: %v", path, err)
		}
	}
	for step, want := range map[string]string{
		"run: [a], undo: [b], on_interrupt: retry, retries: 2":                "",
		"run: [a], poll: {command: [b], success: done}, undo: {reboot: true}": "",
		"poll: {command: [b], empty: success, failure: [a, b]}":               "",
		"reboot: [a]": "", "lock: yes": "", "swact: true": "", "swact: {to: x}": "", "healthy: {for: 1s}": "",
		"rollout: {workload: ds/a}": "", "etcd_snapshot: {endpoint: 'http://a', path: /a}": "",

		"timeout: 1m": "is missing", "run: a": "run: ", "run: [a], retry: 1": "retry is unknown",
		"run: [a], on_failure: stop": "on_failure: ", "poll: {success: a}": "command is missing",
	} {
		text := "{name: p, stages: [{name: s, nodes: all, steps: [{name: a, " + step + "}]}]}"
		_, refusal := Parse("plan", []byte(text), cfg)
		err := derived.Check(text)
		if (err == nil) != (want == "") || (refusal == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: the schema says %v, and the parser %v", step, err, refusal)
		}
	}
}
