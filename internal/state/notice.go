package state

import (
	"time"

	"smd/internal/config"
)

// Notice is word of an alarm that one hook has yet to pass on.
type Notice struct {
	Hook  string
	Point config.HookPoint
	Alarm Alarm
	// Time is the wall clock's, when the alarm was raised or cleared.
	Time time.Time
	// Node makes the next try, not before NextTry.
	Node    string
	NextTry Time `json:",omitempty"`
	// Failures counts the tries so far, and Failure describes the last.
	Failures int    `json:",omitempty"`
	Failure  string `json:",omitempty"`
}
