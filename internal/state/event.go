package state

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"smd/internal/ha"
)

// MaxEvents is the length of the history that the store keeps.
const MaxEvents = 2000

// Event is one line of history. Its time is the wall clock's, and no decision uses it.
type Event struct {
	ID      string `json:"-"`
	Time    time.Time
	Node    string
	Kind    EventKind
	Subject string
	Reason  string
	// Said is an agent's own words, and Output what a program printed. Both may be private.
	Said   string `json:",omitempty"`
	Output string `json:",omitempty"`
	// After is set if the node could store nothing at the time. It is the last revision that it knew then.
	After ha.Revision `json:",omitempty"`
}

// Stamp gives an event its origin and its ID, so that storing it twice stores it once.
func (e Event) Stamp(o Origin) Event {
	e.Node = o.Node
	e.Time = o.Wall.UTC()
	e.ID = fmt.Sprintf("%016x-%s-%08x", uint64(o.Wall.UnixNano()), o.Node, o.Serial)
	return e
}

// History returns the events in the order in which they were stored.
func (v *View) History() []Event {
	events := make([]Event, 0, v.Events.Len())
	for id, e := range v.Events.All() {
		e.ID = id
		events = append(events, e)
	}
	slices.SortStableFunc(events, func(a, b Event) int {
		return cmp.Compare(v.Events.Rev(a.ID), v.Events.Rev(b.ID))
	})
	return events
}

// kindName is a name that is stored as plain text. It is a struct so that no
// other package can make up a kind: each must be declared here. A kind that
// only a newer smd knows is still read and shown under its name.
type kindName struct{ name string }

func (k kindName) String() string { return k.name }

// MarshalText gives the name.
func (k kindName) MarshalText() ([]byte, error) { return []byte(k.name), nil }

// UnmarshalText takes any name.
func (k *kindName) UnmarshalText(text []byte) error {
	k.name = string(text)
	return nil
}

// EventKind is one of those in event_kinds.go.
type EventKind struct{ kindName }

// EventInfo declares a kind of event.
type EventInfo struct {
	Name string
	// Trouble says that something went wrong. Such an event is logged as a warning, and shown in red.
	Trouble bool
	// When tells the manual's reader what it means.
	When string
}

var eventKinds []EventInfo

func routineEvent(name, when string) EventKind {
	return declareEvent(EventInfo{Name: name, When: when})
}

func troubleEvent(name, when string) EventKind {
	return declareEvent(EventInfo{Name: name, When: when, Trouble: true})
}

func declareEvent(info EventInfo) EventKind {
	eventKinds = append(eventKinds, info)
	return EventKind{kindName{info.Name}}
}

// EventKinds lists every kind of event.
func EventKinds() []EventInfo { return slices.Clone(eventKinds) }

// IsTrouble reports whether the named kind of event says that something went wrong.
func IsTrouble(kind string) bool {
	return slices.ContainsFunc(eventKinds, func(info EventInfo) bool { return info.Name == kind && info.Trouble })
}
