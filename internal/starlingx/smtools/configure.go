package smtools

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"smd/internal/config"
	"smd/internal/config/edit"
)

func (t tool) configure(ctx context.Context, args []string) error {
	return t.runVerb(ctx, "SM Configure", configureVerbs(), args)
}

func configureVerbs() []verb {
	return []verb{
		// SM's heartbeat links are not smd's, which are in the nodes' addresses.
		{name: "interface", change: nothing, operands: "service_domain service_domain_interface network_multicast network_address " +
			"network_port network_heartbeat_port network_peer_address network_peer_port network_peer_heartbeat_port"},
		{name: "service_instance", operands: "service instance parameters", change: configureInstance},
		systemVerb(),
		{name: "service_group", operands: "provisioned service_domain service_group redundancy active standby aggregate active_only", change: configureGroup},
	}
}

// systemVerb tunes SM's own daemon, so it changes nothing. It refuses what SM refuses.
func systemVerb() verb {
	var mode, priority, port string
	return verb{
		name: "system",
		flags: []flag{
			{name: "--cpe_mode", help: "has no effect", value: &mode, choices: []string{"duplex", "duplex-direct"}},
			{name: "--sm_server_port", help: "has no effect", value: &port},
			{name: "--sm_client_port", help: "has no effect", value: &port},
			{name: "--sm_process_priority", help: "has no effect", value: &priority},
		},
		check: func() error {
			if n, _ := strconv.Atoi(priority); priority != "" && (n < -20 || n > -2) {
				return errors.New("sm_process_priority must be from -20 to -2")
			}
			return nil
		},
	}
}

// configureGroup sets only the mode. SM too ignores provisioned and active_only for a group that exists.
func configureGroup(operands []string) change {
	name := operands[2]
	model := strings.ReplaceAll(operands[3], " ", "")
	active, _ := strconv.Atoi(operands[4])
	return change{subject: "mode of " + name, make: func(_ site, source string) (string, error) {
		mode := config.ActiveStandby
		switch {
		case operands[0] != "yes" && operands[0] != "no":
			return "", fmt.Errorf("provisioned must be yes or no, not %q", operands[0])
		case model == "N" && active > 1:
			mode = config.AllActive
		case (model != "N" && model != "N+M") || active != 1:
			return "", fmt.Errorf("the redundancy %q with %s active has no meaning in smd: a group runs on one controller, or on all", operands[3], operands[4])
		}
		switch group := edit.Group(name); {
		case !edit.Has(source, group):
			return "", undefined("group " + name)
		case mode == config.ActiveStandby && !edit.HasKey(source, group, "mode"):
			return source, nil
		default:
			return edit.Set(source, group, "mode", string(mode))
		}
	}}
}
