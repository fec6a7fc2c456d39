package daemon

import (
	"time"

	"github.com/vishvananda/netlink"

	"smd/internal/engine"
	"smd/internal/sys/clock"
)

// watchInterfaces passes on the kernel's news of the cards, so that a lost carrier counts at once.
func (d *daemon) watchInterfaces() {
	for {
		d.relayInterfaces()
		if !clock.Sleep(d.done, time.Second) {
			return
		}
		d.tell(func(e *engine.Engine) { e.InterfaceChanged("") })
	}
}

// relayInterfaces returns when news has been lost.
func (d *daemon) relayInterfaces() {
	updates := make(chan netlink.LinkUpdate)
	done := make(chan struct{})
	defer close(done)
	if netlink.LinkSubscribe(updates, done) != nil {
		return
	}
	for update := range updates {
		d.tell(func(e *engine.Engine) { e.InterfaceChanged(update.Attrs().Name) })
	}
}
