package state

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// MaxEvents is the length of the history that the store keeps.
const MaxEvents = 2000

// Event is one line of history. Its time is the wall clock's, for people alone.
type Event struct {
	ID      string `json:"-"`
	Time    time.Time
	Node    string
	Kind    string
	Subject string
	Reason  string
	Output  string `json:",omitempty"`
}

// Stamp gives an event its origin and its ID, so that storing it twice stores it once.
func (e Event) Stamp(o Origin) Event {
	e.Node, e.Time = o.Node, o.Wall.UTC()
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

// Severity is how urgent an alarm is.
type Severity string

// The severities.
const (
	Critical Severity = "critical"
	Major    Severity = "major"
	Minor    Severity = "minor"
)

// Alarm is a condition that needs an operator. Every node works alarms out
// from its view; the stored copy only remembers when each one began.
type Alarm struct {
	Kind     string
	Subject  string
	Severity Severity
	// Reason holds nothing that a service printed.
	Reason string
	// Next is what to type next.
	Next string `json:",omitempty"`
	// ID is StarlingX's alarm ID, where one fits.
	ID    string `json:",omitempty"`
	Since Time   `json:",omitempty"`
	// Failures holds the last failure on each node concerned.
	Failures []NodeFailure `json:"-"`
}

// NodeFailure is a failure and where it happened.
type NodeFailure struct {
	Node string
	Failure
}

// Name is the alarm's name in View.Alarms.
func (a Alarm) Name() string { return a.Kind + "/" + a.Subject }
