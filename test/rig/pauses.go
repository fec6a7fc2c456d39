package rig

import "smd/test/judge"

// Pauses lists each time so far that a node was paused or off, for a judge outside this package.
func (c *Cluster) Pauses() []judge.Pause { return c.pausesSoFar() }
