// Package wakeup lets one goroutine wake another without waiting for it.
package wakeup

// Signal wakes the goroutine that receives from it. Raising it twice is raising it once.
type Signal chan struct{}

// New returns a signal that has not been raised.
func New() Signal { return make(Signal, 1) }

// Raise never blocks.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Lower takes back a raise that nobody has received.
func (s Signal) Lower() {
	select {
	case <-s:
	default:
	}
}
