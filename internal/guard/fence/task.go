// Package fence powers nodes off with fence agents of the ClusterLabs
// convention: options on standard input, and the answer in the exit status.
package fence

import (
	"encoding/json"
	"fmt"

	"smd/internal/config"
	"smd/internal/guard/wire"
)

// Action is what to do with a node's fence device.
type Action string

// The actions.
const (
	// Off powers the node off, and then asks the device whether it is.
	Off Action = "off"
	// Test asks for the node's power state, and changes nothing.
	Test Action = "test"
)

// Command is the hidden smd command that runs a Task, and RequestVariable holds its input.
const (
	Command         = "fence-agent"
	RequestVariable = "SMD_FENCE_REQUEST"
)

// Request is one use of a fence device.
type Request struct {
	Node   string
	Device config.Fence
	Action Action
}

// Task returns a request as a task for the guard, which ends it at its timeout
// whatever becomes of the daemon. It exits with 0 on success, and prints one sentence.
func Task(target config.Node, action Action) wire.Task {
	request, err := json.Marshal(Request{Node: target.Name, Device: *target.Fence, Action: action})
	if err != nil {
		panic(err)
	}
	return wire.Task{Command: []string{"/proc/self/exe", Command}, Env: []string{RequestVariable + "=" + string(request)}}
}

// Decode reads the value of RequestVariable.
func Decode(value string) (Request, error) {
	var r Request
	if err := json.Unmarshal([]byte(value), &r); err != nil {
		return r, fmt.Errorf("%s is for the daemon's own use; see 'smd node fence'", Command)
	}
	return r, nil
}
