package dbrig

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"smd/internal/sys/clock"
	"smd/test/judge"
	"smd/test/rig"
)

const (
	writeInterval   = 10 * time.Millisecond
	connectInterval = 100 * time.Millisecond
)

// Ack is a row that a server acknowledged.
type Ack struct {
	Row            int64
	Sent, Received clock.Instant
}

// Writer is a client that inserts a numbered row every 10 ms, and records which were
// acknowledged. It waits for an answer for as long as the server's machine is there.
// Without a connection it starts an attempt every 100 ms, whatever became of earlier ones.
type Writer struct {
	// Stop ends the writing and waits for it. The end of the test does so too.
	Stop func()

	tb    testing.TB
	db    Database
	dial  Dial
	hosts []string

	mu      sync.Mutex
	acks    []Ack
	lastErr error
}

// StartWriter starts a writer. Each attempt to connect tries the hosts in order, and
// takes the first that accepts writes. A database can have only one writer in its life.
func StartWriter(tb testing.TB, db Database, dial Dial, hosts ...string) *Writer {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	w := &Writer{tb: tb, db: db, dial: dial, hosts: hosts}
	w.Stop = func() {
		cancel()
		running.Wait()
	}
	tb.Cleanup(w.Stop)
	running.Go(func() { w.run(ctx) })
	return w
}

func (w *Writer) run(ctx context.Context) {
	var row int64
	for {
		session := w.connect(ctx)
		if session == nil {
			return
		}
		var err error
		if len(w.Acks()) == 0 {
			err = session.Prepare(ctx)
		}
		for tick := time.Tick(writeInterval); err == nil; <-tick {
			// A row that failed may still be there, so its number is not used again.
			row++
			err = w.insert(ctx, session, row)
		}
		w.failed(err)
		session.Close()
	}
}

func (w *Writer) insert(ctx context.Context, session Session, row int64) error {
	sent := clock.Now()
	if err := session.Insert(ctx, row); err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.acks = append(w.acks, Ack{Row: row, Sent: sent, Received: clock.Now()})
	return nil
}

// connect returns a session that accepts writes, or nil once ctx has ended.
func (w *Writer) connect(ctx context.Context) Session {
	var attempts sync.WaitGroup
	defer attempts.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	found := make(chan Session)
	for tick := time.Tick(connectInterval); ctx.Err() == nil; {
		attempts.Go(func() { w.attempt(ctx, found) })
		select {
		case session := <-found:
			return session
		case <-tick:
		case <-ctx.Done():
		}
	}
	return nil
}

func (w *Writer) attempt(ctx context.Context, found chan<- Session) {
	for _, host := range w.hosts {
		session, err := w.connectToPrimary(ctx, host)
		if err != nil {
			w.failed(err)
			continue
		}
		select {
		case found <- session:
		case <-ctx.Done():
			session.Close()
		}
		return
	}
}

func (w *Writer) connectToPrimary(ctx context.Context, host string) (Session, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	session, err := Connect(ctx, w.db, w.dial, host)
	if err != nil {
		return nil, err
	}
	writable, err := session.Writable(ctx)
	if err == nil && !writable {
		err = fmt.Errorf("%s accepts no writes", host)
	}
	if err != nil {
		session.Close()
		return nil, err
	}
	return session, nil
}

func (w *Writer) failed(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.lastErr = err
}

// LastError is why the last write or attempt to connect failed.
func (w *Writer) LastError() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.lastErr
}

// Acks lists the acknowledged rows so far, oldest first. The caller must not change them.
func (w *Writer) Acks() []Ack {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clip(w.acks)
}

// AcksSince counts the acknowledged rows that were sent after a moment.
func (w *Writer) AcksSince(since clock.Instant) int {
	acks := w.Acks()
	count := 0
	for count < len(acks) && acks[len(acks)-1-count].Sent >= since {
		count++
	}
	return count
}

// AwaitWrites waits until that many rows, all sent after this call, are acknowledged.
func (w *Writer) AwaitWrites(count int) {
	w.tb.Helper()
	w.AwaitWritesWithin(rig.Patience, count)
}

// AwaitWritesWithin is AwaitWrites for a cluster that may need longer than the rig's patience.
func (w *Writer) AwaitWritesWithin(limit time.Duration, count int) {
	w.tb.Helper()
	since := clock.Now()
	if !rig.Poll(limit, func() bool { return w.AcksSince(since) >= count }) {
		w.tb.Fatalf("waited in vain for %d writes, and got %d; the last error was: %v", count, w.AcksSince(since), w.LastError())
	}
}

// GapSince is the longest time without an acknowledgement between a moment and now.
// It is counted from the last acknowledgement before that moment.
func (w *Writer) GapSince(since clock.Instant) time.Duration {
	now := clock.Now()
	var answers []judge.Answer
	for _, ack := range w.Acks() {
		answers = append(answers, judge.Answer{Sent: ack.Sent, Received: ack.Received})
	}
	return judge.Outage(answers, since, now)
}

// Lost lists the acknowledged rows that the primary lacks. It waits for a primary, and the writing goes on.
func (w *Writer) Lost() []int64 {
	w.tb.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), rig.Patience)
	defer cancel()
	acks := w.Acks()
	for {
		session := w.connect(ctx)
		if session == nil {
			w.tb.Fatalf("cannot read the rows back: %v", w.LastError())
		}
		rows, err := session.Rows(ctx)
		session.Close()
		if err == nil {
			return missing(acks, rows)
		}
		w.failed(err)
		time.Sleep(connectInterval)
	}
}

// CheckNoneLost fails the test if the primary lacks an acknowledged row, or if there was none.
func (w *Writer) CheckNoneLost() {
	w.tb.Helper()
	if len(w.Acks()) == 0 {
		w.tb.Fatalf("no row was acknowledged: %v", w.LastError())
	}
	if lost := w.Lost(); len(lost) > 0 {
		w.tb.Fatalf("%d of %d acknowledged rows are lost, from %d to %d", len(lost), len(w.Acks()), lost[0], lost[len(lost)-1])
	}
}

// MissingAt lists those of acks that the server at host lacks now, whatever its role.
func (w *Writer) MissingAt(host string, acks []Ack) ([]int64, error) {
	ctx, cancel := context.WithTimeout(context.Background(), rig.Patience)
	defer cancel()
	session, err := Connect(ctx, w.db, w.dial, host)
	if err != nil {
		return nil, err
	}
	defer session.Close()
	rows, err := session.Rows(ctx)
	if err != nil {
		return nil, err
	}
	return missing(acks, rows), nil
}

// AwaitCopyAt waits until the server at host has every row that was acknowledged before this call.
func (w *Writer) AwaitCopyAt(host string) {
	w.tb.Helper()
	acks := w.Acks()
	var lacks []int64
	var err error
	if !rig.Poll(rig.Patience, func() bool {
		lacks, err = w.MissingAt(host, acks)
		return err == nil && len(lacks) == 0
	}) {
		w.tb.Fatalf("waited in vain until %s has every row: it lacks %d; error: %v", host, len(lacks), err)
	}
}

func missing(acks []Ack, rows []int64) []int64 {
	slices.Sort(rows)
	var lacks []int64
	for _, ack := range acks {
		if _, found := slices.BinarySearch(rows, ack.Row); !found {
			lacks = append(lacks, ack.Row)
		}
	}
	return lacks
}
