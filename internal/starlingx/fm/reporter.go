package fm

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"sync"
	"time"

	"smd/internal/api"
	"smd/internal/sys/clock"
	"smd/internal/sys/wakeup"
)

const (
	// retryPause is the time between tries while the fault manager is away.
	retryPause = 2 * time.Second
	// auditInterval is how often its alarms are compared with smd's though nothing has changed.
	auditInterval = time.Minute
	// rewordPause spaces the updates in which only a reason changes, since each is a row in its history.
	rewordPause = 5 * time.Second
)

// Reporter keeps the fault manager up to date. It compares what that has with what it should have,
// and keeps no list of what it has raised. So it needs no handover in a swact, and catches up after any absence.
type Reporter struct {
	manager   Manager
	networks  []string
	spoolFile string
	logger    *slog.Logger
	wake      wakeup.Signal

	mu    sync.Mutex
	spool spool
	// following says that spool.After is a place in the history.
	following bool
	last      cluster
	wanted    alarmSet
	// told is what was wanted when Deliver was last woken, at toldAt.
	told   alarmSet
	toldAt time.Time
}

// NewReporter picks up the logs that an earlier one has left in spoolFile.
func NewReporter(manager Manager, networks []string, spoolFile string, logger *slog.Logger) *Reporter {
	r := &Reporter{manager: manager, networks: networks, spoolFile: spoolFile, logger: logger, wake: wakeup.New()}
	var err error
	r.spool, r.following, err = readSpool(spoolFile)
	if err != nil {
		logger.Warn("the logs that waited for the fault manager are lost", "error", err)
	}
	return r
}

// After is the revision after which the next Observe wants the events.
func (r *Reporter) After() int64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.spool.After
}

// Observe brings the cluster's state, and the events since After. It never waits for the fault manager.
func (r *Reporter) Observe(status api.Status, events []api.Event, now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	next := cluster{status, r.networks}
	wanted := next.alarms()
	after := r.spool.After
	logs := append(r.follow(next, events), groupLogs(r.last, next, now)...)
	if next.reports() && r.last.Quorum {
		logs = append(logs, alarmLogs(r.wanted, wanted, now)...)
	}
	reworded := now.Sub(r.toldAt) >= rewordPause && !maps.Equal(wanted, r.told)
	news := len(logs) > 0 || reworded || wanted.differs(r.told) || next.reports() != r.last.reports()
	r.last = next
	r.wanted = wanted
	r.spool.add(logs)
	if len(logs) > 0 || r.spool.After != after {
		r.save()
	}
	if news {
		r.told = wanted
		r.toldAt = now
		r.wake.Raise()
	}
}

// follow moves on in the history. What happened before the first look since the boot has been told already, or is too old.
func (r *Reporter) follow(c cluster, events []api.Event) (logs []Record) {
	if !r.following || (c.Quorum && c.Revision < r.spool.After) {
		r.following = c.Quorum
		r.spool.After = c.Revision
		return nil
	}
	for _, e := range events {
		r.spool.After = max(r.spool.After, e.Revision)
		if log, ok := c.eventLog(e); ok {
			logs = append(logs, log)
		}
	}
	return logs
}

func (r *Reporter) save() {
	if !r.following {
		return
	}
	if err := r.spool.save(r.spoolFile); err != nil {
		r.logger.Warn("cannot keep the logs that wait for the fault manager", "error", err)
	}
}

// Deliver talks to the fault manager until ctx ends.
func (r *Reporter) Deliver(ctx context.Context) {
	away := false
	for ctx.Err() == nil {
		err := r.deliverOnce(ctx)
		switch {
		case err != nil && !away && ctx.Err() == nil:
			r.logger.Warn("cannot reach the fault manager; it gets what it has missed once it is back", "error", err)
		case err == nil && away:
			r.logger.Info("the fault manager is up to date again")
		}
		away = err != nil
		if away {
			clock.Sleep(ctx, retryPause)
		} else {
			clock.SleepOrWake(ctx, auditInterval, r.wake)
		}
	}
}

// deliverOnce sends the logs even if the alarms cannot be brought up to date.
func (r *Reporter) deliverOnce(ctx context.Context) error {
	r.mu.Lock()
	reports, wanted := r.last.reports(), r.wanted
	r.mu.Unlock()
	var err error
	if reports {
		err = reconcile(ctx, r.manager, wanted)
	}
	return errors.Join(err, r.sendLogs(ctx))
}

func (r *Reporter) sendLogs(ctx context.Context) error {
	for {
		log, ok := r.oldestLog()
		if !ok {
			return nil
		}
		err := r.manager.Send(ctx, log)
		if errors.Is(err, errInvalid) {
			r.logger.Warn("dropped a log", "id", log.ID, "error", err)
		} else if err != nil {
			return err
		}
		r.forget(log)
	}
}

func (r *Reporter) oldestLog() (Record, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.spool.Logs) == 0 {
		return Record{}, false
	}
	return r.spool.Logs[0], true
}

func (r *Reporter) forget(log Record) {
	r.mu.Lock()
	defer r.mu.Unlock()
	// A full spool may have dropped it meanwhile.
	if len(r.spool.Logs) > 0 && r.spool.Logs[0] == log {
		r.spool.Logs = r.spool.Logs[1:]
		r.save()
	}
}

// reconcile makes the fault manager's alarms of smd's IDs the wanted ones.
func reconcile(ctx context.Context, m Manager, wanted alarmSet) error {
	for _, id := range alarmIDs {
		present, err := clearStale(ctx, m, id, wanted)
		if err != nil {
			return err
		}
		for _, r := range wanted.sorted() {
			old := present[r.key()]
			if r.ID != id || (old.Severity == r.Severity && field(old.Reason) == field(r.Reason)) {
				continue
			}
			if err := m.Send(ctx, r); err != nil {
				return err
			}
		}
	}
	return nil
}

// clearStale returns the alarms of one ID that are left. It asks again after a clear, which may have taken others along.
func clearStale(ctx context.Context, m Manager, id string, wanted alarmSet) (alarmSet, error) {
	listed, err := m.List(ctx, id)
	cleared := false
	for _, r := range listed {
		if _, lasts := wanted[r.key()]; !lasts && err == nil {
			err = m.Clear(ctx, r)
			cleared = true
		}
	}
	if cleared && err == nil {
		listed, err = m.List(ctx, id)
	}
	present := alarmSet{}
	for _, r := range listed {
		present.add(r)
	}
	return present, err
}
