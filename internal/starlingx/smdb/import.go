// Package smdb turns the SQLite database of StarlingX's SM into a config for smd.
package smdb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"smd/internal/config"
)

// Options adjusts an import.
type Options struct {
	// All takes the groups and services that are not provisioned too.
	All bool
}

// Result is an imported config, and what its reader must know.
type Result struct {
	// Config is YAML that is valid once each Blank in it is replaced.
	Config string `json:"config"`
	// FillIn is what the operator must supply or check.
	FillIn []string `json:"fill_in"`
	// NotCarried is what the database says and the config does not.
	NotCarried []string `json:"not_carried"`
}

// Import reads the database at path, and never writes to it.
func Import(ctx context.Context, path string, o Options) (Result, error) {
	db, err := read(ctx, path)
	if err != nil {
		return Result{}, fmt.Errorf("cannot import %s: %w", path, err)
	}
	im := &importer{Options: o, db: db, byName: map[string]*config.Service{}}
	im.place()
	if len(im.byName) == 0 {
		return Result{}, fmt.Errorf("cannot import %s: it has no provisioned service with an agent; --all takes the others too", path)
	}
	im.link()
	im.noteSettings()
	result := Result{Config: im.write(), FillIn: im.fillIn.lines(), NotCarried: im.notCarried.lines()}
	result.FillIn = append(result.FillIn, problemsBeyondBlanks(result.Config)...)
	return result, nil
}

type importer struct {
	Options
	db     *database
	groups []*group
	byName map[string]*config.Service
	// simplex says that no group runs on, or stands by on, a second controller.
	simplex            bool
	fillIn, notCarried notes
}

type group struct {
	name string
	// domain is empty for an all-active group.
	domain   string
	services []*config.Service
}

func (im *importer) wanted(rows ...row) bool {
	return im.All || !slices.ContainsFunc(rows, func(r row) bool { return r["PROVISIONED"] == "no" })
}

// place puts the services into their groups, both in the order that sm-dump lists them.
func (im *importer) place() {
	const unprovisioned = "not provisioned, so left out (--all takes them)"
	placements := index(im.db.placements, "SERVICE_GROUP_NAME")
	groups := map[string]*group{}
	im.simplex = true
	for _, r := range im.db.groups {
		if placement := first(placements[r["NAME"]]); im.wanted(r, placement) && groups[r["NAME"]] == nil {
			groups[r["NAME"]] = im.group(r, placement)
			im.groups = append(im.groups, groups[r["NAME"]])
		} else {
			im.notCarried.add("groups that are "+unprovisioned, r["NAME"])
		}
	}
	members, actions := index(im.db.members, "SERVICE_NAME"), index(im.db.actions, "SERVICE_NAME")
	instances := index(im.db.instances, "SERVICE_NAME")
	for _, r := range im.db.services {
		name := r["NAME"]
		memberships := slices.DeleteFunc(slices.Clone(members[name]), func(m row) bool { return !im.wanted(m) || groups[m["NAME"]] == nil })
		switch {
		case im.wanted(r) && len(members[name]) == 0:
			im.notCarried.add("services in no group, which SM does not run either", name)
		case !im.wanted(r) || len(memberships) == 0:
			im.notCarried.add("services that are "+unprovisioned, name)
		case im.byName[name] != nil:
			im.notCarried.add("second services of the same name", name)
		default:
			if len(memberships) > 1 {
				im.notCarried.add("memberships beyond a service's first group", name)
			}
			im.service(r, groups[memberships[0]["NAME"]], memberships[0], first(instances[name]), index(actions[name], "ACTION"))
		}
	}
}

func (im *importer) group(r, placement row) *group {
	g := &group{name: r["NAME"], domain: cmp.Or(placement["NAME"], config.DefaultDomain)}
	model := placement["REDUNDANCY_MODEL"]
	active := placement.number("N_ACTIVE")
	im.simplex = im.simplex && model == "N" && active == 1
	switch {
	case model == "N" && active > 1:
		g.domain = ""
	case model == "N":
	case model != "N + M" || active != 1:
		im.fillIn.add("check the mode of groups whose redundancy model smd does not have; they are now active-standby", g.name)
	case placement["SERVICE_GROUP_AGGREGATE"] == "":
		im.notCarried.add("failing over alone: these groups now move with the rest of their domain, as in SM's manual swact", g.name)
	}
	if r["FATAL_ERROR_REBOOT"] == "yes" {
		im.notCarried.add("rebooting when a service cannot be stopped: smd blocks the takeover until the node is fenced or confirmed down", g.name)
	}
	return g
}

// noteSettings lists what has no place in a config.
func (im *importer) noteSettings() {
	agents := map[string]bool{}
	for _, r := range im.db.actions {
		agents[r["PLUGIN_NAME"]] = agents[r["PLUGIN_NAME"]] || im.byName[r["SERVICE_NAME"]] != nil
	}
	for _, r := range im.db.results {
		if agents[r["PLUGIN_NAME"]] {
			im.notCarried.add("the meanings that SM gives to exit codes of single agents; smd reads every agent's alike", r["PLUGIN_NAME"])
		}
	}
	for _, r := range im.db.heartbeats {
		if im.wanted(r) && im.byName[r["NAME"]] != nil {
			im.notCarried.add("service heartbeats; give these services a health check", r["NAME"])
		}
	}
	im.notCarried.add("SM's heartbeat links and election timers: smd has a lease and a quorum; see timing, and a domain's checks", "")
	im.notCarried.add("failure debounce, limits on action and transition failures, and attempts of an action: smd counts every failure against one restart budget", "")
}

// problemsBeyondBlanks validates the config with stand-ins for its blanks.
func problemsBeyondBlanks(text string) []string {
	for i := range 3 {
		text = strings.Replace(text, "address: "+Blank, fmt.Sprintf("address: node%d", i), 1)
	}
	text = strings.ReplaceAll(text, "assume_stopped_after: "+Blank, "assume_stopped_after: 1h")
	_, err := config.Parse("config", []byte(text))
	problems, _ := errors.AsType[config.Problems](err)
	var lines []string
	for _, p := range problems {
		lines = append(lines, fmt.Sprintf("mend line %d, which smd would refuse: %s", p.Line, p.Message))
	}
	return lines
}

// notes gathers the subjects of each remark, so that it is made once.
type notes struct {
	remarks  []string
	subjects map[string][]string
}

func (n *notes) add(remark, subject string) {
	if n.subjects == nil {
		n.subjects = map[string][]string{}
	}
	known, ok := n.subjects[remark]
	if !ok {
		n.remarks = append(n.remarks, remark)
	}
	if subject != "" && !slices.Contains(known, subject) {
		known = append(known, subject)
	}
	n.subjects[remark] = known
}

func (n *notes) lines() []string {
	lines := []string{}
	for _, remark := range n.remarks {
		if subjects := n.subjects[remark]; len(subjects) > 0 {
			remark += " [" + strings.Join(subjects, ", ") + "]"
		}
		lines = append(lines, remark)
	}
	return lines
}
