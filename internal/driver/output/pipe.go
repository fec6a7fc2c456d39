package output

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	readSize = 16 << 10
	// burst is how much is read before a pause. It slows a writer only beyond tens of megabytes a second.
	burst      = 64 << 10
	burstPause = time.Millisecond
)

// An idle pipe holds no buffer.
var buffers = sync.Pool{New: func() any { return new([readSize]byte) }}

// Pipe carries the output of one process tree into a Log, and keeps its end.
// It closes by itself when the last writer has gone.
type Pipe struct {
	log  *Log
	file *os.File
	fd   int
	keep int
	tee  func([]byte)

	mu      sync.Mutex
	closed  bool
	partial []byte
	tail    []byte
}

// Pipe returns a new pipe that keeps its last keep bytes, and the end to write
// to, which the caller closes after passing it on.
func (l *Log) Pipe(keep int) (*Pipe, *os.File, error) { return l.pipe(keep, nil) }

func (l *Log) pipe(keep int, tee func([]byte)) (*Pipe, *os.File, error) {
	var fds [2]int
	if err := unix.Pipe2(fds[:], unix.O_CLOEXEC); err != nil {
		return nil, nil, fmt.Errorf("cannot make a pipe for the output: %w", err)
	}
	return l.attach(SavedPipe{FD: fds[0], Keep: keep}, tee), os.NewFile(uintptr(fds[1]), "output"), nil
}

func (l *Log) attach(s SavedPipe, tee func([]byte)) *Pipe {
	_ = unix.SetNonblock(s.FD, true)
	p := &Pipe{log: l, file: os.NewFile(uintptr(s.FD), "output"), fd: s.FD, keep: s.Keep, tee: tee, partial: s.Partial, tail: s.Tail}
	l.mu.Lock()
	l.pipes = append(l.pipes, p)
	l.mu.Unlock()
	go p.pump()
	return p
}

func (p *Pipe) pump() {
	if raw, err := p.file.SyscallConn(); err == nil {
		_ = raw.Read(func(uintptr) bool {
			for {
				more, eof := p.drain()
				if !more {
					return eof
				}
				time.Sleep(burstPause)
			}
		})
	}
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.log.mu.Lock()
	p.log.pipes = slices.DeleteFunc(p.log.pipes, func(other *Pipe) bool { return other == p })
	p.log.mu.Unlock()
	_ = p.file.Close()
}

// drain reads one burst at most, and never blocks.
func (p *Pipe) drain() (more, eof bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return false, true
	}
	buf := buffers.Get().(*[readSize]byte)
	defer buffers.Put(buf)
	for total := 0; total < burst; {
		n, err := unix.Read(p.fd, buf[:])
		switch {
		case n > 0:
			p.take(buf[:n])
			total += n
		case errors.Is(err, unix.EAGAIN):
			return false, false
		case !errors.Is(err, unix.EINTR):
			if len(p.partial) > 0 {
				p.log.add(append(p.partial, '\n'))
				p.partial = nil
			}
			return false, true
		}
	}
	return true, false
}

func (p *Pipe) take(data []byte) {
	p.tail = keepLast(p.tail, data, p.keep)
	if p.tee != nil {
		p.tee(data)
	}
	if end := bytes.LastIndexByte(data, '\n') + 1; end > 0 {
		p.log.add(slices.Concat(p.partial, data[:end]))
		p.partial = nil
		data = data[end:]
	}
	// One byte more than a line's limit shows the reader that it was cut.
	p.partial = append(p.partial, data[:min(len(data), MaxLine+1-len(p.partial))]...)
}

func keepLast(tail, data []byte, keep int) []byte {
	tail = append(tail, data[max(0, len(data)-keep):]...)
	if extra := len(tail) - keep; extra > 0 {
		return tail[:copy(tail, tail[extra:])]
	}
	return tail
}

// Tail returns the end of all that was written so far, as valid UTF-8. A nil pipe has none.
func (p *Pipe) Tail() string {
	if p == nil {
		return ""
	}
	p.drain()
	p.mu.Lock()
	defer p.mu.Unlock()
	return strings.ToValidUTF8(string(p.tail), "")
}

// Last returns at most the last limit bytes of text, from the start of a line where there is one.
func Last(text string, limit int) string {
	text = strings.TrimRight(text, "\r\n")
	if len(text) <= limit {
		return text
	}
	text = text[len(text)-limit:]
	if _, rest, found := strings.Cut(text, "\n"); found {
		return rest
	}
	return strings.ToValidUTF8(text, "")
}
