package sim

import (
	"fmt"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"

	"smd/internal/config"
	"smd/internal/engine"
	"smd/internal/engine/command"
	"smd/internal/maintenance"
	"smd/internal/reconfig"
	"smd/internal/state"
)

// draft is a config file as far as scripts edit it.
type draft struct {
	Rest   map[string]any `yaml:",inline"`
	Nodes  []entry        `yaml:"nodes"`
	Groups []draftGroup   `yaml:"groups"`
}

type draftGroup struct {
	Name     string   `yaml:"name"`
	Mode     string   `yaml:"mode,omitempty"`
	Domain   string   `yaml:"domain,omitempty"`
	Nodes    []string `yaml:"nodes,omitempty"`
	Services []entry  `yaml:"services"`
}

type entry map[string]any

func named(name string) func(entry) bool { return func(e entry) bool { return e["name"] == name } }

func (d *draft) service(name string) entry {
	for _, g := range d.Groups {
		if i := slices.IndexFunc(g.Services, named(name)); i >= 0 {
			return g.Services[i]
		}
	}
	return entry{}
}

func (d *draft) setOnNode(node, key string, set bool, value entry) {
	if i := slices.IndexFunc(d.Nodes, named(node)); i >= 0 && set {
		d.Nodes[i][key] = value
	} else if i >= 0 {
		delete(d.Nodes[i], key)
	}
}

// setOnDomain gives a key of a listed domain some names, or one value, or removes it.
func (d *draft) setOnDomain(domain, key string, values []string) {
	for _, item := range d.Rest["domains"].([]any) {
		switch spec := item.(map[string]any); {
		case spec["name"] != domain:
		case len(values) == 0:
			delete(spec, key)
		case len(values) == 1:
			spec[key] = values[0]
		default:
			spec[key] = values
		}
	}
}

// edits are the words that follow "smd NODE config".
var edits = map[string]func(d *draft, args []string){
	"timing":      func(d *draft, args []string) { d.Rest["timing"] = args[0] },
	"rule":        func(d *draft, args []string) { d.setOnDomain(args[0], args[1], args[2:]) },
	"group-nodes": func(d *draft, args []string) { d.Groups[0].Nodes = args },
	"add": func(d *draft, args []string) {
		d.Groups[0].Services = append(d.Groups[0].Services,
			entry{"name": args[0], "exec": entry{"command": []string{"/bin/" + args[0]}}, "needs": args[1:], "restart": entry{"retry": "2s"}})
	},
	"add-everywhere": func(d *draft, args []string) {
		service := entry{"name": args[0], "exec": entry{"command": []string{"/bin/" + args[0]}}}
		d.Groups = append(d.Groups, draftGroup{Name: args[0], Mode: "all-active", Services: []entry{service}})
	},
	"remove": func(d *draft, args []string) {
		for i, g := range d.Groups {
			d.Groups[i].Services = slices.DeleteFunc(g.Services, named(args[0]))
		}
	},
	"command": func(d *draft, args []string) { d.service(args[0])["exec"] = entry{"command": args[1:]} },
	"set":     func(d *draft, args []string) { d.service(args[0])[args[1]] = args[2] },
	"needs":   func(d *draft, args []string) { d.service(args[0])["needs"] = args[1:] },
	"add-needed": func(d *draft, args []string) {
		d.Groups[0].Services = append(d.Groups[0].Services, entry{"name": args[0], "exec": entry{"command": []string{"/bin/" + args[0]}}})
		d.service(args[1])["needs"] = args[:1]
	},
	"assume": func(d *draft, args []string) {
		d.Rest["domains"] = []entry{{"name": config.DefaultDomain}}
		if args[0] != "never" {
			d.Rest["domains"] = []entry{{"name": config.DefaultDomain, "assume_stopped_after": args[0]}}
		}
	},
	"add-agent": func(d *draft, args []string) {
		last := &d.Groups[len(d.Groups)-1]
		last.Services = append(last.Services, entry{"name": args[0], "lsb": entry{"script": args[0]}, "restart": entry{"retry": "2s"}})
	},
	"watchdog": func(d *draft, args []string) {
		d.setOnNode(args[0], "watchdog", args[1] != "none", entry{"device": "/dev/watchdog", "timeout": args[1]})
	},
	"fence": func(d *draft, args []string) {
		d.setOnNode(args[0], "fence", args[1] != "none", entry{"agent": args[1], "delay": "5s"})
	},
	"remove-node": func(d *draft, args []string) { d.Nodes = slices.DeleteFunc(d.Nodes, named(args[0])) },
	"witness":     func(d *draft, args []string) { d.Nodes[slices.IndexFunc(d.Nodes, named(args[0]))]["witness"] = true },
	"empty":       func(d *draft, _ []string) { d.Groups, d.Rest["domains"] = nil, []entry{} },
}

func edit(s *engine.Snapshot, args []string) ([]byte, error) {
	if args[0] == "first" {
		first, err := reconfig.Find(s.Stored, 1)
		return []byte(first.Source), err
	}
	if args[0] == "rollback" {
		past, err := reconfig.Find(s.Stored, max(2, s.ConfigVersion)-1)
		return []byte(past.Source), err
	}
	var d draft
	if err := yaml.Unmarshal([]byte(s.Config.Source), &d); err != nil {
		return nil, err
	}
	delete(d.Rest, "nodes")
	delete(d.Rest, "groups")
	edits[args[0]](&d, args[1:])
	return yaml.Marshal(d)
}

func changeConfig(r command.Runner, by maintenance.Caller, args []string) error {
	s, err := r.Present()
	if err != nil {
		return err
	}
	text, err := edit(s, args)
	if err != nil {
		return err
	}
	next, err := config.Parse("the new config", text)
	if err != nil {
		return err
	}
	_, err = r.StoreConfig(reconfig.Request{Config: next, By: by.Name})
	return err
}

// followConfig keeps the world's idea of the config in step with the store's. The nodes' files stay as they were.
func (w *World) followConfig(stored *state.View) {
	if source := stored.Configs.Value(state.Current).Source; source != "" && source != w.Config.Source {
		cfg, err := config.ParseStored("the stored config", []byte(source))
		if err != nil {
			panic(err)
		}
		w.Config = cfg
	}
}

func (w *World) randomConfigChange(service string) string {
	return pick(w, "add extra", "add extra "+service, "remove extra", "rollback",
		fmt.Sprintf("command %s /bin/v%d", service, w.rand.IntN(3)), "timing "+pick(w, "default", "fast"))
}

// randomRuleChange may well be one that cannot be met, which is refused.
func (w *World) randomRuleChange() string {
	nodes := w.Config.Controllers()
	w.rand.Shuffle(len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })
	rule := pick(w, "nodes", "nodes "+strings.Join(nodes[:1+w.rand.IntN(len(nodes))], " "),
		"apart_from", "apart_from "+pick(w, w.Config.Domains...).Name, "failback", "failback 1s")
	return "rule " + pick(w, w.Config.Domains...).Name + " " + rule
}

// records tells which records mention a name.
func (w *World) records(name string) {
	v := w.Truth()
	var kinds []string
	for kind, rev := range map[string]bool{
		"report": v.Reports.Rev(name) != 0, "clock": v.Clocks.Rev(name) != 0, "control": v.Controls.Rev(name) != 0,
		"swact": v.Swacts.Rev(name) != 0, "session": v.Sessions.Rev(name) != 0, "domain": v.Domains.Rev(name) != 0,
	} {
		if rev {
			kinds = append(kinds, kind)
		}
	}
	for key := range v.Services.All() {
		if node, service, _ := strings.Cut(key, "/"); node == name || service == name {
			kinds = append(kinds, "service "+key)
		}
	}
	slices.Sort(kinds)
	w.note("store", "records of %s: %v", name, kinds)
}
