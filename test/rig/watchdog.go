package rig

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// WatchdogTimeout is the timeout that WatchdogKeys asks for.
const WatchdogTimeout = 3 * time.Second

// WatchdogKeys, as Options.NodeKeys, gives each controller a watchdog. ServeWatchdogs makes it work.
func WatchdogKeys(n *Node) string {
	if n.Witness {
		return ""
	}
	return fmt.Sprintf("watchdog: {device: %s, timeout: %s}", n.watchdogFile(), WatchdogTimeout)
}

// watchdogFile is in the run directory, so that a reset disarms the device.
func (n *Node) watchdogFile() string { return filepath.Join(filepath.Dir(n.Socket), "watchdog") }

// ServeWatchdogs plays every controller's watchdog until the test ends: one that expires kills its node.
// Call it before Boot, since the controllers must run test/rig/dogsmd.
func (c *Cluster) ServeWatchdogs() {
	c.tb.Helper()
	chips := map[*Node]*chip{}
	for _, n := range c.Controllers() {
		n.Binary = Build(c.tb, "./test/rig/dogsmd")
		chips[n] = &chip{}
	}
	c.playDevice(func() {
		for n, chip := range chips {
			if chip.expired(n) {
				c.Note("%s is reset by its watchdog", n)
				n.Kill()
			}
		}
	})
}

// chip is a watchdog with magic close. As in the kernel, a close feeds it.
type chip struct {
	feeds string
	open  bool
	fed   time.Time
}

func (c *chip) expired(n *Node) bool {
	feeds, open := readWatchdog(n.watchdogFile())
	// The chip of a paused machine is paused too.
	if feeds != c.feeds || open != c.open || n.Frozen() {
		*c = chip{feeds: feeds, open: open, fed: time.Now()}
	}
	timeout, err := time.ParseDuration(feeds[strings.LastIndexByte(feeds, '\n')+1:])
	return err == nil && time.Since(c.fed) > timeout
}

func readWatchdog(path string) (feeds string, open bool) {
	file, err := os.Open(path)
	if err != nil {
		return "", false // no guard has armed it since the boot
	}
	defer file.Close()
	text, _ := io.ReadAll(file)
	lock := unix.Flock_t{Type: unix.F_WRLCK}
	err = unix.FcntlFlock(file.Fd(), unix.F_OFD_GETLK, &lock)
	return strings.TrimSpace(string(text)), err == nil && lock.Type != unix.F_UNLCK
}
