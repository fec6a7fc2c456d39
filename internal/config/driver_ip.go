package config

import (
	"net/netip"
	"strings"
	"time"

	"smd/internal/config/yamlfile"
)

// IP is a floating address.
type IP struct {
	Address   string // in CIDR form
	Interface string
	// Announce is the time between repeated announcements of the address.
	Announce time.Duration
}

// Traits says that the guard removes the address itself.
func (*IP) Traits() Traits {
	return Traits{Undo: UndoByGuard, Exclusive: true}
}

// resource leaves out the prefix length and the interface, since neighbours know only the address.
func (ip *IP) resource() string { return addressResource(ip.Address) }

func (ip *IP) identity() string { return ip.resource() }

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

func (ip *IP) expand(x expander) { x.fill(&ip.Address, &ip.Interface) }

func (*IP) inlineValues() (map[string]string, string) { return nil, "" }

func (r *reader) ip(v yamlfile.Value, _ *Service) *IP {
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
