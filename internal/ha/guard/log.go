package guard

import (
	"context"
	"log/slog"
	"time"
)

// logQueue holds records for a handler that may block. When it is full, they are dropped.
type logQueue chan func()

func newLogQueue() logQueue {
	q := make(logQueue, 256)
	go func() {
		for write := range q {
			write()
		}
	}()
	return q
}

func (q logQueue) offer(write func()) {
	select {
	case q <- write:
	default:
	}
}

func (q logQueue) flush() {
	done := make(chan struct{})
	q.offer(func() { close(done) })
	select {
	case <-done:
	case <-time.After(time.Second):
	}
}

// queuedHandler is a slog.Handler that never blocks.
type queuedHandler struct {
	slog.Handler
	queue logQueue
}

func (h queuedHandler) Handle(ctx context.Context, r slog.Record) error {
	r = r.Clone()
	h.queue.offer(func() { _ = h.Handler.Handle(ctx, r) })
	return nil
}

func (h queuedHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return queuedHandler{h.Handler.WithAttrs(attrs), h.queue}
}

func (h queuedHandler) WithGroup(name string) slog.Handler {
	return queuedHandler{h.Handler.WithGroup(name), h.queue}
}
