package strategy

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"smd/internal/config"
	"smd/internal/config/yamlfile"
	"smd/internal/state"
)

func cluster(tb testing.TB) *config.Config {
	cfg, err := config.Parse("smd.yaml", []byte(`
cluster: test
kubernetes: {kubeconfig: /etc/smd/kubeconfig}
nodes:
  - {name: controller-0, address: "10.0.0.1:7420", vars: {disk: sda, rack: a}}
  - {name: controller-1, address: "10.0.0.2:7420", vars: {disk: sdb}}
  - {name: witness, address: "10.0.0.3:7420", witness: true}
groups: [{name: main, services: [{name: db, exec: {command: [/bin/db]}}]}]
`))
	if err != nil {
		tb.Fatal(err)
	}
	return cfg
}

func shipped(tb testing.TB) map[string][]byte {
	paths, _ := filepath.Glob("../../configs/strategies/*.yaml")
	plans := map[string][]byte{}
	for _, path := range paths {
		plans[path], _ = os.ReadFile(path)
	}
	if len(plans) < 2 {
		tb.Fatal("the example plans are missing")
	}
	return plans
}

func TestTheExamplePlansReadAlikeHoweverTheyAreSaved(t *testing.T) {
	for path, text := range shipped(t) {
		clean, err := Parse(path, text, cluster(t))
		if err != nil {
			t.Fatal(err)
		}
		saved, err := Parse(path, []byte("\ufeff"+strings.ReplaceAll(string(text), "\n", " \r\n")), cluster(t))
		if err != nil || !reflect.DeepEqual(clean, saved) {
			t.Errorf("%s reads differently with a BOM and CRLF: %v", path, err)
		}
	}
}

func TestRepetitionsAreWrittenOut(t *testing.T) {
	plan, err := Parse("plan", []byte(`
name: p
stages:
  - name: up
    for_each: [1.10, 1.20]
    stages:
      - {name: a, steps: [{name: s, run: [x, "${item}"]}]}
      - {name: b, nodes: controllers, steps: [{name: s, run: [y, "${node.disk}"]}]}
`), cluster(t))
	if err != nil {
		t.Fatal(err)
	}
	var got strings.Builder
	for _, s := range plan.Steps {
		fmt.Fprintln(&got, Title(s, ""), s.Do.Command)
	}
	want := `up/a/s for 1.10 [x 1.10]
up/b/s for 1.10 on controller-0 [y ${node.disk}]
up/b/s for 1.10 on controller-1 [y ${node.disk}]
`
	want += strings.ReplaceAll(want, "1.10", "1.20")
	if got.String() != want {
		t.Errorf("got\n%swant\n%s", &got, want)
	}
}

func TestEveryProblemIsListedWithItsLine(t *testing.T) {
	steps := [][2]string{
		{`{name: a, run: /bin/true}`, "run must be a list"},
		{`{name: a, run: [x]}`, `"a" is already used on line 5`},
		{`{name: b}`, "a step needs a kind"},
		{`{name: c, run: [x], lock: true}`, "has run and lock"},
		{`{name: d, run: [x], timout: 1m}`, `did you mean "timeout"`},
		{`{name: e, run: [x], timeout: 10}`, "with a unit"},
		{`{name: f, run: [x], node: controller-9}`, `no node "controller-9"`},
		{`{name: g, lock: true}`, "lock needs a node"},
		{`{name: h, node: witness, unlock: false}`, "can only be true"},
		{`{name: i, run: [x, "${item}"]}`, "needs a stage with for_each"},
		{`{name: j, run: [x, "${node.rack}"]}`, "controller-1 has no value"},
		{`{name: k, poll: {command: [x]}}`, `needs a value for "success"`},
		{`{name: l, poll: {command: [x], success: ok, failure: [ok]}}`, "already listed under success"},
		{`{name: m, poll: {command: [x], success: ""}}`, "the key empty"},
		{`{name: n, swact: {to: witness}}`, "is a witness"},
		{`{name: o, swact: {domain: other}}`, `no domain "other"`},
		{`{name: p, healthy: {for: 1h}}`, "cannot last 1h within a timeout of 10m"},
		{`{name: q, healthy: true, undo: [x]}`, "undo belongs on a step with run"},
		{`{name: r, rollout: {workload: pod/x}}`, "has no rollout"},
		{`{name: s, etcd_snapshot: {endpoint: "http://127.0.0.1:2379", path: here}}`, "must start with a slash"},
		{`{name: t, run: [x], undo: {timeout: 1m}}`, "an undo needs a kind"},
		{`{name: u, run: [x], on_interrupt: abort}`, "must be retry, fail or pause"},
	}
	text := "name: p\nstages:\n  - name: one\n    steps:\n"
	for _, step := range steps {
		text += "      - " + step[0] + "\n"
	}
	_, err := Parse("plan", []byte(text), cluster(t))
	problems, _ := errors.AsType[yamlfile.Problems](err)
	if len(problems) != len(steps) {
		t.Fatalf("got %d problems for %d bad steps:\n%v", len(problems), len(steps), err)
	}
	for i, p := range problems {
		if p.Line != i+5 || !strings.Contains(p.Message, steps[i][1]) {
			t.Errorf("%s: got %s", steps[i][0], p)
		}
	}
}

func TestBadStagesAreRefused(t *testing.T) {
	const step = `steps: [{name: s, run: [x]}]`
	many := "[" + strings.Repeat("v, ", 499) + "v]"
	for stage, want := range map[string]string{
		`steps: []`:                          "steps is empty",
		`for_each: [], ` + step:              "for_each is empty",
		`nodes: workers, ` + step:            "must be controllers, all or a list",
		`nodes: [witness, witness], ` + step: "listed twice",
		`parallel: 2, ` + step:               "parallel needs nodes",
		`stages: [{name: b, stages: [{name: c, ` + step + `}]}]`:            "only one level",
		`for_each: [a], stages: [{name: b, for_each: [b], ` + step + `}]`:   "inside another",
		`nodes: all, for_each: ` + many + `, ` + step:                       "limit of 500 steps",
		`for_each: ` + many + `, steps: [{name: s, run: ` + many + `}]`:     "or 512 KiB",
		`steps: [{name: s, run: [` + strings.Repeat("x", maxText+1) + `]}]`: "put it in a script",
	} {
		if _, err := Parse("plan", []byte("name: p\nstages: [{name: a, "+stage+"}]"), cluster(t)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60s: got %v, want %q", stage, err, want)
		}
	}
}

// A plan that is taken must be one that can be stored and applied.
func FuzzParse(f *testing.F) {
	for _, text := range shipped(f) {
		f.Add(text)
	}
	f.Add([]byte("{name: p, stages: [{name: a, steps: [{name: s, swact: true}, {name: t, run: [x], undo: {poll: {command: [y], empty: success}}}]}]}"))
	cfg := cluster(f)
	f.Fuzz(func(t *testing.T, text []byte) {
		plan, err := Parse("plan", text, cfg)
		if err != nil {
			if _, listed := errors.AsType[yamlfile.Problems](err); !listed {
				t.Fatalf("an error without lines: %v", err)
			}
			return
		}
		if stored, _ := json.Marshal(plan); len(plan.Steps) == 0 || len(plan.Steps) > MaxSteps || len(stored) > MaxBytes {
			t.Fatalf("took %d steps in %d bytes", len(plan.Steps), len(stored))
		}
		c := Cluster{Config: cfg, View: state.NewView(), Now: 1}
		change := &state.Change{}
		c.View.Rev = 1
		err = Create(c, plan, "test", change)
		c.View = c.View.With(change)
		err = errors.Join(err, Execute(c, Order{Verb: Apply}, &state.Change{}))
		if err != nil {
			t.Fatal(err)
		}
	})
}

func TestASwactAmongSeveralDomainsMustNameOne(t *testing.T) {
	cfg := cluster(t)
	cfg.Domains = []config.Domain{{Name: "east"}, {Name: "west"}}
	_, err := Parse("plan", []byte("{name: p, stages: [{name: a, steps: [{name: s, swact: true}]}]}"), cfg)
	if err == nil || !strings.Contains(err.Error(), "name a domain with the key domain: east, west") {
		t.Errorf("got %v", err)
	}
}
