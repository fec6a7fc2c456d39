// Package state defines the records that smd keeps in the store, the View that
// deciders read them through, and the Change that deciders return.
//
// Records are stored as JSON, and pass between versions of smd. Add fields freely,
// but keep each stored name, with a tag if need be. testdata/stored_names.txt lists them.
package state

import (
	"maps"
	"strings"

	"smd/internal/ha"
)

// View is the store at one revision. It never changes.
type View struct {
	Rev ha.Revision
	// Unreadable maps the key of each record that cannot be read to the cause.
	Unreadable map[string]string

	Configs   Table[Config]        // by Current
	Sessions  Table[Session]       // by node
	Reports   Table[Report]        // by node
	Clocks    Table[Checkpoint]    // by node
	Services  Table[ServiceReport] // by OnNode
	Ledger    Table[LedgerEntry]   // by OnNode
	Controls  Table[Control]       // by service
	Pauses    Table[Pause]         // by Current
	Domains   Table[Domain]        // by domain
	Swacts    Table[Swact]         // by domain
	Locks     Table[Lock]          // by node
	Bars      Table[Bar]           // by Bar.Name
	Fences    Table[Fence]         // by node
	Returns   Table[Return]        // by node
	Devices   Table[Device]        // by node
	Leftovers Table[Leftover]      // by OnNode, with a domain
	Jobs      Table[Job]           // by name
	Claims    Table[Claim]         // by the job's name
	Queue     Table[Job]           // by token: the jobs that wait their turn
	Past      Table[Job]           // by token: the jobs that have ended
	Hooks     Table[HookRun]       // by sequence number
	Alarms    Table[Alarm]         // by kind and subject
	Notices   Table[Notice]        // by ID, which sorts by age
	Events    Table[Event]         // by ID

	Replicas   Table[Replica]   // by service
	Readings   Table[Reading]   // by OnNode
	Attributes Table[Attribute] // by OnNode, with the attribute's name

	Plans      Table[Plan]     // by Current
	Strategies Table[Strategy] // by Current

	PastConfigs Table[Config]  // by version
	Vouchers    Table[Voucher] // by what is vouched for, and by whom
	Lineages    Table[Lineage] // by Current

	// loads spares each decision a walk through all domains.
	loads map[string]int
}

const (
	eventPrefix     = "event/"
	clockPrefix     = "clock/"
	replicaPrefix   = "replica/"
	attributePrefix = "attribute/"
)

// tables maps each key prefix to its table. A prefix ends at its only slash.
func (v *View) tables() map[string]table {
	return map[string]table{
		"config/":   &v.Configs,
		"session/":  &v.Sessions,
		"report/":   &v.Reports,
		clockPrefix: &v.Clocks,
		"service/":  &v.Services,
		"ledger/":   &v.Ledger,
		"control/":  &v.Controls,
		"pause/":    &v.Pauses,
		"domain/":   &v.Domains,
		"swact/":    &v.Swacts,
		"lock/":     &v.Locks,
		"bar/":      &v.Bars,
		"fence/":    &v.Fences,
		"return/":   &v.Returns,
		"device/":   &v.Devices,
		"leftover/": &v.Leftovers,
		"job/":      &v.Jobs,
		"claim/":    &v.Claims,
		"queue/":    &v.Queue,
		"past/":     &v.Past,
		"hook/":     &v.Hooks,
		"plan/":     &v.Plans,
		"strategy/": &v.Strategies,
		"alarm/":    &v.Alarms,
		"notice/":   &v.Notices,
		eventPrefix: &v.Events,

		replicaPrefix:   &v.Replicas,
		"reading/":      &v.Readings,
		attributePrefix: &v.Attributes,

		"past-config/": &v.PastConfigs,
		voucherPrefix:  &v.Vouchers,
		"lineage/":     &v.Lineages,
	}
}

// Current names the record of a table that has one for the whole cluster.
const Current = "current"

// OnNode names the record of a service on a node.
func OnNode(node, service string) string { return node + "/" + service }

// NewView returns the view of an empty store.
func NewView() *View { return new(View).Apply(ha.Update{Reset: true}) }

// Apply returns the view after an update. It skips keys of unknown kinds,
// which a newer smd may have written.
func (v *View) Apply(u ha.Update) *View {
	next := *v
	next.Rev = u.Rev
	next.Unreadable = maps.Clone(v.Unreadable)
	tables := next.tables()
	if u.Reset {
		next.Unreadable = map[string]string{}
		for prefix, t := range tables {
			t.reset(prefix, u.Rev)
		}
	}
	unshared := map[string]bool{}
	open := func(key string) (table, string) {
		delete(next.Unreadable, key)
		prefix := key[:strings.IndexByte(key, '/')+1]
		t := tables[prefix]
		if t != nil && !unshared[prefix] {
			unshared[prefix] = true
			t.unshare(u.Rev)
		}
		return t, key[len(prefix):]
	}
	for _, key := range u.Deleted {
		if t, name := open(key); t != nil {
			t.remove(name)
		}
	}
	for _, e := range u.Put {
		if t, name := open(e.Key); t != nil {
			if err := t.set(name, e); err != nil {
				next.Unreadable[e.Key] = err.Error()
			}
		}
	}
	if u.Reset || unshared["domain/"] || unshared["swact/"] {
		next.countLoads()
	}
	return &next
}

// With returns the view as if a change had been stored, under the same revision.
func (v *View) With(c *Change) *View {
	u := ha.Update{Rev: v.Rev}
	for _, op := range c.txn.Then {
		if op.Delete {
			u.Deleted = append(u.Deleted, op.Key)
		} else {
			u.Put = append(u.Put, ha.Entry{Key: op.Key, Value: op.Value, Rev: v.Rev, Lease: op.Lease})
		}
	}
	return v.Apply(u)
}

// KeyedReport is a record of the Services table, with its name there.
type KeyedReport struct {
	Key    string
	Report ServiceReport
}

// WithReports is With for the reports of services. There may be thousands, too many to encode at every step.
func (v *View) WithReports(reports []KeyedReport) *View {
	if len(reports) == 0 {
		return v
	}
	next := *v
	next.Services.unshare(v.Rev)
	for _, r := range reports {
		next.Services.setRow(r.Key, &row[ServiceReport]{value: r.Report, rev: v.Rev})
	}
	return &next
}
