package attribute

import (
	"maps"
	"slices"
	"strings"

	"smd/internal/config"
)

// Stock agents keep the primary's address in attributes with these endings.
const (
	// primarySuffix is for the one that redis, mysql and mariadb connect their standbys to.
	primarySuffix = "_REPL_INFO"
	// addressSuffix is for a node's own. Without it, mysql publishes the machine's name.
	addressSuffix = "_mysql_master_IP"
)

// onlyControllers narrows an alphabet to values whose first field the config gives to a controller.
// A standby carries out whatever its primary sends, so no member may point it anywhere else.
func (a alphabet) onlyControllers(cfg *config.Config) alphabet {
	var hosts []string
	for _, n := range cfg.Nodes {
		if !n.Witness {
			hosts = slices.Concat(hosts, []string{n.Name}, n.Hosts(), slices.Collect(maps.Values(n.Vars)))
		}
	}
	return alphabet{
		holds: func(text string) bool {
			host, _, _ := strings.Cut(text, "|")
			return a.holds(text) && slices.Contains(hosts, host)
		},
		description: a.description + ", and begin with a controller's name, its address or one of its vars",
	}
}

// defaultOf is the value of a node's permanent attribute until an agent sets it.
func defaultOf(n config.Node, name string) string {
	if value, set := n.Vars[name]; set || !strings.HasSuffix(name, addressSuffix) || len(n.Addresses) == 0 {
		return value
	}
	return n.Host()
}
