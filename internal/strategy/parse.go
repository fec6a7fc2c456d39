// Package strategy reads plans, and decides how a strategy goes on. It is pure.
//
// A strategy is one stored record that any node may advance. The intent to run
// a step is stored first, and names the session that may run it; the result is
// stored after. So a step runs at most once for each time that it was asked for,
// whichever daemons come and go.
package strategy

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"smd/internal/config"
	"smd/internal/config/yamlfile"
	"smd/internal/state"
	"smd/internal/text/say"
)

// The limits of a plan, with its repetitions written out.
const (
	MaxSteps = 500
	MaxBytes = 512 << 10
	// maxText bounds one word of a command, or one path.
	maxText = 16 << 10
	maxItem = 256
)

const itemVar = "${item}"

type parser struct {
	cfg  *config.Config
	plan state.Plan
	// bytes counts the text read so far, so that a plan far past the limit is given up early.
	bytes int
	// full says that the plan is past its limit, and that this has been reported.
	full bool
}

// scope is what a stage hands down to its steps.
type scope struct {
	stage, item, node string
	repeated          bool
	onFailure         state.Reaction
}

// Parse reads a plan and checks it against a cluster's config. Its error lists
// every problem with its line. name appears in messages.
func Parse(name string, data []byte, cfg *config.Config) (state.Plan, error) {
	file, err := yamlfile.Parse(name, data)
	if err != nil {
		return state.Plan{}, err
	}
	return read(file, cfg)
}

func read(file *yamlfile.File, cfg *config.Config) (state.Plan, error) {
	top := file.Root().Map("a plan", "name", "alarms", "ignore_alarms", "on_failure", "pause_limit", "stages")
	p := &parser{cfg: cfg, plan: state.Plan{
		Name:       top.Require("name").Name(),
		Strict:     yamlfile.OneOf(top.Get("alarms"), "relaxed", "relaxed", "strict") == "strict",
		PauseLimit: top.Get("pause_limit").Duration(24 * time.Hour),
	}}
	for _, kind := range top.Get("ignore_alarms").OneOrMore(100) {
		p.plan.IgnoreAlarms = append(p.plan.IgnoreAlarms, alarmKind(kind))
	}
	p.stages(top.Require("stages"), scope{onFailure: onFailure(top, state.ReactAbort)})
	p.addRelockUndos()
	if stored, err := json.Marshal(p.plan); err != nil || len(stored) > MaxBytes {
		p.tooLarge(top.Get("stages"))
	}
	if err := file.Err(); err != nil {
		return state.Plan{}, err
	}
	return p.plan, nil
}

func (p *parser) tooLarge(v yamlfile.Value) {
	if !p.full {
		v.Errorf("with its repetitions written out, the plan is past the limit of %d steps or %d KiB; split it", MaxSteps, MaxBytes>>10)
	}
	p.full = true
}

func onFailure(m yamlfile.Map, def state.Reaction) state.Reaction {
	return yamlfile.OneOf(m.Get("on_failure"), def, state.ReactAbort, state.ReactPause)
}

// nonEmptyList returns the entries of a list, and reports an error if there are none.
func nonEmptyList(v yamlfile.Value, limit int) []yamlfile.Value {
	if v.IsList() && v.Len() == 0 {
		v.Errorf("%s is empty", v.Key())
	}
	return v.List(limit)
}

// uniqueName reads a name that none of its siblings has.
func uniqueName(m yamlfile.Map, seen map[string]int) string {
	v := m.Require("name")
	name := v.Name()
	if line, taken := seen[name]; taken && name != "" {
		v.Errorf("the name %s is already used on line %d", say.Quote(name), line)
	}
	seen[name] = v.Line()
	return name
}

func (p *parser) stages(list yamlfile.Value, outer scope) {
	seen := map[string]int{}
	for _, v := range nonEmptyList(list, MaxSteps) {
		m := v.Map("a stage", "name", "for_each", "nodes", "parallel", "on_failure", "steps", "stages")
		s := outer
		s.stage = strings.TrimPrefix(outer.stage+"/"+uniqueName(m, seen), "/")
		s.onFailure = onFailure(m, outer.onFailure)
		s.repeated = outer.repeated || m.Get("for_each").Set()
		for _, item := range items(m.Get("for_each"), outer) {
			s.item = item
			// Even a stage without steps counts, or YAML aliases could make this loop run for very long.
			if p.countSize(v, 64) {
				p.stage(m, s, outer.stage != "")
			}
		}
	}
}

// countSize counts toward the plan's size, and reports whether it is still within the limit.
func (p *parser) countSize(v yamlfile.Value, bytes int) bool {
	p.bytes += bytes
	if p.bytes > MaxBytes || len(p.plan.Steps) > MaxSteps {
		p.tooLarge(v)
	}
	return !p.full
}

func items(v yamlfile.Value, outer scope) []string {
	if v.Set() && outer.repeated {
		v.Errorf("for_each cannot stand inside another")
	}
	var items []string
	for _, entry := range nonEmptyList(v, MaxSteps) {
		item := entry.Text("")
		if len(item) > maxItem || !printable(item) {
			entry.Errorf("an item must be one line of at most %d bytes", maxItem)
		} else {
			items = append(items, item)
		}
	}
	if len(items) == 0 || outer.repeated {
		return []string{outer.item}
	}
	return items
}

func (p *parser) stage(m yamlfile.Map, s scope, nested bool) {
	if m.ExactlyOne("body", "steps", "stages") == "stages" {
		forbid(m, "belongs on a stage with steps", "nodes", "parallel")
		if nested {
			m.Get("stages").Errorf("stages nest only one level deep")
		} else {
			p.stages(m.Get("stages"), s)
		}
		return
	}
	if !m.Get("nodes").Set() {
		forbid(m, "needs nodes", "parallel")
	}
	stage := state.Stage{Parallel: m.Get("parallel").Int(1, 1, 16)}
	for _, node := range p.nodes(m.Get("nodes")) {
		s.node = node
		lane := state.Lane{Node: s.node, First: len(p.plan.Steps)}
		seen := map[string]int{}
		for _, v := range nonEmptyList(m.Get("steps"), MaxSteps) {
			if p.countSize(v, 64) {
				p.plan.Steps = append(p.plan.Steps, p.step(v, s, seen))
				p.countSize(v, 0) // the new step may be one too many
			}
		}
		lane.End = len(p.plan.Steps)
		stage.Lanes = append(stage.Lanes, lane)
	}
	p.plan.Stages = append(p.plan.Stages, stage)
}

func forbid(m yamlfile.Map, why string, keys ...string) {
	for _, key := range keys {
		if v := m.Get(key); v.Set() {
			v.Errorf("%s %s", key, why)
		}
	}
}

// nodes returns the node of each of a stage's lanes.
func (p *parser) nodes(v yamlfile.Value) []string {
	switch {
	case !v.Set():
		return []string{""}
	case v.IsText() && v.Text("") == "controllers":
		return p.cfg.Controllers()
	case v.IsText() && v.Text("") == "all":
		return p.cfg.NodeNames()
	case v.IsText():
		v.Errorf("nodes must be controllers, all or a list of names, not %s", say.Quote(v.Text("")))
	}
	var names []string
	if !v.IsText() {
		for _, entry := range nonEmptyList(v, len(p.cfg.Nodes)+10) {
			if name := p.node(entry); slices.Contains(names, name) {
				entry.Errorf("%s is listed twice", name)
			} else if name != "" {
				names = append(names, name)
			}
		}
	}
	if len(names) == 0 {
		return p.cfg.Controllers()[:1] // the steps still get checked
	}
	return names
}

// node returns a node's name, or "" if it is unset or wrong.
func (p *parser) node(v yamlfile.Value) string {
	name := v.Text("")
	if _, known := p.cfg.Node(name); known || !v.IsText() {
		return name
	}
	v.Errorf("there is no node %s; the nodes are %s", say.Quote(name), strings.Join(p.cfg.NodeNames(), ", "))
	return ""
}

// addRelockUndos gives an unlock the undo of locking again, if a step under that lock has something to undo.
func (p *parser) addRelockUndos() {
	locks := map[string]state.Action{}
	undoable := map[string]bool{}
	for i, step := range p.plan.Steps {
		switch lock, locked := locks[step.Node]; {
		case step.Do.Kind == state.LockAction:
			locks[step.Node] = step.Do
			undoable[step.Node] = false
		case step.Do.Kind == state.UnlockAction:
			if locked && undoable[step.Node] {
				p.plan.Steps[i].Undo = &state.Action{Kind: state.LockAction, Timeout: lock.Timeout}
			}
			delete(locks, step.Node)
		case step.Undo != nil:
			undoable[step.Node] = true
		}
	}
}

// Programs lists the programs that a plan's steps, polls and undos run.
func Programs(plan state.Plan) (programs []string) {
	add := func(command []string) {
		if len(command) > 0 && !slices.Contains(programs, command[0]) {
			programs = append(programs, command[0])
		}
	}
	for _, step := range plan.Steps {
		for _, a := range []*state.Action{&step.Do, step.Undo} {
			if a == nil {
				continue
			}
			add(a.Command)
			if a.Poll != nil {
				add(a.Poll.Command)
			}
		}
	}
	return programs
}

func alarmKind(v yamlfile.Value) string {
	var known []string
	for _, kind := range state.AlarmKinds() {
		known = append(known, kind.Name)
	}
	name := v.Name()
	if name != "" && !slices.Contains(known, name) {
		v.Errorf("there is no kind of alarm %s%s", say.Quote(name), cmp.Or(say.Suggest(name, known), "; docs/reference/alarms.md lists them"))
	}
	return name
}
