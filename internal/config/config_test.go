package config

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"smd/internal/testenv"
)

var update = flag.Bool("update", false, "rewrite the golden files")

const threeNodes = `cluster: c
nodes: [{name: a, address: a}, {name: b, address: b}, {name: w, address: w, witness: true}]
`

func parse(t *testing.T, text string) *Config {
	t.Helper()
	c, err := Parse("smd.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func read(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func refused(t *testing.T, text, want string) {
	t.Helper()
	if _, err := Parse("smd.yaml", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("%.500s\ngot %.500v\nwant %q", text, err, want)
	}
}

func withServices(services string) string {
	return threeNodes + "groups: [{name: g, services: [" + services + "]}]\n"
}

func TestEveryKeyIsReadAndFilledInForANode(t *testing.T) {
	c := parse(t, read(t, "testdata/everything.yaml"))
	hash := c.Hash()
	onB := c.ForNode("a").ForNode("b")
	data, _ := json.MarshalIndent(onB, "", " ")
	testenv.Golden(t, "testdata/everything.json", string(data)+"\n", *update)
	if strings.Contains(string(data), varPrefix) {
		t.Error("a per-node value is left")
	}
	if c.Hash() != hash || onB.Hash() != hash {
		t.Error("ForNode changed the shared config, or its hash")
	}

	// A field that is added to the types must be added to the file, and so to the parser.
	set := map[string]bool{}
	noteFields(reflect.ValueOf(c), set)
	for field, isSet := range set {
		if !isSet {
			t.Errorf("nothing sets %s", field)
		}
	}
}

func noteFields(v reflect.Value, set map[string]bool) {
	switch v.Kind() {
	case reflect.Pointer:
		noteFields(v.Elem(), set)
	case reflect.Slice:
		for i := range v.Len() {
			noteFields(v.Index(i), set)
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			if name := v.Type().Name() + "." + field.Name; field.IsExported() {
				set[name] = set[name] || !value.IsZero()
				noteFields(value, set)
			}
		}
	}
}

func TestEveryProblemIsListedWithItsLine(t *testing.T) {
	_, err := Load("testdata/mistakes.yaml")
	if _, ok := errors.AsType[Problems](err); !ok {
		t.Fatalf("got %v", err)
	}
	testenv.Golden(t, "testdata/mistakes.txt", err.Error()+"\n", *update)
}

func TestDefaultsMeanTheSameAsSpellingThemOut(t *testing.T) {
	short := parse(t, withServices("{name: s, exec: {command: [x]}, health: [{tcp: 'h:1'}]}"))
	long := parse(t, "# a comment\n"+threeNodes+`
timing: {lease: 2s, renew: 250ms, margin: 200ms, election: 200ms, prefer_previous: 5s}
domains: [{name: controller, swact: {budget: 3, window: 60m}}]
groups:
- services:
  - exec: {command: [x], stop_signal: TERM, env: {}}
    name: s
    needs: []
    impact: critical
    start_timeout: 30s
    stop_timeout: 20s
    restart: {budget: 3, stable_after: 2m, backoff: 100ms, retry: 1m}
    health: [{tcp: 'h:1', interval: 2s, timeout: 1s, failures: 3, grace: 0}]
  name: g
  mode: active-standby
  domain: controller
`)
	if short.Hash() != long.Hash() {
		t.Errorf("%+v\n%+v", short, long)
	}
	if other := parse(t, withServices("{name: s, exec: {command: [x]}, health: [{tcp: 'h:2'}]}")); other.Hash() == short.Hash() {
		t.Error("another meaning has the same hash")
	}
}

func TestOnlyWhatNeedsARestartChangesTheFingerprint(t *testing.T) {
	fingerprint := func(domain, service string) string {
		c := parse(t, "cluster: c\nnodes: [{name: a}]\ndomains: [{name: other}]\ngroups: [{name: g, domain: "+domain+", services: [{name: s, "+service+"}]}]")
		return c.Groups[0].Services[0].Fingerprint()
	}
	base := fingerprint("controller", "ocf: {agent: 'a:b'}")
	if base != fingerprint("controller", "ocf: {agent: 'a:b', monitor: {interval: 1s}}, impact: minor, stop_timeout: 1s, restart: {budget: 0}, health: [{link: lo}]") {
		t.Error("a schedule would restart the service")
	}
	if base == fingerprint("other", "ocf: {agent: 'a:b'}") || base == fingerprint("controller", "ocf: {agent: 'a:b', params: {x: y}}") {
		t.Error("a new domain or parameter would not restart the service")
	}
}

func TestAgentsNeedProtectionOnEveryController(t *testing.T) {
	config := func(a, b, domain, mode string) string {
		return fmt.Sprintf("cluster: c\nnodes: [{name: a, address: a%s}, {name: b, address: b%s}, {name: w, address: w, witness: true}]\n"+
			"domains: [{name: controller%s}]\ngroups: [{name: g, mode: %s, services: [{name: s, lsb: {script: s}}]}]", a, b, domain, mode)
	}
	const watchdog, fence = ", watchdog: {}", ", fence: {agent: f}"
	refused(t, config("", "", "", "active-standby"), "give a and b a watchdog or a fence agent")
	refused(t, config(watchdog, "", "", "active-standby"), "give b a watchdog")
	parse(t, config(watchdog, fence, "", "active-standby"))
	parse(t, config("", "", ", assume_stopped_after: 1m", "active-standby"))
	parse(t, config("", "", "", "all-active"))
}

func TestSummaryAndWarnings(t *testing.T) {
	const fence = ", fence: {agent: f}"
	two := func(a, b string) string {
		return "cluster: c\nnodes: [{name: a, address: a" + a + "}, {name: b, address: b" + b + "}]\n"
	}
	for _, c := range []struct {
		text, says string
		tolerates  int
		pair       bool
		warnings   int
	}{
		{"cluster: c\nnodes: [{name: a}]", "tolerates no failure", 0, false, 0},
		{two("", ""), "two voters alone tolerate no failure", 0, false, 1},
		{two(fence, ""), "two voters alone tolerate no failure", 0, false, 1},
		{two(fence, fence+", witness: true"), "two voters alone tolerate no failure", 0, false, 1},
		{two(fence, fence), "about 17s", 1, true, 0},
		{two(fence, fence) + "etcd: {endpoints: 'h:1'}", "etcd keeps its own quorum", 1, false, 0},
		{threeNodes + "timing: fast", "at most 250ms", 1, false, 0},
		{withServices("{name: s, lsb: {script: s}}") + "domains: [{name: controller, assume_stopped_after: 10s}]", "about 12s in all", 1, false, 1},
	} {
		cfg := parse(t, c.text)
		said := strings.Join(slices.Concat(cfg.Summary(), cfg.Warnings()), "\n")
		if cfg.Tolerates() != c.tolerates || cfg.Pair() != c.pair || len(cfg.Warnings()) != c.warnings || !strings.Contains(said, c.says) {
			t.Errorf("%s\ntolerates %d, pair %t:\n%s", c.text, cfg.Tolerates(), cfg.Pair(), said)
		}
	}
}

func TestTheShippedConfigsLoad(t *testing.T) {
	paths, _ := filepath.Glob("../../configs/*.yaml")
	nested, _ := filepath.Glob("../../configs/*/*.yaml")
	loaded := 0
	for _, path := range slices.Concat(paths, nested) {
		if !regexp.MustCompile(`(?m)^cluster:`).MatchString(read(t, path)) {
			continue
		}
		loaded++
		if c, err := Load(path); err != nil {
			t.Error(err)
		} else if warnings := c.Warnings(); len(warnings) > 0 {
			t.Errorf("%s: %q", path, warnings)
		}
	}
	if loaded < 2 {
		t.Errorf("found %d configs", loaded)
	}
}

func TestTheManualNamesEveryKey(t *testing.T) {
	manual := read(t, "../../docs/reference/config.md") + read(t, "../../docs/reference/readiness.md") + read(t, "../../docs/reference/starlingx.md")
	for _, key := range regexp.MustCompile(`(?m)(?:^ *|[{,-] ?)([a-z_]{3,}): `).FindAllStringSubmatch(read(t, "testdata/everything.yaml"), -1) {
		usersOwn := slices.Contains([]string{"plug", "password", "resource", "secret", "clone_max"}, key[1])
		if !usersOwn && !strings.Contains(manual, "`"+key[1]+"`") {
			t.Errorf("docs/reference/config.md lacks %s", key[1])
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(read(f, "testdata/everything.yaml"))
	f.Add(read(f, "testdata/mistakes.yaml"))
	f.Add(withServices("{name: s, exec: &e {command: [x]}}, {name: t, exec: *e, needs: s}"))
	f.Fuzz(func(t *testing.T, text string) {
		c, err := Parse("f", []byte(text))
		if err != nil {
			if problems, _ := errors.AsType[Problems](err); len(problems) == 0 || strings.Count(err.Error(), "\n") != len(problems)-1 {
				t.Fatalf("not one problem on each line: %q", err)
			}
			return
		}
		// The cluster stores Source, and every node parses that again.
		if again := parse(t, c.Source); again.Hash() != c.Hash() {
			t.Fatal("the source means something else")
		}
		if len(c.Summary()) == 0 || c.Timing.Lease < 100*time.Millisecond {
			t.Fatalf("incomplete: %+v", c)
		}
		c.Warnings()
		c.ForNode(c.Controllers()[0])
	})
}
