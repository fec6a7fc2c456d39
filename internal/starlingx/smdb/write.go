package smdb

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"smd/internal/config"
	"smd/internal/text/plain"
	"smd/internal/text/say"
)

// Blank marks a value that only the operator knows. No config with one is valid.
const Blank = `"<FILL IN>"`

const preamble = `# Imported from SM's database. Replace each FILL IN, then run: smd validate FILE
#
# Where SM's stop order mirrors its start order, the dependency is a need. Where
# it does not, start_after and stop_after keep the two orders apart.
# What has "provisioned: false" does not run until sm-provision says so.
cluster: starlingx
starlingx: true
`

// writer lays out YAML by hand, to put comments where they help.
type writer struct{ strings.Builder }

func (w *writer) line(indent int, format string, args ...any) {
	w.WriteString(strings.Repeat(" ", indent) + plain.Line(fmt.Sprintf(format, args...)) + "\n")
}

// key writes a key and its value, unless the value is empty or the default.
func (w *writer) key(indent int, key, value string, defaults ...string) {
	if value != "" && !slices.Contains(defaults, value) {
		w.line(indent, "%s: %s", key, quoted(value))
	}
}

func (w *writer) table(indent int, key string, table map[string]string) {
	if len(table) > 0 {
		w.line(indent, "%s:", key)
	}
	for _, name := range slices.Sorted(maps.Keys(table)) {
		w.line(indent+2, "%s: %s", quoted(name), quoted(table[name]))
	}
}

func (w *writer) list(indent int, key string, names []string) {
	var items []string
	for _, name := range names {
		items = append(items, quoted(name))
	}
	if len(items) > 0 {
		w.line(indent, "%s: [%s]", key, strings.Join(items, ", "))
	}
}

// inline writes a map on one line, from keys and values in turn. It leaves out empty values.
func (w *writer) inline(indent int, key string, pairs ...string) {
	var items []string
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" {
			items = append(items, pair[0]+": "+pair[1])
		}
	}
	if len(items) > 0 {
		w.line(indent, "%s: {%s}", key, strings.Join(items, ", "))
	}
}

var needsNoQuotes = regexp.MustCompile(`^[\w/][\w/.-]*$`)

func quoted(s string) string {
	if needsNoQuotes.MatchString(s) && !strings.EqualFold(s, "null") {
		return s
	}
	return strconv.QuoteToASCII(s)
}

func duration(d time.Duration) string {
	if d <= 0 {
		return ""
	}
	return say.Duration(d)
}

func atLeast(least, n int) string {
	if n < least {
		return ""
	}
	return strconv.Itoa(n)
}

func (im *importer) write() string {
	w := &writer{}
	w.WriteString(preamble)
	im.writeNodes(w)
	im.writeDomains(w)
	w.line(0, "groups:")
	for _, g := range im.groups {
		w.line(2, "- name: %s", quoted(g.name))
		if g.domain == "" {
			w.key(4, "mode", string(config.AllActive))
		}
		w.key(4, "domain", g.domain, config.DefaultDomain)
		if im.idleGroups[g.name] {
			w.key(4, "provisioned", "false")
		}
		w.line(4, "services:")
		for _, s := range g.services {
			w.service(s, im.idle[s.Name])
		}
	}
	return w.String()
}

func (im *importer) writeNodes(w *writer) {
	w.line(0, "nodes:")
	if im.simplex {
		w.line(2, "- name: controller-0  # SM's groups are set up for one controller")
		return
	}
	w.line(2, "# Each address is HOST:PORT, such as 10.0.0.10:%s.", config.DefaultPort)
	for _, r := range im.db.interfaces {
		if r["NETWORK_ADDRESS"] != "" {
			w.line(2, "# On its %s, SM used %s here and %s for the peer.", r["SERVICE_DOMAIN_INTERFACE"], r["NETWORK_ADDRESS"], r["NETWORK_PEER_ADDRESS"])
		}
	}
	w.line(2, "#")
	w.line(2, "# Each controller needs a watchdog or a fence agent. StarlingX's hostwd holds /dev/watchdog:")
	w.line(2, "# name a second device, or set hostwd_use_kern_wd = 0 in /etc/mtc/hostwd.conf to free that one.")
	w.line(2, "# Or replace the watchdog's line with one like this:")
	w.line(2, "#   fence: {agent: fence_ipmilan, params: {ip: BMC, username: USER, lanplus: 1}, param_files: {password: FILE}}")
	for unit := range 2 {
		w.line(2, "- name: controller-%d", unit)
		w.line(4, "address: %s", Blank)
		w.line(4, "watchdog: {device: %s}", Blank)
		w.line(4, "vars: {unit: %d}", unit)
	}
	w.line(2, "# A third machine that only votes. To do without, give both controllers a fence agent.")
	w.line(2, "- {name: witness, address: %s, witness: true}", Blank)
	im.fillIn.add("the address of each node; SM has no witness, so add a third machine, or a fence agent for both controllers", "")
	im.fillIn.add("a watchdog or a fence agent for each controller, since SM left fencing to mtce; hostwd holds /dev/watchdog, "+
		"so name a second device, or set hostwd_use_kern_wd = 0 in /etc/mtc/hostwd.conf and restart hostw", "")
	im.fillIn.add("this database is one controller's; where the other's differs, use vars and ${node.NAME}", "")
}

func (im *importer) writeDomains(w *writer) {
	var domains []string
	for _, g := range im.groups {
		if g.domain != "" && !slices.Contains(domains, g.domain) {
			domains = append(domains, g.domain)
		}
	}
	if len(domains) > 0 {
		w.line(0, "domains:")
	}
	for _, name := range domains {
		w.line(2, "- name: %s", quoted(name))
	}
}

func (w *writer) service(s *config.Service, idle bool) {
	w.line(6, "- name: %s", quoted(s.Name))
	if idle {
		w.key(8, "provisioned", "false")
	}
	if o := s.OCF; o != nil {
		w.line(8, "ocf:")
		w.key(10, "agent", o.Provider+":"+o.Type)
		w.key(10, "instance", o.Instance, s.Name)
		w.table(10, "params", o.Params)
		w.table(10, "meta", o.Meta)
		if o.Promotable {
			w.key(10, "promotable", "true")
		}
		w.key(10, "promote_action", o.PromoteAction, "promote")
		w.key(10, "demote_action", o.DemoteAction, "demote")
		w.key(10, "promote_timeout", duration(o.PromoteTimeout))
		w.key(10, "demote_timeout", duration(o.DemoteTimeout))
		w.watching(o.PIDFile, o.Monitor)
	} else {
		w.line(8, "lsb:")
		w.key(10, "script", s.LSB.Script)
		w.table(10, "env", s.LSB.Env)
		w.watching(s.LSB.PIDFile, s.LSB.Monitor)
	}
	w.list(8, "needs", s.Needs)
	w.list(8, "after", s.After)
	w.list(8, "start_after", s.StartAfter)
	w.list(8, "stop_after", s.StopAfter)
	w.key(8, "impact", string(s.Impact), string(config.Critical))
	w.key(8, "start_timeout", duration(s.StartTimeout))
	w.key(8, "stop_timeout", duration(s.StopTimeout))
	w.inline(8, "restart", "budget", atLeast(0, s.Restart.Budget), "stable_after", duration(s.Restart.StableAfter))
}

func (w *writer) watching(pidFile string, m config.Monitor) {
	w.key(10, "pid_file", pidFile)
	w.inline(10, "monitor", "interval", duration(m.Interval), "timeout", duration(m.Timeout), "failures", atLeast(1, m.Failures))
}
