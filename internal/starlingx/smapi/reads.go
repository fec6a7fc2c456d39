package smapi

import (
	"cmp"
	"hash/crc32"
	"net/http"
	"slices"
	"strconv"

	"github.com/google/uuid"

	"smd/internal/api"
	"smd/internal/config"
)

// A read answers a GET. The name is empty for a whole list.
type read func(w http.ResponseWriter, s api.Status, name string)

var reads = map[string]read{
	"services":       collection("services", services),
	"nodes":          collection("nodes", nodes),
	"sm_sda":         collection("sm_sda", assignments),
	"service_groups": collection("service_groups", assignments),
	"servicenode":    readServiceNode,
}

// A row is one of a list. It can be asked for by any of its keys.
type row interface{ keys() []string }

func collection[T row](title string, rows func(api.Status) []T) read {
	return func(w http.ResponseWriter, s api.Status, name string) {
		all := append([]T{}, rows(s)...)
		if name == "" {
			respond(w, http.StatusOK, map[string][]T{title: all})
			return
		}
		// SM answers null, and not 404, for one that it does not know.
		var found *T
		if i := slices.IndexFunc(all, func(r T) bool { return slices.Contains(r.keys(), name) }); i >= 0 {
			found = &all[i]
		}
		respond(w, http.StatusOK, found)
	}
}

// idOf comes from the name, so that an ID outlasts a change of the config, and is the same on each controller.
func idOf(name string) int { return int(crc32.ChecksumIEEE([]byte(name)) >> 1) }

type service struct {
	ID      int    `json:"id"`
	Name    string `json:"name"`
	Desired string `json:"desired_state"`
	State   string `json:"state"`
	Status  string `json:"status"`
}

func (s service) keys() []string { return []string{strconv.Itoa(s.ID), s.Name} }

// services lists those of the node that answers.
func services(s api.Status) (rows []service) {
	for _, v := range s.Services {
		if v.Node == s.Node {
			rows = append(rows, service{idOf(v.Name), v.Name, v.Desired, v.State, v.Status})
		}
	}
	slices.SortFunc(rows, func(a, b service) int { return cmp.Compare(a.Name, b.Name) })
	return rows
}

// assignment is one group on one controller.
type assignment struct {
	ID        int    `json:"id"`
	UUID      string `json:"uuid"`
	Domain    string `json:"name"`
	Node      string `json:"node_name"`
	Group     string `json:"service_group_name"`
	Desired   string `json:"desired_state"`
	State     string `json:"state"`
	Status    string `json:"status"`
	Condition string `json:"condition"`
	// moves says that the group is active-standby.
	moves bool
}

func (a assignment) keys() []string { return []string{strconv.Itoa(a.ID), a.UUID} }

func assignments(s api.Status) (rows []assignment) {
	for _, g := range s.Groups {
		name := g.Node + "/" + g.Name
		a := assignment{
			ID: idOf(name), UUID: uuid.NewSHA1(uuid.NameSpaceURL, []byte(s.Cluster+"/"+name)).String(),
			Domain: cmp.Or(g.Domain, config.DefaultDomain), Node: g.Node, Group: g.Name,
			Desired: g.Desired, State: g.State, Status: g.Status, Condition: g.Condition, moves: g.Domain != "",
		}
		// mtce would take "unknown" for active, though another node has taken over.
		if active := activeOf(s, g.Domain); g.State == api.GroupUnknown && active != "" && active != g.Node {
			a.State = api.GroupDisabled
		}
		rows = append(rows, a)
	}
	return rows
}

func activeOf(s api.Status, domain string) string {
	if i := slices.IndexFunc(s.Domains, func(d api.Domain) bool { return d.Name == domain }); i >= 0 {
		return s.Domains[i].Active
	}
	return ""
}
