package config

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"smd/internal/config/yamlfile"
	"smd/internal/text/say"
)

// The limits of one ip service.
const (
	MaxAddresses = 64
	MaxRoutes    = 64
)

// IP is floating addresses on one interface.
type IP struct {
	// Address is the first, and More the others. All are in CIDR form.
	Address   string
	More      []string `json:",omitempty"`
	Interface string
	// Announce is the time between repeated announcements of each.
	Announce time.Duration
	// Label is that of the IPv4 addresses.
	Label string `json:",omitempty"`
	// Source lets the node use the IPv6 addresses for connections of its own.
	Source bool    `json:",omitempty"`
	Routes []Route `json:",omitempty"`
	// IgnoreConflicts is for a network that answers for addresses itself, as some clouds do.
	IgnoreConflicts bool `json:",omitempty"`
}

// Route is one that a node has while it holds the addresses.
type Route struct {
	// To is a network in CIDR form. Via and Source are addresses, and may be empty.
	To, Via, Source string
	// Metric and Table are the kernel's defaults if they are zero.
	Metric, Table int
}

// Addresses lists them all.
func (ip *IP) Addresses() []string { return append([]string{ip.Address}, ip.More...) }

// Traits says that the guard removes the addresses itself.
func (ip *IP) Traits() Traits {
	return Traits{Undo: UndoByGuard, Exclusive: true, Interface: ip.Interface}
}

// resource leaves out the prefix length and the interface, since neighbours know only the address.
func (ip *IP) resource() string { return addressResource(ip.Address) }

func (ip *IP) identity() string { return ip.resource() }

func (ip *IP) parts() (parts []Driver) {
	for _, address := range ip.Addresses() {
		parts = append(parts, &IP{Address: address})
	}
	return parts
}

func addressResource(text string) string {
	host, _, _ := strings.Cut(text, "/")
	if address, err := netip.ParseAddr(host); err == nil {
		host = address.String()
	}
	return "the address " + host
}

func (ip *IP) withoutTuning() Driver {
	return edited(ip, func(ip *IP) { ip.Announce = 0 })
}

func (ip *IP) expand(x expander) {
	x.fill(&ip.Address, &ip.Interface, &ip.Label)
	ip.More = each(ip.More, x.text)
	ip.Routes = each(ip.Routes, func(r Route) Route { x.fill(&r.To, &r.Via, &r.Source); return r })
}

func (*IP) inlineValues() (map[string]string, string) { return nil, "" }

func (r *reader) ip(v yamlfile.Value, _ *Service) *IP {
	m := v.Map("ip", "address", "interface", "announce", "label", "source", "routes", "ignore_conflicts")
	ip := &IP{
		Announce:        m.Get("announce").Duration(5 * time.Second),
		Label:           r.text(m.Get("label"), "", addressLabel),
		Source:          m.Get("source").Bool(false),
		IgnoreConflicts: m.Get("ignore_conflicts").Bool(false),
	}
	list := m.Require("address")
	items := list.OneOrMore(MaxAddresses)
	if list.IsList() && len(items) == 0 {
		list.Errorf("address must list at least one address")
	}
	for i, item := range items {
		if address := r.text(item, "", validCIDR); i == 0 {
			ip.Address = address
		} else {
			ip.More = append(ip.More, address)
		}
	}
	ip.Interface = r.text(m.Require("interface"), "", interfaceName)
	for i, item := range items {
		host, _, _ := strings.Cut(ip.Addresses()[i], "/")
		r.unique("floating address", joinSet(host, " on ", ip.Interface), item)
	}
	for _, item := range m.Get("routes").List(MaxRoutes) {
		route := r.route(item)
		ip.Routes = append(ip.Routes, route)
		// The kernel has one such route, so the stop of either service would take it from both.
		r.unique("route", joinSet(route.To, " with ", fmt.Sprintf("metric %d in table %d", route.Metric, route.Table)), item)
	}
	return ip
}

func (r *reader) route(v yamlfile.Value) Route {
	const most = 1<<31 - 1
	m := v.Map("a route", "to", "via", "source", "metric", "table")
	route := Route{
		To:     r.text(m.Require("to"), "", validNetwork),
		Via:    r.text(m.Get("via"), "", validIP),
		Source: r.text(m.Get("source"), "", validIP),
		Metric: m.Get("metric").Int(0, 0, most),
		Table:  m.Get("table").Int(0, 1, most),
	}
	to, err := netip.ParsePrefix(route.To)
	for _, text := range []string{route.Via, route.Source} {
		if other, otherErr := netip.ParseAddr(text); err == nil && otherErr == nil && other.Is4() != to.Addr().Is4() {
			v.Errorf("the route to %s cannot use %s, which is of the other IP version", route.To, say.Quote(text))
		}
	}
	return route
}

// checkOwnAddresses refuses a floating address that is a node's own, since that node would lose it and fall silent.
func (r *reader) checkOwnAddresses() {
	owners := map[string]string{}
	for _, n := range r.cfg.Nodes {
		for _, host := range n.Hosts() {
			owners[addressResource(host)] = n.Name
		}
	}
	for s := range r.cfg.Services() {
		identities := r.identities(s)
		if i := slices.IndexFunc(identities, func(identity string) bool { return owners[identity] != "" }); i >= 0 {
			r.file.Errorf(r.declared[declaration{"service", s.Name}], "%s would float %s, which is that of the node %s; give the service an address that no machine has",
				s.Name, identities[i], owners[identities[i]])
		}
	}
}

// joinSet joins two values, unless one is missing.
func joinSet(a, between, b string) string {
	if a == "" || b == "" {
		return ""
	}
	return a + between + b
}
