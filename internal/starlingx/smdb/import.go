// Package smdb turns the SQLite database of StarlingX's SM into a config for smd.
package smdb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"smd/internal/config"
)

// Options adjusts an import.
type Options struct {
	// All provisions every group and service. Without it, those that SM has not provisioned are only defined.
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
	im := &importer{Options: o, db: db, byName: map[string]*config.Service{}, idle: map[string]bool{}, idleGroups: map[string]bool{}}
	im.place()
	if !slices.ContainsFunc(slices.Collect(maps.Keys(im.byName)), im.runs) {
		return Result{}, fmt.Errorf("cannot import %s: it has no provisioned service with an agent; --all takes the others too", path)
	}
	im.link()
	im.noteSettings()
	im.dropIdleRemarks()
	result := Result{Config: im.write(), FillIn: im.fillIn.lines(), NotCarried: im.notCarried.lines()}
	result.FillIn = append(result.FillIn, problemsBeyondBlanks(result.Config)...)
	return result, nil
}

type importer struct {
	Options
	db     *database
	groups []*group
	byName map[string]*config.Service
	// idle and idleGroups hold what is not provisioned. It is defined all the same, since Puppet may provision it later.
	idle, idleGroups map[string]bool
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

// runs reports whether a service and its group are both provisioned.
func (im *importer) runs(name string) bool {
	return im.byName[name] != nil && !im.idle[name] && !im.idleGroups[im.byName[name].Group]
}

// place puts the services into their groups, both in the order that sm-dump lists them.
func (im *importer) place() {
	groups := im.placeGroups()
	members, actions := index(im.db.members, "SERVICE_NAME"), index(im.db.actions, "SERVICE_NAME")
	instances := index(im.db.instances, "SERVICE_NAME")
	for _, r := range im.db.services {
		name := r["NAME"]
		memberships := slices.DeleteFunc(slices.Clone(members[name]), func(m row) bool { return groups[m["NAME"]] == nil })
		provisioned := slices.DeleteFunc(slices.Clone(memberships), func(m row) bool { return !im.wanted(m) || im.idleGroups[m["NAME"]] })
		switch {
		case len(memberships) == 0:
			im.notCarried.add("services in no group, which SM does not run either", name)
		case im.byName[name] != nil:
			im.notCarried.add("second services of the same name", name)
		default:
			if len(provisioned) > 1 {
				im.notCarried.add("memberships beyond a service's first group", name)
			}
			member := first(append(provisioned, memberships...))
			im.idle[name] = !im.wanted(r, member)
			im.service(r, groups[member["NAME"]], member, first(instances[name]), index(actions[name], "ACTION"))
		}
	}
}

func (im *importer) placeGroups() map[string]*group {
	placements := index(im.db.placements, "SERVICE_GROUP_NAME")
	groups := map[string]*group{}
	im.simplex = true
	for _, r := range im.db.groups {
		name := r["NAME"]
		if groups[name] != nil {
			continue
		}
		placement := first(placements[name])
		im.idleGroups[name] = !im.wanted(r, placement)
		groups[name] = im.group(r, placement)
		im.groups = append(im.groups, groups[name])
	}
	return groups
}

// dropIdleRemarks spares the reader what concerns only services and groups that do not run.
func (im *importer) dropIdleRemarks() {
	idle := func(subject string) bool {
		words := strings.Fields(subject)
		return slices.ContainsFunc(words, func(name string) bool { return im.idleGroups[name] || (im.byName[name] != nil && !im.runs(name)) })
	}
	im.fillIn.drop(idle)
	im.notCarried.drop(idle)
}

func (im *importer) group(r, placement row) *group {
	g := &group{name: r["NAME"], domain: cmp.Or(placement["NAME"], config.DefaultDomain)}
	model := placement["REDUNDANCY_MODEL"]
	active := placement.number("N_ACTIVE")
	im.simplex = im.simplex && (im.idleGroups[g.name] || (model == "N" && active == 1))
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
		agents[r["PLUGIN_NAME"]] = agents[r["PLUGIN_NAME"]] || im.runs(r["SERVICE_NAME"])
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
	text = strings.ReplaceAll(text, "device: "+Blank, "device: /dev/watchdog")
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

// drop forgets some subjects, and the remarks that then have none left.
func (n *notes) drop(unwanted func(subject string) bool) {
	n.remarks = slices.DeleteFunc(n.remarks, func(remark string) bool {
		had := len(n.subjects[remark])
		n.subjects[remark] = slices.DeleteFunc(n.subjects[remark], unwanted)
		return had > 0 && len(n.subjects[remark]) == 0
	})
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
