// Package logging writes the log of the daemon and the guard. It never makes
// its caller wait: a hung disk or a full pipe must not cost a lease.
package logging

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"sync/atomic"
	"time"
)

const (
	// backlog is how many lines may wait. Further ones are dropped and counted.
	backlog   = 4096
	flushTime = time.Second
)

// New returns a logger, and a function that waits briefly for what is still unwritten.
// The format is text or json. For the journal, lines carry a priority and no time.
func New(out io.Writer, format string, level slog.Level) (*slog.Logger, func(), error) {
	if !slices.Contains([]string{"", "text", "json"}, format) {
		return nil, nil, fmt.Errorf("there is no log format %q; use text or json", format)
	}
	opts := &slog.HandlerOptions{Level: level}
	if format != "json" && os.Getenv("JOURNAL_STREAM") != "" {
		out = journal{out}
		opts.ReplaceAttr = withoutTime
	}
	loggerTo := func(w io.Writer) *slog.Logger {
		if format == "json" {
			return slog.New(slog.NewJSONHandler(w, opts))
		}
		return slog.New(slog.NewTextHandler(w, opts))
	}
	q := &queue{lines: make(chan line, backlog)}
	go q.drain(out, loggerTo(out))
	return loggerTo(q), q.flush, nil
}

func withoutTime(groups []string, a slog.Attr) slog.Attr {
	if len(groups) == 0 && a.Key == slog.TimeKey {
		return slog.Attr{}
	}
	return a
}

// journal replaces the level at the start of each text line with the journal's priority prefix.
type journal struct{ out io.Writer }

var priorities = map[string]string{"level=DEBUG": "<7>", "level=INFO": "<6>", "level=WARN": "<4>", "level=ERROR": "<3>"}

func (j journal) Write(p []byte) (int, error) {
	level, rest, _ := bytes.Cut(p, []byte(" "))
	_, err := j.out.Write(append([]byte(priorities[string(level)]), rest...))
	return len(p), err
}

type line struct {
	text []byte
	// written, if set, is closed once everything before the line is out.
	written chan struct{}
}

type queue struct {
	lines   chan line
	dropped atomic.Int64
}

func (q *queue) Write(p []byte) (int, error) {
	select {
	case q.lines <- line{text: bytes.Clone(p)}:
	default:
		q.dropped.Add(1)
	}
	return len(p), nil
}

// drain writes the lines. It tells of dropped ones through direct, since the queue may still be full.
func (q *queue) drain(out io.Writer, direct *slog.Logger) {
	for l := range q.lines {
		if l.written != nil {
			close(l.written)
			continue
		}
		// There is nowhere to report a log that cannot be written.
		_, _ = out.Write(l.text)
		if n := q.dropped.Swap(0); n > 0 {
			direct.Error("lines of the log were dropped, as it could not be written in time", "count", n)
		}
	}
}

func (q *queue) flush() {
	ctx, cancel := context.WithTimeout(context.Background(), flushTime)
	defer cancel()
	written := make(chan struct{})
	select {
	case q.lines <- line{written: written}:
	case <-ctx.Done():
	}
	select {
	case <-written:
	case <-ctx.Done():
	}
}
