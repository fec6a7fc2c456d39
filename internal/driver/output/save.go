package output

import (
	"maps"
	"slices"
)

// Saved is a Log as it passes to the next program of the same process.
type Saved struct {
	Chunks []Chunk
	Last   uint64
	Pipes  []SavedPipe
	Taken  map[string]uint64 `json:",omitempty"`
}

// SavedPipe is an open Pipe.
type SavedPipe struct {
	FD, Keep      int
	Partial, Tail []byte
}

// Freeze stops reading, so that no output is lost with this program, until thaw is called.
func (l *Log) Freeze() (saved Saved, thaw func()) {
	l.mu.Lock()
	pipes := slices.Clone(l.pipes)
	l.mu.Unlock()
	for _, p := range pipes {
		p.mu.Lock()
		if !p.closed {
			saved.Pipes = append(saved.Pipes, SavedPipe{FD: p.fd, Keep: p.keep, Partial: p.partial, Tail: p.tail})
		}
	}
	l.mu.Lock()
	saved.Chunks = slices.Clone(l.chunks)
	saved.Last = l.last
	saved.Taken = maps.Clone(l.taken)
	l.mu.Unlock()
	return saved, func() {
		for _, p := range pipes {
			p.mu.Unlock()
		}
	}
}

// Restore carries on with a saved log. It also returns its newest pipe, if any is open.
func Restore(saved Saved) (l *Log, newest *Pipe) {
	l = &Log{last: saved.Last, taken: saved.Taken}
	for _, c := range saved.Chunks {
		l.push(c)
	}
	for _, p := range saved.Pipes {
		newest = l.attach(p, nil)
	}
	return l, newest
}
