package engine

import (
	"time"

	"smd/internal/ha"
	"smd/internal/notice"
	"smd/internal/services"
	"smd/internal/state"
	"smd/internal/swact"
)

// Memory is what a node keeps in its data directory beside the store: about the clusters of its name, and about itself.
type Memory struct {
	// Lineage is that of the node's cluster on etcd. The Raft store is its own memory.
	Lineage state.Lineage `json:",omitzero"`
	// Writes holds the revision of each node's last change there. It is replaced, and never changed.
	Writes map[string]ha.Revision `json:",omitempty"`
	// Controllers holds who each controller was there. It is replaced, and never changed.
	Controllers map[string]state.Identity `json:",omitempty"`
	// Promotables names the promotable services of the config that the node ran there, and the removed ones that had a record. It is replaced too.
	Promotables []string `json:",omitempty"`
	// Rivals holds the last word of each node that is in another cluster.
	Rivals map[string]Heard `json:",omitempty"`

	// InTouchAt is the wall time at which the node last lost its quorum, or ended with one.
	InTouchAt time.Time `json:",omitzero"`
	// Raised holds the alarms that it could not store, by name, Notices the word of them that its hooks
	// have yet to pass on, and Held its epoch of each domain. All are replaced, and never changed.
	Notices []notice.Entry      `json:",omitempty"`
	Raised  map[string]OwnAlarm `json:",omitempty"`
	Held    map[string]uint64   `json:",omitempty"`

	// Suspended says that the node of a pair was frozen for a whole round, and has held no lease since.
	Suspended bool `json:",omitempty"`

	// Unfinished must be on disk before the config that has led to it.
	Unfinished services.Unfinished `json:",omitzero"`
}

// seen is how far the node has seen etcd get, and one node's changes there.
func (m Memory) seen(node string) swact.Seen {
	seen := swact.Seen{ClusterID: m.Lineage.ID, Own: m.Writes[node]}
	for _, rev := range m.Writes {
		seen.Newest = max(seen.Newest, rev)
	}
	return seen
}
