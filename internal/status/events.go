package status

import (
	"cmp"
	"slices"

	"smd/internal/api"
	"smd/internal/engine"
	"smd/internal/state"
)

// Events returns the stored events after a revision, oldest first.
func Events(s *engine.Snapshot, after int64) []api.Event {
	events := []api.Event{}
	if int64(s.Stored.Events.Changed()) <= after {
		return events
	}
	for _, e := range s.Stored.History() {
		if rev := int64(s.Stored.Events.Rev(e.ID)); rev > after {
			events = append(events, api.Event{Revision: rev, HappenedAfter: int64(e.After), Time: e.Time, Node: e.Node, Kind: e.Kind.String(), Subject: e.Subject, Reason: e.Reason, Said: e.Said, Output: e.Output})
		}
	}
	return events
}

// InOrder moves each event that was stored late back to where it happened, by its time.
func InOrder(events []api.Event) []api.Event {
	events = slices.Clone(events)
	for i, e := range events {
		at := i
		for e.HappenedAfter != 0 && at > 0 && events[at-1].Revision > e.HappenedAfter && events[at-1].Time.After(e.Time) {
			at--
		}
		copy(events[at+1:i+1], events[at:i])
		events[at] = e
	}
	return events
}

// eventTones has the kinds of event that stand out, though nothing went wrong.
var eventTones = map[string]Tone{
	state.EventClaimed.String():          Move,
	state.EventSwact.String():            Move,
	state.EventSwactStarted.String():     Move,
	state.EventActivated.String():        Move,
	state.EventTakeoverWaits.String():    Move,
	state.EventServiceRecovered.String(): OK,
	state.EventRecovered.String():        OK,
	state.EventAlarmCleared.String():     OK,
}

// EventTone is the tone of an event's kind.
func EventTone(e api.Event) Tone {
	if state.IsTrouble(e.Kind) {
		return Bad
	}
	return cmp.Or(eventTones[e.Kind], Off)
}
