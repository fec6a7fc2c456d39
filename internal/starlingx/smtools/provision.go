package smtools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"smd/internal/config/edit"
)

// provision is sm-provision, or with false sm-deprovision.
type provision bool

func (p provision) run(t tool, ctx context.Context, args []string) error {
	return t.runVerb(ctx, "SM Provision", p.verbs(), args)
}

func (p provision) verbs() []verb {
	group := func(name string) change { return change{subject: "group " + name, make: p.group(name)} }
	service := func(group, name string) change {
		return change{subject: "service " + name, make: p.service(group, name)}
	}
	return []verb{
		{name: "service-domain", operands: "service_domain", change: p.domain},
		{name: "service-domain-member", operands: "service_domain service_group", change: func(o []string) change { return group(o[1]) }},
		// SM's heartbeat links are not smd's, which are in the nodes' addresses.
		{name: "service-domain-interface", operands: "service_domain service_domain_interface", change: nothing},
		{name: "service-group", operands: "service_group", change: func(o []string) change { return group(o[0]) }},
		{name: "service-group-member", operands: "service_group service", change: func(o []string) change { return service(o[0], o[1]) }},
		{name: "service", operands: "service", change: func(o []string) change { return service("", o[0]) }},
	}
}

func (p provision) domain([]string) change {
	if p {
		return change{}
	}
	return change{make: func(site, string) (string, error) {
		return "", errors.New("a domain exists for as long as the config lists it; deprovision its groups instead")
	}}
}

func (p provision) group(name string) editor {
	return func(_ site, source string) (string, error) { return p.set(source, edit.Group(name), "group "+name) }
}

func (p provision) service(group, name string) editor {
	return func(_ site, source string) (string, error) {
		at := edit.Service(cmp.Or(group, edit.GroupOf(source, name)), name)
		return p.set(source, at, strings.TrimSuffix("service "+name+" in group "+group, " in group "))
	}
}

func (p provision) set(source string, at edit.Path, what string) (string, error) {
	if bool(p) && edit.Has(source, at) && !edit.HasKey(source, at, "provisioned") {
		return source, nil
	}
	next, err := edit.Set(source, at, "provisioned", bool(p))
	switch {
	case !errors.Is(err, edit.ErrNotFound):
		return next, err
	case bool(p):
		return "", undefined(what)
	}
	return source, nil // what is not there is not provisioned
}

// undefined is the error for a name that the config lacks.
type undefined string

func (what undefined) Error() string {
	return fmt.Sprintf("the config has no %s; define it there first", string(what))
}
