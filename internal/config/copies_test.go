package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestOneThingIsRefusedInTwoDomains(t *testing.T) {
	const text = `cluster: edge
nodes:
  - {name: c0, address: a, vars: {nic: eth0, ip: 10.0.0.2, unit: db}}
  - {name: c1, address: b, vars: {nic: eth1, ip: 10.0.0.3, unit: other}}
domains: [{name: a, assume_stopped_after: 1m}, {name: b, assume_stopped_after: 1m}]
groups:
  - {name: ga, domain: a, services: [{name: one, %s}]}
  - {name: gb, %s, services: [{name: two, %s}]}
`
	ip := func(address, nic string) string {
		return fmt.Sprintf("ip: {address: %q, interface: %q}", address, nic)
	}
	agent := func(kind, params string) string {
		return fmt.Sprintf(`ocf: {agent: "heartbeat:%s", params: {%s}}`, kind, params)
	}
	for _, row := range []struct {
		one, two string
		same     bool
	}{
		{ip("10.0.0.2/24", "eth0"), ip("10.0.0.2/24", "${node.nic}"), true},
		{ip("10.0.0.3/24", "eth0"), ip("${node.ip}/25", "eth2"), true},
		{ip("fd00::0:2/64", "eth0"), agent("IPaddr2", `ip: "FD00::2"`), true},
		{`systemd: {unit: db}`, `systemd: {unit: "${node.unit}"}`, true},
		{`systemd: {unit: db}`, `lsb: {script: db}`, true},
		{`lsb: {script: /opt/db}`, `lsb: {script: /opt//db, env: {A: b}}`, true},
		{agent("Filesystem", "device: /dev/a, directory: /a"), agent("Filesystem", "device: /dev/a, directory: /b"), true},
		{agent("drbd", "drbd_resource: r0"), agent("drbd", "drbd_resource: r0"), true},

		{ip("10.0.0.9/24", "eth0"), ip("${node.ip}/24", "eth0"), false},
		{`exec: {command: [/bin/db]}`, `exec: {command: [/bin/db]}`, false},
		{`lsb: {script: /opt/a/ctl}`, `lsb: {script: /opt/b/ctl}`, false},
		{agent("Dummy", ""), agent("Dummy", ""), false},
		{agent("Filesystem", ""), agent("Filesystem", ""), false},
		{agent("Filesystem", "device: /dev/a"), agent("Filesystem", "device: /dev/b"), false},
		{agent("Filesystem", `device: "nas:/a", fstype: nfs`), agent("Filesystem", `device: "nas:/a", fstype: nfs`), false},
		{agent("anything", "binfile: /bin/sh, cmdline_options: a"), agent("anything", "binfile: /bin/sh, cmdline_options: b"), false},
	} {
		for _, place := range []string{"domain: a", "domain: b", "mode: all-active"} {
			source := fmt.Appendf(nil, text, row.one, place, row.two)
			_, err := Parse("test", source)
			refused := strings.Contains(fmt.Sprint(err), "is the same thing as one on line 7")
			if refused != (row.same && place != "domain: a") || (!refused && err != nil) {
				t.Errorf("%s beside %s with %s: got %v", row.one, row.two, place, err)
			}
			if _, err := ParseStored("test", source); err != nil {
				t.Errorf("a stored config does not open: %v", err)
			}
		}
	}
}
