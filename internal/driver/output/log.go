// Package output keeps the last of what services print, in memory and in files.
package output

import (
	"bytes"
	"context"
	"slices"
	"strings"
	"sync"
	"time"
)

// The limits of a Log.
const (
	// MaxBytes is how much of one service's output is kept.
	MaxBytes = 64 << 10
	// MaxLine is where a line is cut.
	MaxLine = 4096

	chunkOverhead = 64
	cutMark       = "…"
)

// Line is one line of output. Seq counts a service's lines from 1.
type Line struct {
	Seq  uint64
	Time time.Time
	Text string
}

// Chunk is the whole lines that arrived together. Lines are told apart only
// when somebody reads them, so a flood costs little.
type Chunk struct {
	First uint64
	Time  time.Time
	Text  []byte
}

// Log is the output of one service, across its restarts. The zero value is empty.
type Log struct {
	mu      sync.Mutex
	chunks  []Chunk
	size    int
	last    uint64
	changed chan struct{}
	pipes   []*Pipe
	// onLine is called for new lines, and taken is the last line that each follower has had, by its name.
	onLine func()
	taken  map[string]uint64
}

// add appends text, which ends with a newline.
func (l *Log) add(text []byte) {
	count := uint64(bytes.Count(text, []byte{'\n'}))
	l.mu.Lock()
	defer l.mu.Unlock()
	l.push(Chunk{First: l.last + 1, Time: time.Now(), Text: text})
	l.last += count
	if l.onLine != nil {
		l.onLine()
	}
	if l.changed != nil {
		close(l.changed)
		l.changed = nil
	}
}

// Note adds a line of smd's own.
func (l *Log) Note(line string) { l.add([]byte(line + "\n")) }

func (l *Log) push(c Chunk) {
	l.chunks = append(l.chunks, c)
	l.size += len(c.Text) + chunkOverhead
	for l.size > MaxBytes && len(l.chunks) > 1 {
		l.size -= len(l.chunks[0].Text) + chunkOverhead
		l.chunks[0] = Chunk{}
		l.chunks = l.chunks[1:]
	}
}

// Lines returns the lines after the one numbered after: the last limit of
// them, or all if limit is zero. If there are none, it waits up to wait for one.
func (l *Log) Lines(ctx context.Context, after uint64, limit int, wait time.Duration) []Line {
	chunks, after, changed := l.since(after)
	if changed != nil && wait > 0 {
		select {
		case <-changed:
			chunks, after, _ = l.since(after)
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
	var lines []Line
	for _, c := range chunks {
		seq := c.First
		for text := range bytes.Lines(c.Text) {
			if seq > after {
				lines = append(lines, Line{Seq: seq, Time: c.Time, Text: lineText(text)})
			}
			seq++
		}
	}
	if limit > 0 && len(lines) > limit {
		return lines[len(lines)-limit:]
	}
	return lines
}

// since returns the chunks if any line follows after, and otherwise a channel to wait on.
func (l *Log) since(after uint64) ([]Chunk, uint64, <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if after > l.last {
		after = 0 // the reader got its number from an earlier guard
	}
	if after < l.last {
		return slices.Clone(l.chunks), after, nil
	}
	if l.changed == nil {
		l.changed = make(chan struct{})
	}
	return nil, after, l.changed
}

func lineText(line []byte) string {
	line = bytes.TrimRight(line, "\r\n")
	if len(line) > MaxLine {
		return strings.ToValidUTF8(string(line[:MaxLine]), "\uFFFD") + cutMark
	}
	return strings.ToValidUTF8(string(line), "\uFFFD")
}
