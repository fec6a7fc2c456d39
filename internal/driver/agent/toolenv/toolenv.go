// Package toolenv is what the agent driver and the stand-ins for Pacemaker's tools know of each other.
// After an upgrade of the binary, a new tool can serve the action of an older guard.
package toolenv

import (
	"encoding/json"
	"errors"
	"os"
	"slices"
	"strings"

	"smd/internal/text/textfile"
)

// Names lists the tools. Those that smd does not implement are here too, so that
// they fail with a reason, and never reach a Pacemaker that is installed beside smd.
var Names = []string{
	"attrd_updater", "cibadmin", "crm_attribute", "crm_master", "crm_mon", "crm_node", "crm_resource", "pacemakerd",
	"crm_failcount", "crm_shadow", "crm_simulate", "crm_standby", "crm_ticket", "crmadmin", "stonith_admin",
}

// FeatureSet and Version are those of the Pacemaker whose dialect smd speaks.
const (
	FeatureSet = "3.16.2"
	Version    = "2.1.5"
)

// The variables that the driver sets for the tools.
const (
	// NotesVar names the file of the action's Notes.
	NotesVar = "SMD_AGENT_NOTES"
	// MustFinishVar is set for an action that must come to its end even if nothing can be stored.
	MustFinishVar = "SMD_AGENT_MUST_FINISH"
)

// Trouble is why a tool could not use the store.
type Trouble string

// The troubles.
const (
	NoQuorum Trouble = "no-quorum"
	NoDaemon Trouble = "no-daemon"
	// OldMember is a cluster in the midst of an upgrade from an smd that had no attributes.
	OldMember Trouble = "old-member"
)

// Note is one call that went without the store. If it has a Key, the agent was told that Value is set.
type Note struct {
	Trouble    Trouble
	Key, Value string `json:",omitempty"`
}

// Notes is a file that lasts for one action. Later calls of that action read their own writes from it,
// and the driver learns from it what the store has missed.
type Notes string

const maxNotes = 1 << 20

// Add appends a note, in one write.
func (n Notes) Add(note Note) error {
	line, err := json.Marshal(note)
	if err != nil {
		return err
	}
	f, err := os.OpenFile(string(n), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(append(line, '\n'))
	return errors.Join(err, f.Close())
}

// Read returns the notes, oldest first. There are none if the file is missing.
func (n Notes) Read() []Note {
	text, _ := textfile.Read(string(n), maxNotes)
	var notes []Note
	for line := range strings.Lines(text) {
		var note Note
		if json.Unmarshal([]byte(line), &note) == nil {
			notes = append(notes, note)
		}
	}
	return notes
}

// Met reports whether any of the notes has one of the troubles.
func Met(notes []Note, troubles ...Trouble) bool {
	return slices.ContainsFunc(notes, func(n Note) bool { return slices.Contains(troubles, n.Trouble) })
}
