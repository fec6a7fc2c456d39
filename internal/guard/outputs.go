package guard

import (
	"context"
	"os"
	"slices"
	"time"

	journald "github.com/coreos/go-systemd/v22/journal"
	"golang.org/x/time/rate"

	"smd/internal/driver/output"
	"smd/internal/guard/wire"
)

// The daemon saves the services' output. The guard must not: a thread that is stuck
// on a disk would hold up its upgrade, and keep its lock after it has been killed.

const (
	// logWait is how long a query for output waits for a new line.
	logWait = 3 * time.Second
	// lastLinesWait is how long the guard's exit waits for the last lines to be taken.
	lastLinesWait = 300 * time.Millisecond
	// The services share the guard's allowance in systemd's journal, so each gets so many lines a second, after a burst.
	journalRate  = 50
	journalBurst = 1000
	journalPause = 50 * time.Millisecond
)

// outputs is where the services' output goes beside the guard's memory.
type outputs struct {
	unsaved   *output.Follower
	followers []*output.Follower
}

func newOutputs() outputs {
	o := outputs{unsaved: output.NewFollower("disk")}
	o.followers = append(o.followers, o.unsaved)
	if os.Getenv(UnitVar) != "" {
		journal := output.NewFollower("journal")
		o.followers = append(o.followers, journal)
		go feedJournal(journal)
	}
	return o
}

func feedJournal(f *output.Follower) {
	limits := map[string]*rate.Limiter{}
	for {
		f.Await(time.Hour)
		time.Sleep(journalPause)
		for service, lines := range f.Take() {
			if limits[service] == nil {
				limits[service] = rate.NewLimiter(journalRate, journalBurst)
			}
			fields := map[string]string{"SYSLOG_IDENTIFIER": service, "SMD_SERVICE": service}
			for _, line := range lines {
				if limits[service].Allow() {
					_ = journald.Send(line.Text, journald.PriInfo, fields) // the file has it too
				}
			}
		}
	}
}

func (o outputs) awaitTaken() {
	for end := time.Now().Add(lastLinesWait); time.Now().Before(end) && slices.ContainsFunc(o.followers, (*output.Follower).Behind); {
		time.Sleep(10 * time.Millisecond)
	}
}

func (o outputs) takeUnsaved() wire.LogPage {
	page := wire.LogPage{Unsaved: map[string][]wire.LogLine{}}
	for service, lines := range o.unsaved.Take() {
		page.Unsaved[service] = toWire(lines)
	}
	return page
}

func toWire(lines []output.Line) (out []wire.LogLine) {
	for _, line := range lines {
		out = append(out, wire.LogLine{Time: line.Time, Text: line.Text})
	}
	return out
}

func (g *guard) logs(q logQuery) wire.LogPage {
	var wait time.Duration
	if q.Wait {
		wait = logWait
	}
	if q.Unsaved {
		g.outputs.unsaved.Await(wait)
		return g.outputs.takeUnsaved()
	}
	log := &output.Log{}
	g.mu.Lock()
	if s := g.services[q.Service]; s != nil {
		log = s.log
	}
	g.mu.Unlock()
	if q.After != 0 {
		q.Lines = 0
	}
	lines := log.Lines(context.Background(), uint64(max(q.After, 0)), q.Lines, wait)
	if len(lines) == 0 {
		return wire.LogPage{Next: q.After}
	}
	return wire.LogPage{Lines: toWire(lines), Next: int64(lines[len(lines)-1].Seq)}
}
