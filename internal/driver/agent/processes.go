package agent

import (
	"encoding/json"
	"slices"
	"time"

	"smd/internal/driver/host"
	"smd/internal/sys/clock"
	"smd/internal/text/textfile"
)

// processNote tells the next guard, or this one's next program, of the processes that the pid file has named.
// That file may be gone by then, and the agent would call its daemon stopped.
type processNote struct {
	// Of is the boot and the service, as in startOf.
	Of   string
	PIDs []int
	// At is when they all lived, so a younger process only has the same PID.
	At clock.Instant
}

func (a *Agent) readProcessNote(call host.Call) processNote {
	var note processNote
	text, err := textfile.Read(toolDirOf(call).processes(a.service.Name), maxMemory)
	if err != nil || json.Unmarshal([]byte(text), &note) != nil || note.Of != a.startOf() {
		return processNote{}
	}
	return note
}

func (a *Agent) recallProcesses(call host.Call) {
	if a.pids.path == "" {
		return
	}
	note := a.readProcessNote(call)
	for _, pid := range note.PIDs {
		a.pids.inherit(pidFile{pid, time.Now().Add(note.At.Sub(clock.Now()))})
	}
}

func (a *Agent) noteProcesses(call host.Call) {
	if a.pids.path == "" {
		return
	}
	note := processNote{Of: a.startOf(), At: clock.Now(), PIDs: a.pids.certain()}
	if !slices.Equal(note.PIDs, a.readProcessNote(call).PIDs) {
		text, _ := json.Marshal(note) // it holds plain data only
		dir := toolDirOf(call)
		dir.write(dir.processes(a.service.Name), text)
	}
}
