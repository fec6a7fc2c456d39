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
	q := &queue{lines: make(chan line, backlog)}
	opts := &slog.HandlerOptions{Level: level}
	var handler slog.Handler
	switch {
	case format == "json":
		handler = slog.NewJSONHandler(q, opts)
	case format != "" && format != "text":
		return nil, nil, fmt.Errorf("there is no log format %q; use text or json", format)
	case os.Getenv("JOURNAL_STREAM") != "":
		q.journal = true
		opts.ReplaceAttr = func(groups []string, a slog.Attr) slog.Attr {
			if len(groups) == 0 && a.Key == slog.TimeKey {
				return slog.Attr{}
			}
			return a
		}
		fallthrough
	default:
		handler = slog.NewTextHandler(q, opts)
	}
	go q.drain(out)
	return slog.New(handler), q.flush, nil
}

type line struct {
	text []byte
	// written, if set, is closed once everything before the line is out.
	written chan struct{}
}

type queue struct {
	lines   chan line
	dropped atomic.Int64
	journal bool
}

// priorities maps the start of a text line to the journal's priority prefix.
var priorities = map[string]string{"level=DEBUG": "<7>", "level=INFO": "<6>", "level=WARN": "<4>", "level=ERROR": "<3>"}

func (q *queue) Write(p []byte) (int, error) {
	text := bytes.Clone(p)
	if level, rest, ok := bytes.Cut(p, []byte(" ")); ok && q.journal {
		text = append([]byte(priorities[string(level)]), rest...)
	}
	select {
	case q.lines <- line{text: text}:
	default:
		q.dropped.Add(1)
	}
	return len(p), nil
}

func (q *queue) drain(out io.Writer) {
	for l := range q.lines {
		if l.written != nil {
			close(l.written)
			continue
		}
		// There is nowhere to report a log that cannot be written.
		_, _ = out.Write(l.text)
		if n := q.dropped.Swap(0); n > 0 {
			fmt.Fprintf(out, "%d lines of the log were dropped, as it could not be written in time\n", n)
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
