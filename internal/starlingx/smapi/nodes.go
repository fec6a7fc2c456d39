package smapi

import (
	"net/http"
	"slices"
	"strconv"

	"smd/internal/api"
)

// owner is the owner of the locks and bars that sm-api sets.
const owner = "mtce"

// SM's words for the states of a node.
const (
	locked    = "locked"
	unlocked  = "unlocked"
	enabled   = "enabled"
	disabled  = "disabled"
	available = "available"
	degraded  = "degraded"
	failed    = "failed"
	unknown   = "unknown"
)

type node struct {
	ID    int    `json:"id"`
	Name  string `json:"name"`
	Admin string `json:"administrative_state"`
	Oper  string `json:"operational_state"`
	Avail string `json:"availability_status"`
	Ready string `json:"ready_state"`
}

func (n node) keys() []string { return []string{strconv.Itoa(n.ID), n.Name} }

// nodes leaves out a witness, which StarlingX does not know.
func nodes(s api.Status) (rows []node) {
	for _, n := range s.Nodes {
		if n.Role != api.RoleWitness {
			rows = append(rows, describeNode(s, n, len(rows)+1))
		}
	}
	return rows
}

func describeNode(s api.Status, n api.Node, id int) node {
	row := node{ID: id, Name: n.Name, Admin: unlocked, Oper: enabled, Avail: available, Ready: enabled}
	if n.Admin != unlocked {
		row.Admin = locked
	}
	if !n.Online || n.NotReady != "" {
		row.Ready = disabled
	}
	if row.Admin == locked || row.Ready == disabled || len(n.Bars) > 0 {
		row.Oper = disabled
	}
	switch {
	case !n.Online, slices.ContainsFunc(n.Bars, func(b api.Bar) bool { return !b.AllowFailover }):
		row.Avail = failed
	case slices.ContainsFunc(s.Groups, func(g api.Group) bool { return g.Node == n.Name && g.Status == degraded }):
		row.Avail = degraded
	}
	return row
}

func findNode(s api.Status, host string) (node, bool) {
	all := nodes(s)
	if i := slices.IndexFunc(all, func(n node) bool { return n.Name == host }); i >= 0 {
		return all[i], true
	}
	return node{Name: host, Admin: unknown, Oper: unknown, Avail: unknown}, false
}

// serviceNode is what mtce asks for before a swact, and until it is over.
type serviceNode struct {
	Origin    string `json:"origin"`
	Hostname  string `json:"hostname"`
	Admin     string `json:"admin"`
	Oper      string `json:"oper"`
	Avail     string `json:"avail"`
	Active    string `json:"active_services"`
	Swactable string `json:"swactable_services"`
}

// busyStates are those in which a group may run something of an active's.
var busyStates = []string{api.GroupActive, api.GroupGoActive, api.GroupGoStandby, api.GroupDisabling, api.GroupUnknown}

func readServiceNode(w http.ResponseWriter, s api.Status, host string) {
	if host == "" {
		fail(w, http.StatusBadRequest, "name a host, as in /v1/servicenode/controller-0")
		return
	}
	n, _ := findNode(s, host)
	answer := serviceNode{Origin: "sm", Hostname: host, Admin: n.Admin, Oper: n.Oper, Avail: n.Avail, Active: "no", Swactable: "no"}
	for _, a := range assignments(s) {
		if a.Node != host || (!slices.Contains(busyStates, a.State) && !slices.Contains(busyStates, a.Desired)) {
			continue
		}
		answer.Active = "yes"
		if a.moves {
			answer.Swactable = "yes"
		}
	}
	respond(w, http.StatusOK, answer)
}
