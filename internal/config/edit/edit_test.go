package edit

import (
	"errors"
	"strings"
	"testing"
)

const source = `# The site.
groups:
  - name: main   # ours
    services:
      - {name: vip, ip: {address: "10.0.0.2/24", interface: eth0}}
      - name: fs
        ocf:
          agent: "heartbeat:Filesystem"
          params:
            device: /dev/a  # shared

            fstype: ext4
          # slow
          instance: 'ü, }'  # why
      - &base {name: a, exec: &run {command: [/bin/a]}}
      - {name: b, exec: *run}
`

func TestSetChangesOneKeyAndKeepsTheRest(t *testing.T) {
	check := func(got string, err error) func(old, next string) {
		return func(old, next string) {
			t.Helper()
			if want := strings.Replace(source, old, next, 1); err != nil || got != want {
				t.Errorf("got %v:\n%s\nwant:\n%s", err, got, want)
			}
		}
	}
	check(Set(source, Group("main"), "provisioned", false))("# ours\n", "# ours\n    provisioned: false\n")
	check(Set(source, Service("main", "vip"), "provisioned", false))("name: vip", "name: vip, provisioned: false")
	check(Set(source, Service("main", "vip", "ip"), "address", "10.0.0.3/24"))("10.0.0.2", "10.0.0.3")
	check(Set(source, Service("main", "vip", "ip"), "interface", "eth0"))("", "")
	check(Set(source, Service("main", "fs", "ocf"), "instance", "a\nb: c"))("'ü, }'", `"a\nb: c"`)
	check(Set(source, Service("main", "fs", "ocf"), "params", map[string]string{"device": "/dev/b"}))(
		"params:\n            device: /dev/a  # shared\n\n            fstype: ext4", `params: {"device":"/dev/b"}`)
}

func TestSetRefusesWhatItCannotDoExactly(t *testing.T) {
	if _, err := Set(source, Service("main", "nothing"), "provisioned", true); !errors.Is(err, ErrNotFound) {
		t.Errorf("an unknown service gave %v", err)
	}
	for _, service := range []string{"a", "b"} {
		if got, err := Set(source, Service("main", service, "exec"), "user", "x"); err == nil {
			t.Errorf("a map that two services share was edited:\n%s", got)
		}
	}
}

func FuzzSet(f *testing.F) {
	f.Add(source, "value")
	f.Fuzz(func(t *testing.T, text, value string) {
		if strings.ContainsAny(text, "*") || len(text) > 2000 {
			t.Skip("package yamlfile bounds aliases and size first")
		}
		if got, err := Set(text, Service("main", "fs", "ocf"), "instance", value); err == nil && !Has(got, Service("main", "fs", "ocf")) {
			t.Errorf("the edit lost the service:\n%s", got)
		}
	})
}
