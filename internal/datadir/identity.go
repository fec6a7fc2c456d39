package datadir

import (
	"fmt"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"smd/internal/state"
	"smd/internal/sys/clock"
	"smd/internal/sys/durable"
	"smd/internal/text/textfile"
)

const identityName = "identity"

// Identity tells the node that runs from a data directory from any other of its name. storeID is the store's ID of the directory.
func Identity(dataDir, storeID string) state.Identity {
	return identify(dataDir, lastingID(dataDir, storeID))
}

// KeptIdentity is the Identity of a data directory that has one already, and else zero. It writes nothing.
func KeptIdentity(dataDir string) state.Identity {
	if id := keptID(dataDir); id != "" {
		return identify(dataDir, id)
	}
	return state.Identity{}
}

func identify(dataDir, nodeID string) state.Identity {
	id := state.Identity{NodeID: nodeID, Machine: firmwareID(), Cards: networkCards(), Boot: clock.BootID()}
	var dir unix.Stat_t
	path, _ := filepath.Abs(dataDir)
	if path, err := filepath.EvalSymlinks(path); err == nil && unix.Stat(path, &dir) == nil {
		id.Dir = digest(fmt.Append(nil, path, dir.Ino))
	}
	return id
}

func keptID(dataDir string) string {
	kept, err := textfile.Read(filepath.Join(dataDir, identityName), 1024)
	if err != nil {
		return ""
	}
	return strings.TrimSpace(kept)
}

// lastingID is the first ID that the store gave the directory. The store takes a new one whenever it
// sets its data aside and joins again, but the node and its guard are still the same ones then.
func lastingID(dataDir, storeID string) string {
	if kept := keptID(dataDir); kept != "" {
		return kept
	}
	path := filepath.Join(dataDir, identityName)
	// If this fails, a later daemon may count as another node, which is the safe mistake.
	_ = durable.WriteFile(path, []byte(storeID+"\n"), 0o600)
	return storeID
}
