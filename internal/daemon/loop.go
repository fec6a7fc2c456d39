package daemon

import (
	"strconv"
	"time"

	"smd/internal/driver/ip"
	"smd/internal/engine"
	"smd/internal/ha/etcdstore"
	"smd/internal/health/check"
	"smd/internal/services"
	"smd/internal/sys/clock"
)

// tell hands news to the engine, on the loop.
func (d *daemon) tell(news func(*engine.Engine)) {
	select {
	case d.news <- news:
	case <-d.done.Done():
	}
}

// loop wakes on news and on the engine's own timer, never on a tick. Nothing
// in it may wait for the disk, the network or another process.
func (d *daemon) loop() {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case news := <-d.news:
			news(d.engine)
		case <-timer.C:
		}
		for range len(d.news) {
			(<-d.news)(d.engine)
		}
		began := clock.Now()
		out := d.step()
		if out.Exit {
			return
		}
		letNewsGather(clock.Now().Sub(began), out.Wake)
		timer.Stop()
		if out.Wake != 0 {
			timer.Reset(out.Wake.Sub(clock.Now()))
		}
	}
}

// letNewsGather rests after a long step. With thousands of services a step takes as long for one
// piece of news as for a hundred, and a loop that never rested would starve the services that it waits for.
func letNewsGather(took time.Duration, wake clock.Instant) {
	const longStep = 5 * time.Millisecond
	if took > longStep {
		time.Sleep(clock.Earliest(clock.Now().Add(2*took), wake).Sub(clock.Now()))
	}
}

// step runs the engine once, and sets off what it asks for.
func (d *daemon) step() engine.Output {
	d.mu.Lock()
	out := d.engine.Step(clock.Now(), time.Now())
	d.deadline.Store(int64(d.engine.Deadline()))
	if out.Changed {
		d.cached = nil
	}
	// Whoever reads the engine's config must find the memory that goes with it.
	if out.Memory != nil && d.cluster.unsaved.Swap(out.Memory) == nil {
		go d.saveMemory()
	}
	d.mu.Unlock()

	client := d.guard.Load()
	for _, request := range out.Requests {
		client.Send(request)
	}
	if out.KillGuard {
		// This ends followGuard's reading, and it then does the killing.
		client.Drop()
	}
	for _, call := range out.Calls {
		go func() {
			answer := d.timedCall(call)
			d.tell(func(e *engine.Engine) { e.Answered(answer) })
		}()
	}
	d.runBackground(out)
	d.followCluster(out)
	for _, run := range out.Checks {
		go d.runCheck(run)
	}
	if out.Readings != nil {
		d.shareReadings(out.Readings)
	}
	if out.Shrink {
		go d.shrink()
	}
	if out.Config != nil {
		d.followConfig()
	}
	if out.StoreGoal != nil {
		d.store.Steer(*out.StoreGoal)
	}
	for _, line := range out.Log {
		d.Logger.Log(d.done, line.Level, line.Text, "subject", line.Subject)
	}
	if out.Changed {
		d.announce()
	}
	return out
}

func (d *daemon) runCheck(run services.CheckRun) {
	if run.WhoHas != nil {
		answer := ip.WhoHas(d.done, run.WhoHas, run.Check.Timeout)
		d.tell(func(e *engine.Engine) { e.Checked(run, answer) })
		return
	}
	began := time.Now()
	result := check.Run(d.done, run.Check, check.Env{Etcd: etcdstore.Check, Rollout: d.checkRollout, Vars: []string{
		"SMD_NODE=" + d.Node, "SMD_SERVICE=" + run.Service,
		"SMD_EPOCH=" + strconv.FormatUint(run.Epoch, 10), "SMD_SOCKET=" + d.Socket,
	}})
	d.metrics.Check(checkKind(run.Check), time.Since(began))
	d.tell(func(e *engine.Engine) { e.Checked(run, result) })
}

// Changed returns a channel that is closed at the next change of status or events.
func (d *daemon) Changed() <-chan struct{} {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.changed
}

func (d *daemon) announce() {
	d.mu.Lock()
	defer d.mu.Unlock()
	close(d.changed)
	d.changed = make(chan struct{})
}

// snapshot returns the engine's state. However many ask, it is copied once for each change.
func (d *daemon) snapshot() *engine.Snapshot {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.cached == nil {
		d.cached = d.engine.Snapshot()
	}
	return d.cached
}

// leaseLeft is how long this node's lease lasts without another renewal.
func (d *daemon) leaseLeft() time.Duration {
	return max(0, clock.Instant(d.deadline.Load()).Sub(clock.Now()))
}
