package config

import (
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"smd/internal/config/yamlfile"
)

func (r *reader) service(v yamlfile.Value, g Group) Service {
	m := v.Map("a service", "name", "exec", "ip", "systemd", "ocf", "lsb", "needs", "after", "start_after",
		"stop_after", "impact", "start_timeout", "stop_timeout", "health", "restart", "provisioned")
	s := Service{
		Name:         r.declare("service", m.Require("name")),
		Group:        g.Name,
		Domain:       g.Domain,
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

	switch driver := m.ExactlyOne("driver", "exec", "ip", "systemd", "ocf", "lsb"); driver {
	case "exec":
		s.Exec = r.exec(m.Get(driver))
	case "ip":
		s.IP = r.ip(m.Get(driver))
	case "systemd":
		s.Systemd = r.systemd(m.Get(driver))
	case "ocf":
		s.OCF = r.ocf(m.Get(driver), &s)
	case "lsb":
		s.LSB = r.lsb(m.Get(driver))
	}
	return s
}

func readRestart(v yamlfile.Value) Restart {
	m := v.Map("restart", "budget", "stable_after", "backoff", "retry")
	return Restart{
		Budget:      m.Get("budget").Int(3, 0, 1000),
		StableAfter: m.Get("stable_after").Duration(2 * time.Minute),
		Backoff:     m.Get("backoff").DurationIn(100*time.Millisecond, 0, yamlfile.MaxDuration),
		Retry:       m.Get("retry").Duration(time.Minute),
	}
}

func (r *reader) exec(v yamlfile.Value) *Exec {
	m := v.Map("exec", "command", "user", "group", "dir", "env", "env_file", "stop_signal", "notify")
	return &Exec{
		Command:    r.command(m.Require("command")),
		User:       r.text(m.Get("user"), "", oneWord),
		Group:      r.text(m.Get("group"), "", oneWord),
		Dir:        r.text(m.Get("dir"), "", absolutePath),
		Env:        readTable(m.Get("env"), variableName, r.text, nil),
		EnvFile:    r.text(m.Get("env_file"), "", absolutePath),
		StopSignal: readSignal(m.Get("stop_signal")),
		Notify:     m.Get("notify").Bool(false),
	}
}

var stopSignals = map[string]syscall.Signal{
	"TERM": syscall.SIGTERM, "INT": syscall.SIGINT, "QUIT": syscall.SIGQUIT, "HUP": syscall.SIGHUP,
	"KILL": syscall.SIGKILL, "USR1": syscall.SIGUSR1, "USR2": syscall.SIGUSR2, "WINCH": syscall.SIGWINCH,
	"ABRT": syscall.SIGABRT,
}

func readSignal(v yamlfile.Value) syscall.Signal {
	text := v.Text("TERM")
	signal, ok := stopSignals[strings.TrimPrefix(strings.ToUpper(text), "SIG")]
	if !ok {
		v.Errorf("stop_signal must be TERM, INT, QUIT, HUP, KILL, USR1, USR2, WINCH or ABRT, not %s", yamlfile.Quote(text))
	}
	return signal
}

func (r *reader) ip(v yamlfile.Value) *IP {
	m := v.Map("ip", "address", "interface", "announce")
	ip := &IP{
		Address:   r.text(m.Require("address"), "", validCIDR),
		Interface: r.text(m.Require("interface"), "", interfaceName),
		Announce:  m.Get("announce").Duration(5 * time.Second),
	}
	host, _, _ := strings.Cut(ip.Address, "/")
	r.unique("floating address", joinSet(host, " on ", ip.Interface), m.Get("address"))
	return ip
}

// joinSet joins two values, unless one is missing.
func joinSet(a, between, b string) string {
	if a == "" || b == "" {
		return ""
	}
	return a + between + b
}

var unitTypes = []string{".service", ".socket", ".target", ".mount", ".automount", ".swap", ".timer", ".path", ".slice", ".scope"}

func (r *reader) systemd(v yamlfile.Value) *Systemd {
	m := v.Map("systemd", "unit")
	unit := fullUnit(r.text(m.Require("unit"), "", unitName))
	r.unique("unit", unit, m.Get("unit"))
	return &Systemd{Unit: unit}
}

// fullUnit adds the type to a unit's name, as systemctl does, once the name is known.
func fullUnit(unit string) string {
	if unit == "" || strings.Contains(unit, varPrefix) || slices.Contains(unitTypes, path.Ext(unit)) {
		return unit
	}
	return unit + ".service"
}

// fullScript makes a path of an init script's name, once the name is known.
func fullScript(script string) string {
	if strings.HasPrefix(script, "/") || strings.Contains(script, varPrefix) {
		return script
	}
	return "/etc/init.d/" + script
}

func (r *reader) ocf(v yamlfile.Value, s *Service) *OCF {
	m := v.Map("ocf", "agent", "params", "param_files", "meta", "instance", "promotable", "promote_action",
		"demote_action", "promote_timeout", "demote_timeout", "pid_file", "monitor")
	o := &OCF{
		Instance:       r.text(m.Get("instance"), s.Name, instanceName),
		Params:         readTable(m.Get("params"), parameterName, r.text, nil),
		ParamFiles:     readTable(m.Get("param_files"), parameterName, r.text, absolutePath),
		Meta:           readTable(m.Get("meta"), parameterName, r.text, nil),
		Promotable:     m.Get("promotable").Bool(false),
		PromoteAction:  r.text(m.Get("promote_action"), "promote", oneWord),
		DemoteAction:   r.text(m.Get("demote_action"), "demote", oneWord),
		PromoteTimeout: m.Get("promote_timeout").Duration(s.StartTimeout),
		DemoteTimeout:  m.Get("demote_timeout").Duration(s.StopTimeout),
		PIDFile:        r.text(m.Get("pid_file"), "", absolutePath),
		Monitor:        readMonitor(m.Get("monitor")),
	}
	agent := m.Require("agent")
	o.Provider, o.Type, _ = splitAgent(agent.Text(""))
	if agent.IsText() {
		apply(agentName, agent, agent.Text(""), "")
	}
	checkSecrets(m.Get("param_files"), o.Params)
	if o.Promotable && s.Domain == "" {
		m.Get("promotable").Errorf("a promotable service is promoted on the active, so its group must be active-standby")
	}
	for _, key := range []string{"promote_action", "demote_action", "promote_timeout", "demote_timeout"} {
		if !o.Promotable && m.Get(key).Set() {
			m.Get(key).Errorf("%s has no effect without promotable: true", key)
		}
	}
	return o
}

// splitAgent reads PROVIDER:TYPE, or Pacemaker's ocf:PROVIDER:TYPE.
func splitAgent(agent string) (provider, kind string, ok bool) {
	if strings.Count(agent, ":") == 2 {
		agent = strings.TrimPrefix(agent, "ocf:")
	}
	return strings.Cut(agent, ":")
}

func (r *reader) lsb(v yamlfile.Value) *LSB {
	m := v.Map("lsb", "script", "env", "pid_file", "monitor")
	return &LSB{
		Script:  fullScript(r.text(m.Require("script"), "", programName)),
		Env:     readTable(m.Get("env"), variableName, r.text, nil),
		PIDFile: r.text(m.Get("pid_file"), "", absolutePath),
		Monitor: readMonitor(m.Get("monitor")),
	}
}

func readMonitor(v yamlfile.Value) Monitor {
	m := v.Map("monitor", "interval", "timeout", "failures")
	return Monitor{
		Interval: m.Get("interval").Duration(10 * time.Second),
		Timeout:  m.Get("timeout").Duration(20 * time.Second),
		Failures: m.Get("failures").Int(3, 1, 1000),
	}
}

func (r *reader) checks(v yamlfile.Value) []Check {
	var checks []Check
	for _, item := range v.List(MaxChecks) {
		checks = append(checks, r.check(item))
	}
	return checks
}

func (r *reader) check(v yamlfile.Value) Check {
	kinds := []string{"http", "tcp", "exec", "link", "gateway", "etcd", "rollout"}
	m := v.Map("a check", slices.Concat(kinds, []string{"interval", "timeout", "failures", "grace"})...)
	c := Check{
		Interval: m.Get("interval").Duration(2 * time.Second),
		Timeout:  m.Get("timeout").Duration(time.Second),
		Failures: m.Get("failures").Int(3, 1, 1000),
		Grace:    m.Get("grace").DurationIn(0, 0, yamlfile.MaxDuration),
	}
	switch kind := m.ExactlyOne("kind", kinds...); kind {
	case "http":
		c.HTTP = r.text(m.Get(kind), "", validURL)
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
			e.Errorf("the key %s in %s must be %s", yamlfile.Quote(e.Key()), v.Key(), want)
		}
		if !e.Set() {
			e.Errorf(`%s in %s has no value; write "" for an empty one`, yamlfile.Quote(e.Key()), v.Key())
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
			e.Errorf("%s is in both params and param_files; keep one", yamlfile.Quote(e.Key()))
		}
	}
}
