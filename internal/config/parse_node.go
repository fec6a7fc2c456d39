package config

import (
	"net"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"smd/internal/config/yamlfile"
	"smd/internal/text/say"
)

// DefaultPort is the peer port of an address that names none.
const DefaultPort = "7420"

func (r *reader) nodes(v yamlfile.Value) {
	items := v.List(MaxNodes)
	for _, item := range items {
		n := r.node(item, len(items) == 1)
		r.cfg.Nodes = append(r.cfg.Nodes, n)
		if !n.Witness {
			r.controllers = append(r.controllers, n)
		}
	}
	if v.IsList() && len(r.controllers) == 0 {
		v.Errorf("nodes must have at least one controller: a node that is not a witness")
	}
}

func (r *reader) node(v yamlfile.Value, alone bool) Node {
	m := v.Map("a node", "name", "address", "addresses", "witness", "vars", "watchdog", "fence")
	n := Node{
		Name:    r.declare("node", m.Require("name")),
		Witness: m.Get("witness").Bool(false),
		Vars:    readVars(m.Get("vars")),
	}
	if !alone || m.Get("address").Set() || m.Get("addresses").Set() {
		n.Addresses = r.addresses(m)
	}
	if w := m.Get("watchdog"); w.Set() {
		w := w.Map("watchdog", "device", "timeout")
		n.Watchdog = &Watchdog{
			Device:  r.own(n, w.Get("device"), "/dev/watchdog", absolutePath),
			Timeout: w.Get("timeout").DurationIn(10*time.Second, time.Second, time.Hour),
		}
		if n.Watchdog.Timeout%time.Second != 0 {
			w.Get("timeout").Errorf("a watchdog counts whole seconds, so its timeout cannot be %s", n.Watchdog.Timeout)
		}
	}
	if f := m.Get("fence"); f.Set() {
		n.Fence = r.fence(n, f)
	}
	return n
}

func (r *reader) addresses(m yamlfile.Map) []string {
	key := m.ExactlyOne("peer address", "address", "addresses")
	if key == "" {
		return nil
	}
	v := m.Get(key)
	var addresses []string
	items := v.OneOrMore(MaxLinks)
	for _, item := range items {
		text := item.Text("")
		address, ok := peerAddress(text)
		if !ok && item.IsText() {
			item.Errorf(`%s is not an address that peers can reach; write one like 10.0.0.10:7420, "[fd00::10]:7420" or host.example:7420`, say.Quote(text))
		}
		r.unique("address", address, item)
		addresses = append(addresses, address)
	}
	if v.IsList() && len(items) == 0 {
		v.Errorf("%s must have from 1 to %d addresses", key, MaxLinks)
	}
	return addresses
}

// peerAddress returns host:port in one spelling, so that duplicates show.
func peerAddress(text string) (string, bool) {
	host, port, err := net.SplitHostPort(text)
	if err != nil {
		host = strings.TrimSuffix(strings.TrimPrefix(text, "["), "]")
		port = DefaultPort
	}
	number, ok := portNumber(port)
	if !ok || validHost(host) != "" {
		return "", false
	}
	ip, err := netip.ParseAddr(host)
	if err != nil {
		return net.JoinHostPort(strings.ToLower(host), strconv.Itoa(number)), true
	}
	return net.JoinHostPort(ip.String(), strconv.Itoa(number)), !ip.IsUnspecified() && !ip.IsMulticast()
}

func (r *reader) fence(n Node, v yamlfile.Value) *Fence {
	m := v.Map("fence", "agent", "params", "param_files", "timeout", "interval", "delay")
	own := func(v yamlfile.Value, def string, valid rule) string { return r.own(n, v, def, valid) }
	f := &Fence{
		Agent: own(m.Require("agent"), "", programName),
		// An agent reads one parameter from each line of its input.
		Params:     readTable(m.Get("params"), parameterName, own, oneLine),
		ParamFiles: readTable(m.Get("param_files"), parameterName, own, absolutePath),
		Timeout:    m.Get("timeout").Duration(time.Minute),
		Interval:   m.Get("interval").Duration(10 * time.Minute),
		Delay:      m.Get("delay").Duration(15 * time.Second),
	}
	checkSecrets(m.Get("param_files"), f.Params)
	return f
}

// checkProtection refuses a domain that could be left dirty with no way to take it over.
func (r *reader) checkProtection() {
	settled := map[string]bool{}
	for _, d := range r.cfg.Domains {
		settled[d.Name] = d.AssumeStoppedAfter > 0
	}
	for s := range r.cfg.Services() {
		if s.Domain != "" && s.Kind() != "" && !s.Traits().Undo.Sure() && !settled[s.Domain] {
			settled[s.Domain] = true
			bare := r.unprotected(s.Nodes)
			if len(bare) == 0 {
				continue
			}
			kind := "a mount unit"
			if s.Agent() {
				kind = "an " + s.Kind() + " service"
			}
			r.file.Errorf(r.declared[declaration{"service", s.Name}],
				"%s is %s, which smd cannot be sure to stop on a node that it has lost; "+
					"give %s a watchdog or a fence agent, or set assume_stopped_after on the domain %s",
				s.Name, kind, strings.Join(bare, " and "), s.Domain)
		}
	}
}

// unprotected names those of a domain's nodes that have neither a watchdog nor a fence agent. One node alone needs none.
func (r *reader) unprotected(allowed []string) (bare []string) {
	nodes := r.among(allowed)
	for _, n := range nodes {
		if !n.Protected() && len(nodes) > 1 {
			bare = append(bare, n.Name)
		}
	}
	return bare
}
