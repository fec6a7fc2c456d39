package config

import (
	"slices"
	"time"

	"smd/internal/config/yamlfile"
	"smd/internal/text/say"
)

func (r *reader) service(v yamlfile.Value, g Group, nodes []string) Service {
	m := v.Map("a service", slices.Concat([]string{"name"}, DriverKinds(), []string{
		"needs", "after", "start_after", "stop_after", "impact", "start_timeout", "stop_timeout", "health", "restart", "replica", "provisioned",
	})...)
	s := Service{
		Name:         r.declare("service", m.Require("name")),
		Group:        g.Name,
		Domain:       g.Domain,
		Nodes:        nodes,
		Impact:       yamlfile.OneOf(m.Get("impact"), Critical, Critical, Major, Minor),
		StartTimeout: m.Get("start_timeout").Duration(30 * time.Second),
		StopTimeout:  m.Get("stop_timeout").Duration(20 * time.Second),
		Health:       r.checks(m.Get("health")),
		Restart:      readRestart(m.Get("restart")),
	}
	r.noteProvisioned("service", s.Name, m)
	s.Needs = r.references(s.Name, m.Get("needs"))
	s.After = r.references(s.Name, m.Get("after"))
	s.StartAfter = r.references(s.Name, m.Get("start_after"))
	s.StopAfter = r.references(s.Name, m.Get("stop_after"))

	r.driver(m, &s)
	if s.OCF != nil {
		s.OCF.Defaults.noteServiceTimeouts(m)
	}
	s.Replica = r.replica(m.Get("replica"), &s)
	if s.Restart.CleanExitOK && s.Kind() != "" && (!s.Traits().SeesExit || s.Promotable()) {
		m.Get("restart").Errorf("clean_exit_ok is only for an exec or systemd service that is no replica")
	}
	return s
}

func readRestart(v yamlfile.Value) Restart {
	m := v.Map("restart", "budget", "stable_after", "backoff", "retry", "clean_exit_ok")
	return Restart{
		Budget:      m.Get("budget").Int(3, 0, 1000),
		StableAfter: m.Get("stable_after").Duration(2 * time.Minute),
		Backoff:     m.Get("backoff").DurationIn(100*time.Millisecond, 0, yamlfile.MaxDuration),
		Retry:       m.Get("retry").Duration(time.Minute),
		CleanExitOK: m.Get("clean_exit_ok").Bool(false),
	}
}

func (r *reader) checks(v yamlfile.Value) []Check {
	var checks []Check
	for _, item := range v.List(MaxChecks) {
		checks = append(checks, r.check(item))
	}
	return checks
}

var defaultCheck = Check{Interval: 2 * time.Second, Timeout: time.Second, Failures: 3}

func (r *reader) check(v yamlfile.Value) Check {
	kinds := []string{"http", "tcp", "exec", "link", "gateway", "etcd", "rollout"}
	m := v.Map("a check", slices.Concat(kinds, []string{"headers", "header_files", "interval", "timeout", "failures", "grace"})...)
	c := Check{
		Interval: m.Get("interval").Duration(defaultCheck.Interval),
		Timeout:  m.Get("timeout").Duration(defaultCheck.Timeout),
		Failures: m.Get("failures").Int(defaultCheck.Failures, 1, 1000),
		Grace:    m.Get("grace").DurationIn(0, 0, yamlfile.MaxDuration),
	}
	kind := m.ExactlyOne("kind", kinds...)
	for _, key := range []string{"headers", "header_files"} {
		if m.Get(key).Set() && kind != "http" && kind != "" {
			m.Get(key).Errorf("%s is only for an http check", key)
		}
	}
	switch kind {
	case "http":
		c.HTTP = r.text(m.Get(kind), "", validURL)
		c.Headers = readTable(m.Get("headers"), headerName, r.text, headerValue)
		c.HeaderFiles = readTable(m.Get("header_files"), headerName, r.text, absolutePath)
	case "tcp":
		c.TCP = r.text(m.Get(kind), "", validHostPort)
	case "exec":
		c.Exec = r.command(m.Get(kind))
	case "link":
		c.Link = r.text(m.Get(kind), "", interfaceName)
	case "gateway":
		c.Gateway = r.text(m.Get(kind), "", validHost)
	case "etcd":
		e := m.Get(kind).Map("an etcd check", append([]string{"endpoint"}, etcdAuthKeys...)...)
		c.Etcd = &EtcdCheck{Endpoint: r.text(e.Require("endpoint"), "", validEndpoint), EtcdAuth: r.etcdAuth(e, r.controllers)}
	case "rollout":
		w := m.Get(kind).Map("a rollout check", "workload", "namespace")
		c.Rollout = &RolloutCheck{
			Workload:  r.text(w.Require("workload"), "", workloadName),
			Namespace: r.text(w.Get("namespace"), "default", oneWord),
		}
	}
	return c
}

func (r *reader) command(v yamlfile.Value) []string {
	var words []string
	for _, arg := range v.Args() {
		words = append(words, r.text(arg, "", nil))
	}
	return words
}

// readTable reads a map of names to texts. An empty one is nil, like an absent one.
func readTable(v yamlfile.Value, validKey rule, read func(yamlfile.Value, string, rule) string, valid rule) map[string]string {
	var table map[string]string
	for _, e := range v.Entries() {
		if want := validKey(e.Key()); want != "" {
			e.Errorf("the key %s in %s must be %s", say.Quote(e.Key()), v.Key(), want)
		}
		if !e.Set() {
			e.Errorf(`%s in %s has no value; write "" for an empty one`, say.Quote(e.Key()), v.Key())
		}
		if table == nil {
			table = map[string]string{}
		}
		table[e.Key()] = read(e, "", valid)
	}
	return table
}

func checkSecrets(files yamlfile.Value, params map[string]string) {
	for _, e := range files.Entries() {
		if _, ok := params[e.Key()]; ok {
			e.Errorf("%s is in both params and param_files; keep one", say.Quote(e.Key()))
		}
	}
}
