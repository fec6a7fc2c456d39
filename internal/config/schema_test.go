package config

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"smd/internal/config/yamlfile"
	"smd/internal/config/yamlfile/schema"
	"smd/internal/testenv"
)

func TestTheSchemaIsTrueToTheParser(t *testing.T) {
	derived, err := schema.Derive("The config of smd", func(file *yamlfile.File) {
		r := reader{file: file, cfg: &Config{}, declared: map[declaration]int{}, unprovisioned: map[declaration]bool{}}
		r.read()
	})
	if err != nil {
		t.Fatal(err)
	}
	testenv.Golden(t, "../../configs/schema/config.json", derived.JSON(), *update)

	shipped, _ := filepath.Glob("../../configs/*.yaml")
	nested, _ := filepath.Glob("../../configs/*/*.yaml")
	simulated, _ := filepath.Glob("../sim/testdata/configs/*.yaml")
	accepted := 0
	for _, path := range slices.Concat([]string{"testdata/everything.yaml"}, shipped, nested, simulated) {
		if _, err := Load(path); err != nil {
			continue // a plan, or Prometheus's
		}
		accepted++
		if err := derived.Check(read(t, path)); err != nil {
			t.Errorf("%s: %v", path, err)
		}
	}
	if accepted < 30 {
		t.Errorf("only %d configs were checked", accepted)
	}

	for service, want := range map[string]string{
		"exec: {command: [x]}, neds: [a]":                "neds is unknown",
		"exec: {command: x}":                             "command: ",
		"exec: {command: []}":                            "the list is empty",
		"exec: {user: x}":                                "command is missing",
		"impact: minor":                                  "exactly one",
		"exec: {command: [x]}, systemd: {unit: a}":       "exactly one",
		"exec: {command: [x]}, impact: small":            "impact: ",
		"exec: {command: [x]}, stop_timeout: 20":         "stop_timeout: ",
		"exec: {command: [x]}, restart: {budget: -1}":    "budget: ",
		"exec: {command: [x], notify: maybe}":            "notify: ",
		"exec: {command: [x], limits: {memory: 512}}":    "memory: ",
		"exec: {command: [x]}, health: [{interval: 1s}]": "exactly one",
		"exec: {command: [x], env: {A: [b]}}":            "A: ",
	} {
		text := withServices("{name: s, " + service + "}")
		refused(t, text, "")
		if err := derived.Check(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", service, err)
		}
	}
}
