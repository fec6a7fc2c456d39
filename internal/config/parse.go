package config

import (
	"fmt"
	"time"

	"smd/internal/config/yamlfile"
	"smd/internal/text/say"
)

// The limits of a config. Package yamlfile has those of the file itself.
const (
	MaxNodes    = 15
	MaxDomains  = 256
	MaxServices = 5000
	MaxChecks   = 16 // of one service or domain
	MaxHooks    = 64
	MaxLinks    = 4  // addresses of one node
	MaxApart    = 64 // domains that one must be apart from; a claim has a condition for each
)

// Problems is the error of Parse and Load for a bad config: one `file:line: message` on each line.
type Problems = yamlfile.Problems

// Load reads and checks the config file at path.
func Load(path string) (*Config, error) {
	data, err := yamlfile.Read(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the config: %w", err)
	}
	return Parse(path, data)
}

// Parse checks a config and fills in its defaults. Its error is a Problems
// that lists all that is wrong. name appears in those messages.
func Parse(name string, data []byte) (*Config, error) {
	return parseAndCheck(yamlfile.Parse, name, data, func(r *reader) {
		r.checkCopies()
		r.checkOwnAddresses()
		r.checkRoom()
	})
}

// ParseStored reads a config that a cluster has accepted. It leaves out the checks
// that an earlier smd did not make, since a node must run whatever its cluster runs.
func ParseStored(name string, data []byte) (*Config, error) {
	return parseAndCheck(yamlfile.ParseAccepted, name, data, func(*reader) {})
}

// parseAndCheck makes the last checks only on a config that has passed the others.
func parseAndCheck(load func(string, []byte) (*yamlfile.File, error), name string, data []byte, lastChecks func(*reader)) (*Config, error) {
	file, err := load(name, data)
	if err != nil {
		return nil, err
	}
	r := reader{file: file, cfg: &Config{Source: file.Source}, declared: map[declaration]int{}, unprovisioned: map[declaration]bool{}}
	r.read()
	if file.Err() == nil {
		lastChecks(&r)
	}
	if err := file.Err(); err != nil {
		return nil, err
	}
	r.noteUnworkable(name)
	r.cfg.listPromotables()
	return r.cfg, nil
}

// reader builds a Config, and goes on after each problem.
type reader struct {
	file *yamlfile.File
	cfg  *Config
	// declared holds the line of each name.
	declared      map[declaration]int
	unprovisioned map[declaration]bool
	// controllers are the nodes for which per-node values must be valid.
	controllers []Node
	edges       []edge
	apart       []edge
	services    int
	// expanded counts the bytes that per-node values have grown to.
	expanded int
}

type declaration struct{ kind, name string }

func (r *reader) read() {
	top := r.file.Root().Map("the config", "cluster", "nodes", "groups", "timing", "domains",
		"hooks", "etcd", "kubernetes", "max_parallel_starts", "spread", "readiness", "starlingx")
	if !top.Set() {
		top.Errorf("the file is empty")
	}
	c := r.cfg
	c.Cluster = top.Require("cluster").Name()
	r.nodes(top.Require("nodes"))
	c.Etcd = r.etcd(top.Get("etcd"))
	c.Timing, c.leaseTooShort = readTiming(top.Get("timing"), c.Etcd != nil)
	for _, v := range top.Get("domains").List(MaxDomains) {
		c.Domains = append(c.Domains, r.domain(v))
	}
	for _, v := range top.Get("groups").List(MaxServices) {
		c.Groups = append(c.Groups, r.group(v))
	}
	for _, v := range top.Get("hooks").List(MaxHooks) {
		c.Hooks = append(c.Hooks, r.hook(v))
	}
	c.Kubernetes = r.kubernetes(top.Get("kubernetes"))
	c.MaxParallelStarts = top.Get("max_parallel_starts").Int(0, 0, MaxServices)
	c.Spread = top.Get("spread").Bool(false)
	c.StarlingX = r.starlingX(top.Get("starlingx"))
	c.Readiness = r.readiness(top.Get("readiness"), c.StarlingX.flagFiles(len(r.controllers)))

	r.checkGraph()
	r.dropUnprovisioned()
	r.resolveApart()
	r.checkNeededNodes()
	r.checkOptionalQuorum()
	r.checkProtection()
}

// declare reads a name that must be the only one of its kind.
func (r *reader) declare(kind string, v yamlfile.Value) string {
	name := v.Name()
	r.unique(kind, name, v)
	return name
}

func (r *reader) unique(kind, name string, v yamlfile.Value) {
	if name == "" {
		return
	}
	if line, ok := r.declared[declaration{kind, name}]; ok {
		v.Errorf("the %s %s is already on line %d", kind, say.Quote(name), line)
		return
	}
	r.declared[declaration{kind, name}] = v.Line()
}

var defaultSwact = SwactBudget{Budget: 3, Window: time.Hour}

func (r *reader) domain(v yamlfile.Value) Domain {
	m := v.Map("a domain", "name", "swact", "assume_stopped_after", "checks", "nodes", "failback", "apart_from", "quorum")
	swact := m.Get("swact").Map("swact", "budget", "window")
	nodes := r.allowedNodes(m.Get("nodes"))
	defer r.only(nodes)()
	d := Domain{
		Name: r.declare("domain", m.Require("name")),
		Swact: SwactBudget{
			Budget: swact.Get("budget").Int(defaultSwact.Budget, 0, 1000),
			Window: swact.Get("window").Duration(defaultSwact.Window),
		},
		AssumeStoppedAfter: m.Get("assume_stopped_after").Duration(0),
		Checks:             r.checks(m.Get("checks")),
		Nodes:              nodes,
		Failback:           m.Get("failback").Duration(0),
		QuorumOptional:     yamlfile.OneOf(m.Get("quorum"), "required", "required", "optional") == "optional",
	}
	if d.Failback > 0 && d.Swact.Budget == 0 {
		m.Get("failback").Errorf("a domain has as many failbacks as its swact budget says, and that is 0; raise it, or leave failback out")
	}
	for _, item := range m.Get("apart_from").OneOrMore(MaxApart) {
		if other := item.Name(); other != "" {
			r.apart = append(r.apart, edge{d.Name, "apart_from", other, item.Line()})
		}
	}
	return d
}

func (r *reader) group(v yamlfile.Value) Group {
	m := v.Map("a group", "name", "services", "mode", "domain", "nodes", "provisioned")
	g := Group{
		Name: r.declare("group", m.Require("name")),
		Mode: yamlfile.OneOf(m.Get("mode"), ActiveStandby, ActiveStandby, AllActive),
	}
	r.noteProvisioned("group", g.Name, m)
	if domain := m.Get("domain"); g.Mode == ActiveStandby {
		g.Domain = r.domainOf(domain)
	} else if domain.Set() {
		domain.Errorf("an all-active group runs on every controller, so it has no domain")
	}
	nodes := r.groupNodes(g, m.Get("nodes"))
	defer r.only(nodes)()
	for _, s := range m.Get("services").List(MaxServices) {
		r.services++
		if r.services > MaxServices {
			m.Errorf("the config has more than the limit of %d services", MaxServices)
			break
		}
		g.Services = append(g.Services, r.service(s, g, nodes))
	}
	return g
}

// domainOf resolves a group's domain. Only the default one need not be
// declared, so that a typo cannot split a domain in two.
func (r *reader) domainOf(v yamlfile.Value) string {
	name := v.Text(DefaultDomain)
	if _, ok := r.cfg.Domain(name); ok {
		return name
	}
	if name == DefaultDomain {
		r.cfg.Domains = append(r.cfg.Domains, Domain{Name: name, Swact: defaultSwact})
		return name
	}
	known := append([]string{DefaultDomain}, r.cfg.DomainNames()...)
	v.Errorf("the domain %s is not listed under domains%s", say.Quote(name), r.suggest(name, known))
	return name
}

func (r *reader) suggest(word string, candidates []string) string {
	if r.file.Full() {
		return ""
	}
	return say.Suggest(word, candidates)
}

func (r *reader) hook(v yamlfile.Value) Hook {
	m := v.Map("a hook", "name", "on", "command", "timeout", "ignore_failure")
	return Hook{
		Name:          r.declare("hook", m.Require("name")),
		On:            yamlfile.OneOf(m.Require("on"), "", BeforeLock, AfterLock, BeforeUnlock, AfterUnlock, BeforeSwact, AfterSwact, AlarmRaised, AlarmCleared, DomainLost),
		Command:       r.command(m.Require("command")),
		Timeout:       m.Get("timeout").Duration(time.Minute),
		IgnoreFailure: m.Get("ignore_failure").Bool(false),
	}
}

var etcdAuthKeys = []string{"ca_file", "cert_file", "key_file", "user", "password_file"}

func (r *reader) etcd(v yamlfile.Value) *Etcd {
	if !v.Set() {
		return nil
	}
	m := v.Map("etcd", append([]string{"endpoints", "prefix"}, etcdAuthKeys...)...)
	e := &Etcd{Prefix: m.Get("prefix").Text("/smd/" + r.cfg.Cluster + "/"), EtcdAuth: r.etcdAuth(m, r.cfg.Nodes)}
	endpoints := m.Require("endpoints")
	for _, endpoint := range endpoints.OneOrMore(MaxNodes) {
		e.Endpoints = append(e.Endpoints, r.textOn(r.cfg.Nodes, endpoint, "", validEndpoint))
	}
	if endpoints.IsList() && len(e.Endpoints) == 0 {
		endpoints.Errorf("etcd needs at least one endpoint")
	}
	if e.Prefix == "" {
		m.Get("prefix").Errorf("prefix must not be empty: it keeps smd's keys apart from others")
	}
	return e
}

func (r *reader) etcdAuth(m yamlfile.Map, nodes []Node) EtcdAuth {
	for _, pair := range [][2]string{{"cert_file", "key_file"}, {"user", "password_file"}} {
		if m.Get(pair[0]).Set() != m.Get(pair[1]).Set() {
			m.Errorf("%s and %s go together: set both or neither", pair[0], pair[1])
		}
	}
	text := func(key string, valid rule) string { return r.textOn(nodes, m.Get(key), "", valid) }
	return EtcdAuth{
		CAFile:       text("ca_file", absolutePath),
		CertFile:     text("cert_file", absolutePath),
		KeyFile:      text("key_file", absolutePath),
		User:         text("user", notEmpty),
		PasswordFile: text("password_file", absolutePath),
	}
}

func (r *reader) kubernetes(v yamlfile.Value) *Kubernetes {
	if !v.Set() {
		return nil
	}
	m := v.Map("kubernetes", "kubeconfig", "node_name", "drain_timeout", "out_of_service_taint")
	return &Kubernetes{
		Kubeconfig:        r.text(m.Get("kubeconfig"), "", absolutePath),
		NodeName:          r.text(m.Get("node_name"), "${node.name}", oneWord),
		DrainTimeout:      m.Get("drain_timeout").Duration(5 * time.Minute),
		OutOfServiceTaint: m.Get("out_of_service_taint").Bool(false),
	}
}
