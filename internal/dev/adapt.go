package dev

import (
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"

	"smd/internal/config"
)

// An adapter turns a site's config into one that is safe to run on one machine.
// Nothing that reaches a real device, unit, address or cluster is left in it.
type adapter struct {
	cfg   *config.Config
	ports *ports
	notes []string
}

// adapt returns the new config's text, and a note for each kind of change.
func adapt(cfg *config.Config, ports *ports) ([]byte, []string, error) {
	root, err := parseTree(cfg.Source)
	if err != nil {
		return nil, nil, err
	}
	a := &adapter{cfg: cfg, ports: ports}
	if err := a.nodes(root); err != nil {
		return nil, nil, err
	}
	for _, key := range []string{"etcd", "kubernetes", "hooks", "starlingx", "readiness"} {
		if root.remove(key) {
			a.note("left out the %s section, which reaches the real site", key)
		}
	}
	for _, domain := range root.get("domains").items() {
		if domain.remove("checks") {
			a.note("left out the node checks, as all nodes share this machine's links")
		}
	}
	var groups []*tree
	for _, group := range root.get("groups").items() {
		if a.group(group) {
			groups = append(groups, group)
		}
	}
	root.setList("groups", groups)
	if len(groups) == 0 {
		return nil, nil, fmt.Errorf("cluster %s has no exec service, and smd dev runs no other kind", cfg.Cluster)
	}
	a.noteServices()
	source, err := yaml.MarshalWithOptions(root, yaml.IndentSequence(true))
	return source, a.notes, err
}

func (a *adapter) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(a.notes, note) {
		a.notes = append(a.notes, note)
	}
}

func (a *adapter) nodes(root *tree) error {
	for _, node := range root.get("nodes").items() {
		for _, key := range []string{"watchdog", "fence"} {
			if node.remove(key) {
				a.note("left out each node's %s, which acts on a real machine", key)
			}
		}
		spec, _ := a.cfg.Node(node.name())
		var addresses []string
		for _, wanted := range spec.Addresses {
			address, err := a.ports.reserve(wanted)
			if err != nil {
				return err
			}
			addresses = append(addresses, address)
			if address != wanted {
				a.note("moved nodes to free ports on loopback")
			}
		}
		node.remove("address")
		node.setList("addresses", texts(addresses))
	}
	return nil
}

// group reports whether any service is left in the group.
func (a *adapter) group(group *tree) bool {
	var kept []*tree
	for _, service := range group.get("services").items() {
		spec, provisioned := a.cfg.Service(service.name())
		if !provisioned || spec.Exec == nil {
			continue
		}
		service.setList("needs", texts(a.remaining(spec.Needs)))
		for key, names := range map[string][]string{"after": spec.After, "start_after": spec.StartAfter, "stop_after": spec.StopAfter} {
			service.setList(key, texts(slices.DeleteFunc(slices.Clone(names), a.leftOut)))
		}
		if exec := service.get("exec"); os.Geteuid() != 0 && (spec.Exec.User != "" || spec.Exec.Group != "") {
			exec.remove("user")
			exec.remove("group")
			a.note("every service runs as you, since changing the user needs root")
		}
		var checks []*tree
		for i, check := range service.get("health").items() {
			if a.local(spec.Name, i) {
				checks = append(checks, check)
			} else {
				a.note("left out the health checks that look beyond this machine's loopback")
			}
		}
		service.setList("health", checks)
		kept = append(kept, service)
	}
	group.setList("services", kept)
	return len(kept) > 0
}

func (a *adapter) leftOut(name string) bool {
	s, _ := a.cfg.Service(name)
	return s.Exec == nil
}

// remaining replaces each need that is left out by its own needs, which keeps the order of the rest.
func (a *adapter) remaining(needs []string) []string {
	var kept []string
	seen := map[string]bool{}
	for queue := slices.Clone(needs); len(queue) > 0; queue = queue[1:] {
		s, _ := a.cfg.Service(queue[0])
		switch {
		case seen[s.Name]:
		case s.Exec != nil:
			kept = append(kept, s.Name)
		default:
			queue = append(queue, s.Needs...)
		}
		seen[s.Name] = true
	}
	return kept
}

// local reports whether a service's check stays on this machine, with every node's values.
func (a *adapter) local(service string, index int) bool {
	for _, node := range a.cfg.Controllers() {
		s, _ := a.cfg.ForNode(node).Service(service)
		check := s.Health[index]
		host, _, _ := net.SplitHostPort(check.TCP)
		if u, err := url.Parse(check.HTTP); check.HTTP != "" && err == nil {
			host = u.Hostname()
		}
		if len(check.Exec) == 0 && !loopback(host) {
			return false
		}
	}
	return true
}

func loopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return host == "localhost" || (err == nil && ip.IsLoopback())
}

func (a *adapter) noteServices() {
	const shown = 8
	var names []string
	for s := range a.cfg.Services() {
		if s.Exec == nil {
			names = append(names, s.Name+" ("+s.Kind()+")")
		}
	}
	if len(names) > shown {
		names = append(names[:shown], fmt.Sprintf("and %d more", len(names)-shown))
	}
	if len(names) > 0 {
		a.note("left out the services that need root and change the machine: %s", strings.Join(names, ", "))
	}
}

// ports holds addresses until the daemons start, so that none is given out twice.
type ports struct{ held []net.Listener }

// reserve returns wanted if it is free and on loopback, and otherwise an address that is.
func (p *ports) reserve(wanted string) (string, error) {
	if host, _, _ := net.SplitHostPort(wanted); loopback(host) {
		if ln, err := net.Listen("tcp", wanted); err == nil {
			p.held = append(p.held, ln)
			return wanted, nil
		}
	}
	// Below the ephemeral range, where no outgoing connection takes the port of a node that is down.
	const first, span = 20000, 12000
	var err error
	for i := range 500 {
		var ln net.Listener
		ln, err = net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", first+(os.Getpid()*16+i)%span))
		if err == nil {
			p.held = append(p.held, ln)
			return ln.Addr().String(), nil
		}
	}
	return "", fmt.Errorf("cannot find a free port on loopback: %w", err)
}

func (p *ports) release() {
	for _, ln := range p.held {
		_ = ln.Close()
	}
	p.held = nil
}
