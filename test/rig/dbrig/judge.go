package dbrig

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"smd/internal/sys/clock"
	"smd/test/judge"
)

const askInterval = 20 * time.Millisecond

// Judge asks every server directly, all the time, whether it accepts writes.
// It convicts only on proof: a server counts as a primary between two answers
// of "yes" that follow each other on one connection.
type Judge struct {
	// Stop ends the asking and waits for it. The end of the test does so too.
	Stop func()

	tb     testing.TB
	db     Database
	dial   Dial
	pauses func() []judge.Pause

	mu       sync.Mutex
	spans    []judge.Span
	writable map[string]bool // by node, as last answered
	answered map[string]bool // by node, ever
}

// StartJudge starts a judge of the servers, whose IP addresses hosts gives by their
// nodes' names. pauses, which may be nil, tells when a node could not act. The caller must call Check.
func StartJudge(tb testing.TB, db Database, dial Dial, hosts map[string]string, pauses func() []judge.Pause) *Judge {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	j := &Judge{tb: tb, db: db, dial: dial, pauses: pauses, writable: map[string]bool{}, answered: map[string]bool{}}
	j.Stop = func() {
		cancel()
		running.Wait()
	}
	tb.Cleanup(j.Stop)
	for node := range hosts {
		j.answered[node] = false
	}
	for node, host := range hosts {
		running.Go(func() { j.watch(ctx, node, host) })
	}
	return j
}

func (j *Judge) watch(ctx context.Context, node, host string) {
	for tick := time.Tick(connectInterval); ctx.Err() == nil; <-tick {
		if session, err := Connect(ctx, j.db, j.dial, host); err == nil {
			j.ask(ctx, node, session)
			session.Close()
		}
	}
}

// ask asks until the session fails.
func (j *Judge) ask(ctx context.Context, node string, session Session) {
	var firstYes clock.Instant
	for tick := time.Tick(askInterval); ; <-tick {
		sent := clock.Now()
		writable, err := session.Writable(ctx)
		writable = writable && err == nil
		j.noteAnswer(node, writable, err == nil)
		switch {
		case err != nil:
			return
		case !writable:
			firstYes = 0
		case firstYes == 0:
			firstYes = clock.Now()
		default:
			j.noteSpan(judge.Span{What: "a server that accepts writes", Node: node, From: firstYes, To: sent})
		}
	}
}

func (j *Judge) noteAnswer(node string, writable, answered bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.writable[node] = writable
	j.answered[node] = j.answered[node] || answered
}

// noteSpan adds a span, or lengthens the one with the same start.
func (j *Judge) noteSpan(span judge.Span) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for i, known := range slices.Backward(j.spans) {
		if known.Node == span.Node && known.From == span.From {
			j.spans[i] = span
			return
		}
	}
	j.spans = append(j.spans, span)
}

// Primaries lists the nodes whose last answer, on a connection that still stands, was "yes".
func (j *Judge) Primaries() []string {
	j.mu.Lock()
	defer j.mu.Unlock()
	var nodes []string
	for node, writable := range j.writable {
		if writable {
			nodes = append(nodes, node)
		}
	}
	slices.Sort(nodes)
	return nodes
}

// Spans lists each time so far in which a server provably accepted writes.
func (j *Judge) Spans() []judge.Span {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.spans)
}

// Overlaps lists each time so far that two servers accepted writes.
func (j *Judge) Overlaps() []judge.Overlap {
	spans := j.Spans()
	if j.pauses == nil {
		return judge.Overlaps(spans, nil)
	}
	return judge.Overlaps(spans, j.pauses())
}

// Check fails the test if two servers ever accepted writes at once, or if the
// judge was blind: it saw no primary, or a server never answered it.
func (j *Judge) Check() {
	j.tb.Helper()
	for _, o := range j.Overlaps() {
		j.tb.Errorf("%s and %s both accepted writes for %s", o.First.Node, o.Second.Node, o.Length)
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if len(j.spans) == 0 {
		j.tb.Error("the judge never saw a server that accepts writes")
	}
	for node, answered := range j.answered {
		if !answered {
			j.tb.Errorf("the server of %s never answered the judge", node)
		}
	}
}
