package fence

import (
	"encoding/json"

	"smd/internal/guard/wire"
)

// Answer is what came of a request. The guard's task prints it as JSON, and exits with 0 if it is OK.
type Answer struct {
	// OK says that the device answered, and for Off that the power is off.
	OK bool `json:"-"`
	// On says that the device answered a Test, and that the power is on.
	On bool `json:",omitempty"`
	// Outcome is a phrase of smd's own, such as "fence_ipmilan says that the power is off".
	Outcome string
	// Said is the last line that an agent printed as it failed, with its secrets masked.
	Said string `json:",omitempty"`
}

// ReadAnswer reads the guard's reply to a Task.
func ReadAnswer(reply wire.Event) Answer {
	if reply.Refused != "" || reply.Task == nil {
		return Answer{Outcome: reply.Refused}
	}
	var a Answer
	if json.Unmarshal([]byte(reply.Task.Stdout), &a) != nil || a.Outcome == "" {
		a = Answer{Outcome: "the agent " + reply.Task.Reason}
	}
	a.OK = reply.Task.Status == 0
	return a
}
