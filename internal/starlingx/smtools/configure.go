package smtools

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"smd/internal/config"
	"smd/internal/config/edit"
)

func (t tool) configure(ctx context.Context, args []string) error {
	return t.runVerb(ctx, "SM Configure", []verb{
		{"service_instance", "service instance parameters", configureInstance},
		{"service_group", "provisioned service_domain service_group redundancy active standby aggregate active_only", configureGroup},
	}, args)
}

func configureInstance(operands []string) editor {
	name, instance := operands[0], operands[1]
	return func(source string) (string, error) {
		params, err := parseParameters(operands[2])
		if err != nil {
			return "", err
		}
		group := edit.GroupOf(source, name)
		switch ocf, ip := edit.Service(group, name, "ocf"), edit.Service(group, name, "ip"); {
		case group == "":
			return "", fmt.Errorf("the config has no service %s; define it there first", name)
		case edit.Has(source, ip):
			return configureAddress(source, ip, params)
		case !edit.Has(source, ocf) && len(params) > 0:
			return "", fmt.Errorf("%s is neither an ocf nor an ip service, so it takes no parameters; edit the config", name)
		case !edit.Has(source, ocf):
			return source, nil
		default:
			if instance != name || edit.HasKey(source, ocf, "instance") {
				source, err = edit.Set(source, ocf, "instance", instance)
				if err != nil {
					return "", err
				}
			}
			return edit.Set(source, ocf, "params", params)
		}
	}
}

func parseParameters(text string) (map[string]string, error) {
	params := map[string]string{}
	for i, pair := range strings.FieldsFunc(text, func(r rune) bool { return r == ',' }) {
		key, value, ok := strings.Cut(pair, "=")
		if !ok {
			return nil, fmt.Errorf("parameter %d is not KEY=VALUE", i+1)
		}
		key = strings.TrimSpace(key)
		if config.LooksSecret(key) && value != "" {
			return nil, fmt.Errorf("%s looks like a secret, and the config is stored and shown; put it in a file, and name that under param_files", key)
		}
		params[key] = value
	}
	return params, nil
}

// configureAddress takes the parameters of IPaddr2 that say which address it is. The others tune what smd does itself.
func configureAddress(source string, at edit.Path, params map[string]string) (string, error) {
	if params["ip"] == "" || params["cidr_netmask"] == "" || params["nic"] == "" {
		return "", fmt.Errorf("%s is an address, so it needs ip, cidr_netmask and nic", at[3])
	}
	source, err := edit.Set(source, at, "address", params["ip"]+"/"+params["cidr_netmask"])
	if err != nil {
		return "", err
	}
	return edit.Set(source, at, "interface", params["nic"])
}

func configureGroup(operands []string) editor {
	provisioned := operands[0]
	name := operands[2]
	model := strings.ReplaceAll(operands[3], " ", "")
	active, _ := strconv.Atoi(operands[4])
	return func(source string) (string, error) {
		mode := config.ActiveStandby
		switch {
		case provisioned != "yes" && provisioned != "no":
			return "", fmt.Errorf("provisioned must be yes or no, not %q", provisioned)
		case operands[7] != "":
			return "", fmt.Errorf("active_only has no meaning in smd: groups of one domain are always active together")
		case model == "N" && active > 1:
			mode = config.AllActive
		case (model != "N" && model != "N+M") || active != 1:
			return "", fmt.Errorf("the redundancy %q with %s active has no meaning in smd: a group runs on one controller, or on all", operands[3], operands[4])
		}
		source, err := provision(provisioned == "yes").group(name)(source)
		if err != nil || !edit.Has(source, edit.Group(name)) || (mode == config.ActiveStandby && !edit.HasKey(source, edit.Group(name), "mode")) {
			return source, err
		}
		return edit.Set(source, edit.Group(name), "mode", string(mode))
	}
}
