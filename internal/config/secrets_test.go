package config

import (
	"strings"
	"testing"
)

func TestASecretInTheCheckOfADomainGetsAWarning(t *testing.T) {
	cfg := parse(t, `
cluster: edge
nodes: [{name: a}]
domains:
  - name: controller
    checks: [{http: "http://127.0.0.1/", headers: {Authorization: Bearer abc}}]
groups: [{name: g, services: [{name: app, exec: {command: [app]}}]}]
`)
	warnings := strings.Join(cfg.Warnings(), "\n")
	if !strings.Contains(warnings, "Authorization of the domain controller looks like a secret") {
		t.Errorf("the warnings are %q", warnings)
	}
}
