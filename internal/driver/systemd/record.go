package systemd

import (
	"cmp"
	"encoding/hex"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"smd/internal/sys/proc"
	"smd/internal/text/textfile"
)

const maxRecord = 1 << 20

// record is what is known of a service's parts, by their names. It is kept beside
// the permits, for whoever must kill them when systemd is silent or the guard has died.
type record map[string]entry

// entry is one part of a record. Its JSON form passes between versions.
type entry struct {
	Role role
	// OwnName is set if the part is named by an alias.
	OwnName string `json:",omitempty"`
	Cgroup  string `json:",omitempty"`
	PID     int    `json:",omitempty"`
	// Mark is kept here too, since a part loses its drop-in with its unit file.
	Mark proc.Mark `json:",omitempty"`
	// Lingers says why a kill is not sure to end the part.
	Lingers string `json:",omitempty"`
	// Spared says that a kill would leave the part's work with nothing to end it.
	Spared bool `json:",omitempty"`
	// Direct says that a spared part's main process is the client itself.
	Direct bool `json:",omitempty"`
	// Client stands for the commands that have started a spared part.
	Client string `json:",omitempty"`
	// Starting and Stopping say that systemd is running the part's start or stop.
	Starting bool `json:",omitempty"`
	Stopping bool `json:",omitempty"`
	// Due says that the part's stop commands must be run: it lingers, and has begun to start since they last ran.
	Due bool `json:",omitempty"`
	// Owed says that the part's stop must succeed: it lingers, was active, and is not known to have ended by itself.
	Owed bool `json:",omitempty"`
	// Proven has a word for each stop command that has succeeded in the last run.
	Proven string `json:",omitempty"`
	// Lost says how a spared part has ended before its work, in this run or an earlier one.
	Lost string `json:",omitempty"`
	// Detached says that the part's work may outlast its processes, and that it has no stop command for that.
	Detached bool `json:",omitempty"`
	// Commands are the first stop commands, as JSON, that the part had in the run whose invocation ID is Run.
	Commands string `json:",omitempty"`
	Run      string `json:",omitempty"`
	// Orphaned says that the part has lost those while it ran, so systemd stops it without them.
	Orphaned bool `json:",omitempty"`
	// Replaced are the stop commands, as JSON, that others have replaced while the part ran. Only they may know its work.
	Replaced string `json:",omitempty"`
}

const recordSuffix = ".parts"

func recordPath(unit string) string { return filepath.Join(permitDir, unit+recordSuffix) }

func readRecord(unit string) record {
	r := record{}
	if text, err := textfile.Read(recordPath(unit), maxRecord); err == nil && json.Unmarshal([]byte(text), &r) == nil && r != nil {
		return r
	}
	if cgroup := permitted(unit); cgroup != "" {
		return record{unit: {Role: roleNamed, Cgroup: cgroup}}
	}
	return record{}
}

// write ignores errors. Without the file, a kill asks systemd for the parts.
func (r record) write(unit string) {
	path := recordPath(unit)
	if len(r) == 0 {
		_ = os.Remove(path)
		return
	}
	data, _ := json.Marshal(r) // it holds plain data only
	_ = os.Mkdir(permitDir, 0o700)
	if os.WriteFile(path+"~", data, 0o600) == nil {
		_ = os.Rename(path+"~", path)
	}
}

// after returns the record as a survey leaves it. watched says that nothing has asked the service to stop.
func (r record) after(g group, watched bool) record {
	next := record{}
	for _, p := range g {
		old := r[p.name]
		e := entry{
			Role:   p.role,
			Cgroup: cmp.Or(p.cgroup, old.Cgroup),
			PID:    p.pid,
			Mark:   knownMark(p.name),
			// What was started under an earlier unit file still needs its stop.
			Lingers:  cmp.Or(p.lingers(), old.Lingers),
			Spared:   p.endsBySignalAlone(),
			Starting: p.active == "activating",
			Stopping: p.active == "deactivating",
			Proven:   p.proofs(old.Proven),
		}
		if p.id != p.name {
			e.OwnName = p.id
		}
		if e.Spared {
			e.Direct, e.Client = p.startsClient(), p.client()
		}
		if old.Spared && (p.load != "loaded" || p.runsEarlierClient(old)) {
			e.Spared, e.Direct, e.Client = true, old.Direct, old.Client
		}
		e = e.withCommands(old, p)
		e = e.withDebts(old, p, watched)
		// A part that may start at any time is listed too, so that its permit can be found.
		if !p.gone() || e.Owed || e.Due || e.Lost != "" || e.Replaced != "" || watched && p.role != roleConnection {
			next[p.name] = e
		}
	}
	return next
}

// withCommands keeps the stop commands that a run began with, since only they may know its work.
func (e entry) withCommands(old entry, p part) entry {
	e.Commands, e.Run, e.Replaced = old.Commands, old.Run, old.Replaced
	run := hex.EncodeToString([]byte(p.invocation))
	if p.lingers() != "" && (old.Owed || old.Due && old.Run == run) {
		e.Replaced = saveCommands(p.lacking(slices.Concat(restoreCommands(old.Replaced), restoreCommands(old.Commands))))
	}
	switch unsaved := old.Run != run || old.Commands == ""; {
	case p.lingers() != "" && e.Starting && unsaved:
		// The start may have yet to write its environment files, so they are not pinned before its end.
		e.Commands, e.Run = p.savedCommands(p.surroundings()), run
	case !p.up() || p.lingers() == "":
		e.Orphaned = old.Orphaned || old.Owed && old.Commands != "" && p.lingers() == ""
	case unsaved || old.Starting:
		e.Commands, e.Run = p.savedCommands(p.pinned), run
	}
	return e
}

// roles lists the units that stay parts. An alias can go while its unit runs on, as at 'systemctl disable'.
func (r record) roles() map[string]role {
	roles := map[string]role{}
	for name, e := range r {
		roles[name] = e.Role
		if e.OwnName != "" && roles[e.OwnName] == "" {
			roles[e.OwnName] = roleAttached
		}
	}
	return roles
}

// lingers says why a kill is not sure to end the service. It is empty if it is.
func (r record) lingers(g group) string {
	for _, p := range g {
		if why := p.lingers(); why != "" {
			return why
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r)) {
		if r[name].Lingers != "" {
			return r[name].Lingers
		}
	}
	return ""
}
