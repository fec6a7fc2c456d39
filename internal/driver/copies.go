package driver

// Copies is how the copies of a promotable service stand in the cluster.
//
// Each promotion passes through three stages, and a running copy gets a Follow for
// each that lasts long enough: Primary is empty while a copy is chosen, then names it,
// and then Promoted is set. The promotion of an agent waits for the Follow of the second stage.
type Copies struct {
	// Nodes lists every controller, Running those where a copy runs, and Current those whose copy is current.
	Nodes, Running, Current []string `json:",omitempty"`
	// Primary is the node whose copy is promoted or about to be, and PrimaryHost its main address.
	Primary, PrimaryHost string `json:",omitempty"`
	// Promotion numbers the attempts to promote a copy, a second one on the same node included.
	Promotion uint64 `json:",omitempty"`
	Promoted  bool   `json:",omitempty"`
	// Previous is the node whose copy was promoted before. HandedOver says that a planned swact demoted it.
	Previous   string `json:",omitempty"`
	HandedOver bool   `json:",omitempty"`
}

// Deposes reports whether the copy that was promoted earlier no longer is.
func (c Copies) Deposes(earlier Copies) bool {
	return earlier.Promoted && (!c.Promoted || c.Promotion != earlier.Promotion)
}

// Position says how new a copy's data is. A higher Value is newer.
type Position struct {
	Value uint64 `json:",omitempty"`
	// Known says that the command has printed Value. If it failed, Trouble says how.
	Known   bool   `json:",omitempty"`
	Trouble string `json:",omitempty"`
}

// Link says what is wrong with a copy's replication, in smd's own words. A field is empty if all is well, or if nothing can tell.
type Link struct {
	// Unguarded says why the copy, as a primary, would go on without a standby that smd still holds current.
	Unguarded string `json:",omitempty"`
	// Split says why the copy will not join the others by itself.
	Split string `json:",omitempty"`
}
