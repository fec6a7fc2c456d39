package output

import (
	"context"
	"sync"
	"time"

	"smd/internal/sys/wakeup"
)

// These bound what one Take returns: of one service, and of all.
const (
	maxTakenOfOne = 2000
	maxTaken      = 20000
)

// A Follower gathers the new lines of many logs for a reader that can be slow, or hang.
// Nothing waits for it: what leaves a log before it is taken is skipped.
type Follower struct {
	name string
	wake wakeup.Signal

	mu      sync.Mutex
	changed map[string]*Log
}

// NewFollower makes one. Logs remember by its name how far it has come.
func NewFollower(name string) *Follower {
	return &Follower{name: name, wake: wakeup.New(), changed: map[string]*Log{}}
}

// Follow gives a service's log its followers.
func (l *Log) Follow(service string, followers ...*Follower) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.onLine = func() {
		for _, f := range followers {
			f.note(service, l)
		}
	}
	if l.last > 0 {
		l.onLine()
	}
}

func (f *Follower) note(service string, l *Log) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.changed[service] = l
	f.wake.Raise()
}

// Behind reports whether there may be lines to take.
func (f *Follower) Behind() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.changed) > 0
}

// Await returns once the follower is behind, or after a limit.
func (f *Follower) Await(limit time.Duration) {
	for timeout := time.After(limit); !f.Behind(); {
		select {
		case <-f.wake:
		case <-timeout:
			return
		}
	}
}

// Take returns new lines, by service.
func (f *Follower) Take() map[string][]Line {
	taken := map[string][]Line{}
	for count := 0; count < maxTaken; {
		service, l := f.next()
		if l == nil {
			break
		}
		if lines := l.take(f.name); len(lines) > 0 {
			taken[service] = append(taken[service], lines...)
			count += len(lines)
		}
	}
	return taken
}

func (f *Follower) next() (string, *Log) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for service, l := range f.changed {
		delete(f.changed, service)
		return service, l
	}
	return "", nil
}

// take returns the lines that a follower has not had.
func (l *Log) take(follower string) []Line {
	l.mu.Lock()
	after := l.taken[follower]
	l.mu.Unlock()
	lines := l.Lines(context.Background(), after, maxTakenOfOne, 0)
	if len(lines) == 0 {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.taken == nil {
		l.taken = map[string]uint64{}
	}
	l.taken[follower] = lines[len(lines)-1].Seq
	return lines
}
