package state

import (
	"time"

	"smd/internal/sys/clock"
)

// Time is cluster time. The nodes share it to within a commit's delay. It never runs
// ahead of true time, and stands still while no node that knows it is in touch. Zero means "never".
type Time int64

// Add returns the time d later.
func (t Time) Add(d time.Duration) Time { return t + Time(d) }

// Sub returns the duration from earlier to t.
func (t Time) Sub(earlier Time) time.Duration { return time.Duration(t - earlier) }

// Checkpoint ties cluster time to one node's own clock. Every change carries
// one, so that no stored time is later than the time at which the cluster resumes.
type Checkpoint struct {
	Time   Time
	Boot   string
	Uptime clock.Instant
	// Era counts the times that the cluster has resumed from its checkpoints. A node that was away
	// meanwhile has a later time, of an earlier era, and must drop it. Zero, from an older smd, fits any era.
	Era uint64 `json:",omitempty"`
	// Asking says that the node knows only a lower bound of the time, and wants to hear it from another.
	Asking bool `json:",omitempty"`
	// Returning says that the node is back, and waits for the lease that it held before to run out.
	Returning bool `json:",omitempty"`
}

// In reports whether the checkpoint belongs to an era.
func (c Checkpoint) In(era uint64) bool { return c.Era == era || c.Era == 0 }

// LastTime returns the present era, and the latest time that was stored in it.
func (v *View) LastTime() (era uint64, last Time) {
	era = 1
	for _, c := range v.Clocks.All() {
		era = max(era, c.Era)
	}
	for _, c := range v.Clocks.All() {
		if c.In(era) {
			last = max(last, c.Time)
		}
	}
	return era, last
}
