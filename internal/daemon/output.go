package daemon

import (
	"context"
	"path/filepath"
	"time"

	"smd/internal/driver/output"
	"smd/internal/guard/wire"
	"smd/internal/sys/clock"
)

const (
	// savePause lets output gather, and keeps its sync out of the way of the start that printed it.
	savePause = time.Second
	// diskWait is how long a query, or the daemon's exit, waits for the saved output.
	diskWait = time.Second
)

func (d *daemon) archive() output.Archive { return output.Archive(filepath.Join(d.DataDir, "output")) }

// keepOutput saves what the services print, until the function that it returns has saved the rest.
func (d *daemon) keepOutput() (finish func()) {
	ctx, stop := context.WithCancel(d.done)
	done := make(chan struct{})
	go func() {
		defer close(done)
		d.archive().Prune()
		s := outputSaver{d: d}
		for pause := savePause; ctx.Err() == nil; {
			first, err := d.guard.Load().Unsaved(ctx, true)
			if len(first) == 0 && err == nil {
				continue
			}
			clock.Sleep(ctx, pause)
			began := time.Now()
			s.save(first)
			// A slow disk is left to the store for most of the time.
			pause = min(max(savePause, 4*time.Since(began)), 10*savePause)
		}
		s.save(nil)
	}()
	return func() {
		stop()
		select {
		case <-done:
		case <-time.After(diskWait):
		}
	}
}

type outputSaver struct {
	d       *daemon
	failing bool
}

// save writes some lines, and those that have come since.
func (s *outputSaver) save(first map[string][]wire.LogLine) {
	since, _ := s.d.guard.Load().Unsaved(s.d.done, false) // without a guard there are none
	all := map[string][]output.Line{}
	for _, batch := range []map[string][]wire.LogLine{first, since} {
		for service, lines := range batch {
			all[service] = append(all[service], fromWire(lines)...)
		}
	}
	for service, lines := range all {
		err := s.d.archive().Add(service, lines)
		if err != nil && !s.failing {
			s.d.Logger.Warn("cannot save the services' output", "error", err)
		}
		s.failing = err != nil
	}
}

func fromWire(lines []wire.LogLine) (out []output.Line) {
	for _, line := range lines {
		out = append(out, output.Line{Time: line.Time, Text: line.Text})
	}
	return out
}

// savedBefore returns the saved lines that come before those in the guard's memory, or none if the disk is slow.
// One reading runs at a time, so that a hung disk costs one thread.
func (d *daemon) savedBefore(service string, inMemory []output.Line) []output.Line {
	timeout := time.After(diskWait)
	found := make(chan []output.Line, 1)
	select {
	case d.readingOutput <- struct{}{}:
	case <-timeout:
		return nil
	}
	go func() {
		found <- d.archive().Before(service, inMemory)
		<-d.readingOutput
	}()
	select {
	case lines := <-found:
		return lines
	case <-timeout:
		return nil
	}
}
