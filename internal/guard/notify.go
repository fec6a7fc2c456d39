package guard

import (
	"time"

	sd "github.com/coreos/go-systemd/v22/daemon"
)

// notifySystemd reports readiness, and feeds systemd's watchdog for as long as the guard's lock can be had.
func (g *guard) notifySystemd() {
	_, _ = sd.SdNotify(false, sd.SdNotifyReady)
	limit, _ := sd.SdWatchdogEnabled(false)
	for limit > 0 {
		g.lease("") // this waits if the lock is stuck
		_, _ = sd.SdNotify(false, sd.SdNotifyWatchdog)
		time.Sleep(limit / 4)
	}
}
