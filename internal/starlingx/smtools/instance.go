package smtools

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"smd/internal/config"
	"smd/internal/config/edit"
	"smd/internal/starlingx/smparams"
)

func configureInstance(operands []string) change {
	name, instance := operands[0], operands[1]
	params, _ := smparams.Parse(operands[2])
	return change{subject: "instance of " + name, make: func(at site, source string) (string, error) {
		for key, value := range params {
			if config.LooksSecret(key) && value != "" {
				return "", fmt.Errorf("%s looks like a secret, and the config is stored and shown; put it in a file, and name that under param_files", key)
			}
		}
		group := edit.GroupOf(source, name)
		d := &draft{site: at, source: source, service: name}
		switch ocf, lsb, ip := edit.Service(group, name, "ocf"), edit.Service(group, name, "lsb"), edit.Service(group, name, "ip"); {
		case group == "":
			return "", undefined("service " + name)
		case edit.Has(source, ocf):
			d.setInstance(ocf, instance)
			d.setTable(ocf, "params", params, false)
		case edit.Has(source, lsb):
			// The environment also holds SM's parameters of the actions, which this command does not replace.
			d.setTable(lsb, "env", params, true)
		case edit.Has(source, ip):
			d.setAddress(ip, params)
		case len(params) > 0:
			return "", fmt.Errorf("%s is no ocf, lsb or ip service, so it takes no parameters; edit the config", name)
		}
		return d.source, d.err
	}}
}

func (d *draft) setInstance(ocf edit.Path, instance string) {
	texts, _ := edit.Texts(d.source, ocf)
	written := cmp.Or(texts["instance"], d.service)
	next := d.numbered(instance)
	if next == instance {
		next = d.own("instance", written, instance)
	}
	if next != written {
		set(d, ocf, "instance", next)
	}
}

// numbered turns the controller's number at the end of an instance, as in drbd-pg:0, into the per-node value that the import makes.
func (d *draft) numbered(instance string) string {
	const unit = "${node.unit}"
	base, number, found := strings.Cut(instance, ":")
	if !found || d.node == "" || d.valueOn(d.node, unit) != number {
		return instance
	}
	if slices.ContainsFunc(d.controllers, func(node string) bool { return d.valueOn(node, unit) == unit }) {
		return instance
	}
	return base + ":" + unit
}

// setTable replaces a table of parameters, or with keep only adds to it.
func (d *draft) setTable(driver edit.Path, key string, params map[string]string, keep bool) {
	written, whole := edit.Texts(d.source, append(slices.Clone(driver), key))
	if !whole {
		d.err = cmp.Or(d.err, fmt.Errorf("cannot set %s of %s in this layout, as when it is shared through an anchor; edit the config by hand", key, d.service))
		return
	}
	next := maps.Clone(written)
	if len(written) == 0 {
		// No controller has spoken yet, so the first one's values are the best for all.
		next = params
	} else {
		for _, name := range slices.Sorted(maps.Keys(params)) {
			next[name] = d.own(name, written[name], params[name])
		}
	}
	for _, name := range slices.Sorted(maps.Keys(written)) {
		if _, given := params[name]; given || keep {
			continue
		}
		// It stays, empty on this node, for as long as another has a value.
		next[name] = d.own(name, written[name], "")
		if next[name] == "" {
			delete(next, name)
		}
	}
	if !maps.Equal(next, written) {
		set(d, driver, key, next)
	}
}

// setAddress takes the parameters of IPaddr2 that say which address it is. The others tune what smd does itself.
func (d *draft) setAddress(ip edit.Path, params map[string]string) {
	if params["ip"] == "" || params["cidr_netmask"] == "" || params["nic"] == "" {
		d.err = fmt.Errorf("%s is an address, so it needs ip, cidr_netmask and nic", d.service)
		return
	}
	written, _ := edit.Texts(d.source, ip)
	address := d.own("address", written["address"], params["ip"]+"/"+params["cidr_netmask"])
	set(d, ip, "address", address)
	nic := d.own("interface", written["interface"], params["nic"])
	set(d, ip, "interface", nic)
	// A preferred lifetime of 0 keeps the node's own connections off an IPv6 address, which is smd's default.
	if lifetime := params["preferred_lft"]; lifetime != "" && strings.Contains(params["ip"], ":") && (lifetime != "0" || written["source"] != "") {
		set(d, ip, "source", lifetime != "0")
	}
}
