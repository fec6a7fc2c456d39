package daemon

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"time"

	sd "github.com/coreos/go-systemd/v22/daemon"

	"smd/internal/engine"
	"smd/internal/sys/clock"
)

// statusInterval spaces the updates of the status line.
const statusInterval = time.Second

// notifySystemd reports readiness and a status line, and feeds systemd's watchdog.
func (d *daemon) notifySystemd() {
	if os.Getenv("NOTIFY_SOCKET") == "" {
		return
	}
	d.notify(sd.SdNotifyReady)
	if limit, _ := sd.SdWatchdogEnabled(false); limit > 0 {
		go d.feedWatchdog(limit / 3)
	}
	for last := ""; ; {
		changed := d.Changed()
		if summary := d.Status(d.done).Summary; summary != last {
			last = summary
			d.notify("STATUS=" + summary)
		}
		if !clock.Sleep(d.done, statusInterval) {
			return
		}
		select {
		case <-changed:
		case <-d.done.Done():
			return
		}
	}
}

// feedWatchdog speaks only for a loop that has just taken news.
func (d *daemon) feedWatchdog(every time.Duration) {
	for {
		taken := make(chan struct{})
		d.tell(func(*engine.Engine) { close(taken) })
		select {
		case <-taken:
			d.notify(sd.SdNotifyWatchdog)
		case <-d.done.Done():
		}
		if !clock.Sleep(d.done, every) {
			return
		}
	}
}

func (d *daemon) notify(message string) {
	if _, err := sd.SdNotify(false, message); err != nil {
		d.Logger.Warn("cannot notify systemd", "error", err)
	}
}

// stop ends the daemon for good. A pause cannot keep the services of a machine that goes down, so those are handed over as ever.
func (d *daemon) stop() {
	if d.snapshot().Stored.Paused() && machineIsStopping(d.done) {
		d.tell((*engine.Engine).Leave)
		return
	}
	d.tell((*engine.Engine).Stop)
}

func machineIsStopping(ctx context.Context) bool {
	if os.Getenv("NOTIFY_SOCKET") == "" {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	state, _ := exec.CommandContext(ctx, "systemctl", "is-system-running").Output() // it fails for every state but "running"
	return strings.TrimSpace(string(state)) == "stopping"
}
