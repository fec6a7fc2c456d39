package cli

import (
	"sync"
	"time"
)

// A progress prints each new thing that a wait has to say.
type progress struct {
	to   *printer
	last string
}

func (p *progress) say(text string) {
	if text != "" && text != p.last {
		p.to.printf("%s\n", dim.of(text))
		p.last = text
	}
}

// A lateProgress says nothing of a wait that is over before a person could read it.
type lateProgress struct {
	progress
	mu             sync.Mutex
	latest         string
	quiet, stopped bool
}

func (a *app) lateProgress() *lateProgress {
	p := &lateProgress{progress: progress{to: a.err}, quiet: true}
	time.AfterFunc(500*time.Millisecond, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.quiet = false
		if !p.stopped {
			p.progress.say(p.latest)
		}
	})
	return p
}

func (p *lateProgress) say(text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.latest = text
	if !p.quiet {
		p.progress.say(text)
	}
}

func (p *lateProgress) stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stopped = true
}
