package strategy

import (
	"cmp"
	"errors"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"smd/internal/config"
	"smd/internal/config/yamlfile"
	"smd/internal/kube/kubename"
	"smd/internal/state"
	"smd/internal/swact"
	"smd/internal/text/say"
)

const (
	defaultTimeout     = 10 * time.Minute
	defaultUndoRetries = 2
)

var (
	limitKeys = []string{"timeout", "retries", "retry_delay"}
	kindKeys  = []string{"run", "poll", "reboot", "lock", "unlock", "swact", "healthy", "rollout", "etcd_snapshot"}
	stepKeys  = slices.Concat([]string{"name", "node"}, kindKeys, limitKeys, []string{"undo", "on_failure", "on_interrupt"})
	undoKinds = []string{"run", "poll", "reboot"}
)

// stepParser reads one step for one node and item.
type stepParser struct {
	*parser
	scope
}

func (p *parser) step(v yamlfile.Value, s scope, seen map[string]int) state.Step {
	m := v.Map("a step", stepKeys...)
	step := state.Step{Stage: s.stage, Name: uniqueName(m, seen), Item: s.item}
	if node := m.Get("node"); node.Set() {
		if _, named := p.cfg.Node("active"); node.Text("") == "active" && !named {
			s.node = ""
		} else {
			s.node = cmp.Or(p.node(node), p.cfg.Controllers()[0])
		}
	}
	r := stepParser{p, s}
	step.Node = s.node
	step.Do = r.action(m, kindKeys, state.Action{Timeout: defaultTimeout})
	step.Do.OnFailure = onFailure(m, s.onFailure)
	// Only a command can be unsafe to run twice.
	if step.Do.Kind == state.RunAction && step.Do.Command != nil {
		step.Do.OnInterrupt = yamlfile.OneOf(m.Get("on_interrupt"), state.ReactFail, state.ReactRetry, state.ReactFail, state.ReactPause)
	} else if step.Do.Kind != "" {
		forbid(m, "belongs on a step with run; the other kinds carry on by themselves", "on_interrupt")
	}
	step.Undo = r.undo(m, step.Do)
	return step
}

func (r stepParser) undo(step yamlfile.Map, do state.Action) *state.Action {
	v := step.Get("undo")
	if do.Kind != state.RunAction && do.Kind != state.RebootAction && do.Kind != "" {
		forbid(step, "belongs on a step with run, poll or reboot", "undo")
	}
	undo := state.Action{Kind: state.RunAction, Timeout: do.Timeout, Retries: defaultUndoRetries, RetryDelay: time.Second, OnInterrupt: state.ReactRetry}
	switch {
	case do.Kind == state.LockAction:
		return &state.Action{Kind: state.UnlockAction, Timeout: do.Timeout}
	case !v.Set():
		return nil
	case v.IsMap():
		undo = r.action(v.Map("an undo", slices.Concat(undoKinds, limitKeys)...), undoKinds, undo)
	default:
		undo.Command = r.command(v)
	}
	return &undo
}

func (r stepParser) action(m yamlfile.Map, kinds []string, def state.Action) state.Action {
	a := state.Action{
		Timeout:     m.Get("timeout").Duration(def.Timeout),
		Retries:     m.Get("retries").Int(def.Retries, 0, 100),
		RetryDelay:  m.Get("retry_delay").DurationIn(time.Second, 0, time.Hour),
		OnInterrupt: state.ReactRetry,
	}
	if m.Get("run").Set() { // a poll may follow it
		kinds = slices.DeleteFunc(slices.Clone(kinds), func(k string) bool { return k == "poll" })
	}
	kind := m.ExactlyOne("kind", kinds...)
	v := m.Get(kind)
	a.Kind = state.ActionKind(kind)
	switch a.Kind {
	case state.RunAction, "poll": // a poll is stored as a run without a command
		a.Kind = state.RunAction
		a.Command = r.command(m.Get("run"))
		a.Poll = r.poll(m.Get("poll"))
	case state.RebootAction:
		r.needNode(v)
		if v.IsList() {
			a.Command = r.command(v)
		} else {
			mustBeTrue(v)
			a.Command = []string{"systemctl", "reboot"}
		}
	case state.LockAction, state.UnlockAction:
		r.needNode(v)
		mustBeTrue(v)
	case state.SwactAction:
		a.Domain, a.To = r.swact(options(v, "to", "domain"))
	case state.HealthyAction:
		a.For = options(v, "for").Get("for").Duration(0)
		if a.For >= a.Timeout {
			v.Errorf("health cannot last %s within a timeout of %s", say.Duration(a.For), say.Duration(a.Timeout))
		}
	case state.RolloutAction:
		a.Rollout = r.rollout(v)
	case state.SnapshotAction:
		a.Snapshot = r.snapshot(v)
	}
	return a
}

func mustBeTrue(v yamlfile.Value) {
	if !v.Bool(true) {
		v.Errorf("%s can only be true; to do nothing, remove the step", v.Key())
	}
}

// options reads a value that is either true or a map.
func options(v yamlfile.Value, keys ...string) yamlfile.Map {
	if v.IsText() {
		mustBeTrue(v)
		v = v.Unset()
	}
	return v.Map(v.Key(), keys...)
}

func (r stepParser) needNode(v yamlfile.Value) {
	if r.scope.node == "" {
		v.Errorf("%s needs a node: name one with node, or give the stage nodes", v.Key())
	}
}

func printable(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) })
}

// literal reads a text and fills in the item.
func (r stepParser) literal(v yamlfile.Value) string {
	text := v.Text("")
	if len(text) > maxText {
		v.Errorf("this text is longer than the limit of %d KiB; put it in a script", maxText>>10)
		return ""
	}
	if !r.repeated && strings.Contains(text, itemVar) {
		v.Errorf("%s needs a stage with for_each", itemVar)
	}
	text = strings.ReplaceAll(text, itemVar, r.item)
	if !r.countSize(v, len(text)+1) {
		return ""
	}
	return text
}

// text reads a text as literal does, but allows per-node values in it. Every node that could
// run the step must have them.
func (r stepParser) text(v yamlfile.Value) string {
	text := r.literal(v)
	names := []string{r.scope.node}
	if r.scope.node == "" {
		names = r.cfg.Controllers()
	}
	longest := len(text)
	for _, name := range names {
		node, _ := r.cfg.Node(name)
		expanded, missing := node.Expand(text)
		longest = max(longest, len(expanded))
		if missing != "" {
			v.Errorf("the node %s has no value for %s", name, say.Quote(missing))
		}
	}
	r.countSize(v, longest-len(text))
	return text
}

func (r stepParser) command(v yamlfile.Value) []string {
	var words []string
	for _, arg := range v.Args() {
		words = append(words, r.text(arg))
	}
	return words
}

func (r stepParser) poll(v yamlfile.Value) *state.Poll {
	if !v.Set() {
		return nil
	}
	m := v.Map("a poll", "command", "success", "failure", "in_progress", "empty", "error", "unlisted", "interval", "timeout")
	meanings := []state.Meaning{state.MeansSuccess, state.MeansFailure, state.MeansInProgress}
	unlisted := state.MeansInProgress
	if m.Get("in_progress").Set() {
		unlisted = state.MeansFailure
	}
	poll := &state.Poll{
		Command:  r.command(m.Require("command")),
		Interval: m.Get("interval").DurationIn(2*time.Second, 10*time.Millisecond, time.Hour),
		Timeout:  m.Get("timeout").Duration(30 * time.Second),
		Empty:    yamlfile.OneOf(m.Get("empty"), state.MeansInProgress, meanings...),
		Error:    yamlfile.OneOf(m.Get("error"), state.MeansInProgress, meanings...),
		Unlisted: yamlfile.OneOf(m.Get("unlisted"), unlisted, meanings...),
		States:   map[string]state.Meaning{},
	}
	for _, meaning := range meanings {
		for _, entry := range m.Get(string(meaning)).OneOrMore(100) {
			word := strings.TrimSpace(r.literal(entry))
			if earlier, listed := poll.States[word]; listed && word != "" {
				entry.Errorf("the state %s is already listed under %s", say.Quote(word), earlier)
			} else if entry.IsText() && !r.full && (word == "" || len(word) > maxItem || !printable(word)) {
				entry.Errorf("a state must be one line of 1 to %d bytes; the key empty says what no answer means", maxItem)
			}
			poll.States[word] = meaning
		}
	}
	if !slices.Contains([]state.Meaning{poll.Empty, poll.Error, poll.Unlisted}, state.MeansSuccess) {
		if success := m.Require("success"); success.IsList() {
			nonEmptyList(success, 100)
		}
	}
	return poll
}

func (r stepParser) swact(m yamlfile.Map) (domain, to string) {
	to = r.parser.node(m.Get("to"))
	if node, _ := r.cfg.Node(to); node.Witness {
		m.Get("to").Errorf("%s is a witness, which cannot be active", to)
	}
	d, err := swact.FindDomain(r.cfg, m.Get("domain").Name())
	refusal, refused := errors.AsType[*state.Refusal](err)
	switch {
	case refused && refusal.Kind == state.Invalid:
		// The name was left out. FindDomain would advise a flag, which a plan does not have.
		m.Get("domain").Errorf("name a domain with the key domain: %s", strings.Join(r.cfg.DomainNames(), ", "))
	case err != nil:
		m.Get("domain").Errorf("%s", err)
	}
	return d.Name, to
}

func (r stepParser) rollout(v yamlfile.Value) *config.RolloutCheck {
	if r.cfg.Kubernetes == nil {
		v.Errorf("a rollout needs the key kubernetes in the cluster's config")
	}
	m := v.Map("a rollout", "workload", "namespace")
	workload := m.Require("workload")
	rollout := &config.RolloutCheck{Workload: r.literal(workload), Namespace: cmp.Or(r.literal(m.Get("namespace")), "default")}
	if _, err := kubename.ParseWorkload(rollout.Workload, rollout.Namespace); err != nil && workload.IsText() && !r.full {
		workload.Errorf("%.300s", err)
	}
	return rollout
}

func (r stepParser) snapshot(v yamlfile.Value) *state.EtcdSnapshot {
	m := v.Map("an etcd snapshot", "endpoint", "path", "ca_file", "cert_file", "key_file", "user", "password_file")
	get := func(key string) string { return r.text(m.Get(key)) }
	s := &state.EtcdSnapshot{Endpoint: r.text(m.Require("endpoint")), Path: r.text(m.Require("path")), EtcdAuth: config.EtcdAuth{
		CAFile: get("ca_file"), CertFile: get("cert_file"), KeyFile: get("key_file"), User: get("user"), PasswordFile: get("password_file"),
	}}
	if m.Get("endpoint").IsText() && !strings.HasPrefix(s.Endpoint, "http://") && !strings.HasPrefix(s.Endpoint, "https://") {
		m.Get("endpoint").Errorf("endpoint must be a URL such as https://127.0.0.1:2379")
	}
	if strings.HasPrefix(s.Endpoint, "http://") && s.CAFile+s.CertFile != "" {
		m.Get("endpoint").Errorf("certificates need an endpoint with https://")
	}
	if m.Get("path").IsText() && !path.IsAbs(s.Path) && !strings.HasPrefix(s.Path, "${") {
		m.Get("path").Errorf("path must start with a slash")
	}
	if (s.CertFile == "") != (s.KeyFile == "") || (s.User == "") != (s.PasswordFile == "") {
		v.Errorf("cert_file goes with key_file, and user with password_file")
	}
	return s
}
