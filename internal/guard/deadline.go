package guard

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"smd/internal/driver/host"
	"smd/internal/guard/core"
	"smd/internal/ha"
	"smd/internal/sys/clock"
)

// deadlineTimer counts on CLOCK_BOOTTIME, which Go's own timers do not: they stand still in a suspend.
type deadlineTimer struct {
	fd   int
	file *os.File
}

func newDeadlineTimer() (*deadlineTimer, error) {
	fd, err := unix.TimerfdCreate(unix.CLOCK_BOOTTIME, unix.TFD_CLOEXEC|unix.TFD_NONBLOCK)
	if err != nil {
		return nil, fmt.Errorf("cannot make the deadline's timer: %w", err)
	}
	return &deadlineTimer{fd: fd, file: os.NewFile(uintptr(fd), "deadline")}, nil
}

// set replaces the time at which the timer fires. Zero means never.
func (t *deadlineTimer) set(at clock.Instant) {
	spec := unix.ItimerSpec{Value: unix.NsecToTimespec(int64(at))}
	if err := unix.TimerfdSettime(t.fd, unix.TFD_TIMER_ABSTIME, &spec, nil); err != nil {
		panic("cannot set the deadline: " + err.Error()) // a guard without one must not live on
	}
}

// runTimer wakes the core whenever it has asked for that, and above all at the deadline.
func (g *guard) runTimer() {
	var ticks [8]byte
	for {
		if _, err := g.timer.file.Read(ticks[:]); err != nil {
			panic("cannot wait for the deadline: " + err.Error())
		}
		g.step(core.Tick{})
	}
}

// lease returns a domain's deadline, and a channel that closes when it moves.
func (g *guard) lease(domain string) (clock.Instant, <-chan struct{}) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.core.Deadline(domain), g.deadlineMoved
}

func (g *guard) tenure(domain string) host.Tenure {
	g.mu.Lock()
	defer g.mu.Unlock()
	settings, epoch, keep := g.core.Tenure(domain)
	t := host.Tenure{ClusterID: settings.ClusterID, Domain: domain, Epoch: epoch, Renew: settings.Renew, Rank: keep.Rank, Unbacked: keep.Unbacked}
	if keep.Until == ha.Forever {
		t.Renew = 0
	}
	return t
}
