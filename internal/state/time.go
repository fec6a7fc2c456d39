package state

import "time"

// Time is cluster time: monotonic, shared by the nodes to within a commit's
// delay, and standing still while every node is off. Zero means "never".
type Time int64

// Add returns the time d later.
func (t Time) Add(d time.Duration) Time { return t + Time(d) }

// Sub returns the duration from earlier to t.
func (t Time) Sub(earlier Time) time.Duration { return time.Duration(t - earlier) }
