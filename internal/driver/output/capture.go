package output

import (
	"os"
	"strings"
	"sync"
)

// Capture keeps the end of a command's standard output, and of both its streams together.
type Capture struct {
	// Stdout and Stderr are the command's ends.
	Stdout, Stderr *os.File

	out, err *Pipe
	mu       sync.Mutex
	both     []byte
}

// Capture returns a capture of the last keep bytes, which also feeds the log.
func (l *Log) Capture(keep int) (*Capture, error) {
	c := &Capture{}
	tee := func(data []byte) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.both = keepLast(c.both, data, keep)
	}
	var err error
	c.out, c.Stdout, err = l.pipe(keep, tee)
	if err != nil {
		return nil, err
	}
	c.err, c.Stderr, err = l.pipe(0, tee)
	if err != nil {
		_ = c.Stdout.Close()
		return nil, err
	}
	return c, nil
}

// Started closes this process's copies of the command's ends.
func (c *Capture) Started() {
	_ = c.Stdout.Close()
	_ = c.Stderr.Close()
}

// Chown lets a command that runs as another user open /dev/stdout and /dev/stderr.
func (c *Capture) Chown(uid, gid uint32) {
	_ = c.Stdout.Chown(int(uid), int(gid))
	_ = c.Stderr.Chown(int(uid), int(gid))
}

// Whole returns the standard output so far, byte for byte. It is empty if the beginning may have been dropped.
func (c *Capture) Whole() string {
	c.out.drain()
	c.out.mu.Lock()
	defer c.out.mu.Unlock()
	if len(c.out.tail) >= c.out.keep {
		return ""
	}
	return string(c.out.tail)
}

// Text returns what was written so far.
func (c *Capture) Text() (stdout, both string) {
	stdout = c.out.Tail()
	c.err.drain()
	c.mu.Lock()
	defer c.mu.Unlock()
	return stdout, strings.ToValidUTF8(string(c.both), "")
}
