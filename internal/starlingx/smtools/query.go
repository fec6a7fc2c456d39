package smtools

import (
	"context"
	"slices"
	"strings"

	"smd/internal/api"
)

func (t tool) query(ctx context.Context, args []string) error {
	// SM looks for its database before it reads its arguments.
	status, err := t.look(ctx)
	if err != nil {
		return err
	}
	var desired bool
	service := &syntax{name: "service", description: "Query Service", operand: "service_name", operandHelp: "service name"}
	group := &syntax{name: "service-group", description: "Query Service Group",
		operand: "service_group_name", operandHelp: "service group name", many: true,
		flags: []flag{{name: "--desired-state", help: "display desired state", set: &desired}}}
	given, err := t.parse(&syntax{description: "SM Query", commands: []*syntax{service, group}}, args)
	if err != nil {
		return err
	}
	if given.command == group {
		t.queryGroups(status, given.operands, desired)
	} else if s, ok := findService(status, given.operands[0]); ok {
		// The dash stays when the status is empty, as it is for a healthy service.
		t.say("%s is %s-%s", s.Name, s.State, s.Status)
	} else {
		t.say("%s is disabled.", given.operands[0])
	}
	return nil
}

// queryGroups prints the groups in the config's order, whatever the order of the names.
func (t tool) queryGroups(status api.Status, names []string, desired bool) {
	for _, g := range status.Groups {
		if !slices.Contains(names, g.Name) {
			continue
		}
		names = slices.DeleteFunc(names, func(name string) bool { return name == g.Name })
		if desired {
			t.say("%s %s %s", g.Name, g.Desired, g.State)
		} else {
			t.say("%s %s", g.Name, g.State)
		}
	}
	if len(names) == 1 {
		t.say("%s is not provisioned", names[0])
	} else if len(names) > 1 {
		t.say("%s are not provisioned", strings.Join(names, ","))
	}
}
