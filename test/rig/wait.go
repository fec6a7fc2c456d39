package rig

import "time"

// Patience is how long the rig waits for anything.
const Patience = 40 * time.Second

// Eventually fails the test unless the condition comes true within the Patience.
func (c *Cluster) Eventually(what string, condition func() bool) {
	c.tb.Helper()
	if Poll(Patience, condition) {
		return
	}
	for _, n := range c.Nodes {
		if n.DaemonRuns() {
			s, _ := n.TryStatus()
			c.tb.Logf("%s", s)
		}
	}
	c.tb.Fatalf("waited in vain until %s", what)
}

// Throughout fails the test unless the condition stays true for that long.
func (c *Cluster) Throughout(d time.Duration, what string, condition func() bool) {
	c.tb.Helper()
	if Poll(d, func() bool { return !condition() }) {
		c.tb.Fatalf("it did not stay true that %s", what)
	}
}

// Poll reports whether the condition came true within the limit. It asks often at first.
func Poll(limit time.Duration, condition func() bool) bool {
	end := time.Now().Add(limit)
	for pause := 2 * time.Millisecond; ; pause = min(pause*3/2, 100*time.Millisecond) {
		late := time.Now().After(end)
		if condition() {
			return true
		}
		if late {
			return false
		}
		time.Sleep(pause)
	}
}

// playDevice runs step every 20 ms until the test ends.
func (c *Cluster) playDevice(step func()) {
	stop, stopped := make(chan struct{}), make(chan struct{})
	c.tb.Cleanup(func() { close(stop); <-stopped })
	go func() {
		defer close(stopped)
		for {
			select {
			case <-stop:
				return
			case <-time.After(20 * time.Millisecond):
				step()
			}
		}
	}()
}
