package fm

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"smd/internal/api"
	"smd/internal/config"
	"smd/internal/state"
)

// alarmSet is the alarms that the fault manager should have.
type alarmSet map[key]Record

// add keeps the more severe of two reasons for one alarm, or else the first.
func (set alarmSet) add(r Record) {
	old, known := set[r.key()]
	if !known || state.Severity(r.Severity).Rank() > state.Severity(old.Severity).Rank() {
		set[r.key()] = r
	}
}

func (set alarmSet) sorted() []Record {
	return slices.SortedFunc(maps.Values(set), func(a, b Record) int { return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(a.Entity, b.Entity)) })
}

// differs ignores the reasons, which can change every second.
func (set alarmSet) differs(other alarmSet) bool {
	return !maps.EqualFunc(set, other, func(a, b Record) bool { return a.Severity == b.Severity })
}

// cluster translates one status.
type cluster struct {
	api.Status
	networks []string
}

// reports says whether this node speaks for the cluster. The active does, since the fault manager runs there.
func (c cluster) reports() bool {
	if !c.Quorum {
		return false
	}
	if len(c.Domains) > 0 && c.Domains[0].Active != "" {
		return c.Domains[0].Active == c.Node
	}
	online := c.onlineControllers()
	return len(online) > 0 && online[0] == c.Node
}

func (c cluster) onlineControllers() (names []string) {
	for _, n := range c.Nodes {
		if n.Online && n.Role != api.RoleWitness {
			names = append(names, n.Name)
		}
	}
	return names
}

func (c cluster) alarms() alarmSet {
	set := alarmSet{}
	for _, a := range c.Alarms {
		id, entities := c.place(a)
		for _, entity := range entities {
			set.add(Record{ID: id, Entity: entity, Severity: a.Severity, Reason: a.Reason, Repair: a.Next})
		}
	}
	for _, g := range c.Groups {
		if severity := groupSeverity[g.Status]; severity != "" {
			set.add(Record{ID: groupAlarm, Entity: groupOnHost(g), Severity: string(severity), Reason: c.describeTrouble(g), Repair: "smd status"})
		}
	}
	return set
}

var groupSeverity = map[string]state.Severity{
	state.StatusWarn: state.Minor, state.StatusDegraded: state.Major, state.StatusFailed: state.Critical,
}

func (c cluster) describeTrouble(g api.Group) string {
	var members []string
	for _, s := range c.Services {
		if s.Group == g.Name && s.Node == g.Node && s.Status != "" {
			members = append(members, fmt.Sprintf("%s is %s: %s", s.Name, s.Status, s.Reason))
		}
	}
	return strings.Join(members, "; ")
}

// place gives the ID under which one of smd's alarms goes, and the entities that it is about.
func (c cluster) place(a api.Alarm) (id string, entities []string) {
	switch {
	case a.ID == linkAlarm:
		return linkAlarm, c.links(a)
	case a.ID == groupAlarm && c.hasService(a.Subject):
		return groupAlarm, c.troubledHosts(a.Subject)
	case a.Kind == state.AlarmServiceDown.String():
		// Its subject is a domain whose swact takes more than a few seconds, as every swact of StarlingX does.
		return "", nil
	case (a.ID == groupAlarm || a.ID == redundancyAlarm) && len(c.groupsOf(a.Subject)) > 0:
		return redundancyAlarm, c.groupsOf(a.Subject)
	case a.Severity == string(state.Minor):
		return "", nil
	}
	// No ID fits a fault such as a dead fence device, and none can be added. It does put the redundancy in doubt.
	return redundancyAlarm, []string{groupEntity("", "smd-"+a.Kind)}
}

func (c cluster) hasService(name string) bool {
	return slices.ContainsFunc(c.Services, func(s api.Service) bool { return s.Name == name })
}

// troubledHosts names a service's group on each host where it is in trouble, or else on each where it should run.
func (c cluster) troubledHosts(service string) []string {
	var troubled, wanted []string
	for _, s := range c.Services {
		if s.Name != service {
			continue
		}
		entity := groupOnHost(c.groupOf(s))
		if s.Marked || s.Status != "" || (s.Desired == state.EnabledActive && s.State != state.EnabledActive) {
			troubled = append(troubled, entity)
		} else if s.Desired == state.EnabledActive || s.Node == c.Node {
			wanted = append(wanted, entity)
		}
	}
	if len(troubled) == 0 {
		return wanted
	}
	return troubled
}

func (c cluster) groupOf(s api.Service) api.Group {
	if i := slices.IndexFunc(c.Groups, func(g api.Group) bool { return g.Name == s.Group && g.Node == s.Node }); i >= 0 {
		return c.Groups[i]
	}
	return api.Group{Name: s.Group, Node: s.Node}
}

// groupsOf names the groups of a domain, or the group of a service.
func (c cluster) groupsOf(subject string) (entities []string) {
	for _, s := range c.Services {
		g := c.groupOf(s)
		if entity := groupEntity(g.Domain, g.Name); (s.Name == subject || g.Domain == subject) && !slices.Contains(entities, entity) {
			entities = append(entities, entity)
		}
	}
	return entities
}

// links names the network on each controller that misses a peer there.
func (c cluster) links(a api.Alarm) (entities []string) {
	hosts := c.onlineControllers()
	network := c.networks[0]
	// The subject of a link is its two ends and its number. That of an offline node is the node.
	if parts := strings.Split(a.Subject, ","); len(parts) == 3 {
		hosts = slices.DeleteFunc(hosts, func(host string) bool { return host != parts[0] && host != parts[1] })
		number, _ := strconv.Atoi(parts[2])
		network = c.networks[min(max(number, 1), len(c.networks))-1]
	} else if slices.ContainsFunc(c.Nodes, func(n api.Node) bool { return n.Name == a.Subject && n.Admin == string(state.Locked) }) {
		return nil // a locked host is rebooted on purpose
	}
	for _, host := range hosts {
		entities = append(entities, "host="+host+".network="+network)
	}
	return entities
}

func groupEntity(domain, group string) string {
	return "service_domain=" + cmp.Or(domain, config.DefaultDomain) + ".service_group=" + group
}

func groupOnHost(g api.Group) string { return groupEntity(g.Domain, g.Name) + ".host=" + g.Node }
