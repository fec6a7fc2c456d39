package record

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"smd/internal/sys/clock"
)

// Now reads the clock of the machine that runs the test, even on a node that has one of its own.
func Now() clock.Instant { return clock.Now().Add(-offset()) }

var offset = sync.OnceValue(func() time.Duration {
	offsets, _ := os.ReadFile("/proc/self/timens_offsets") // without the file there is no offset
	_, boottime, _ := strings.Cut(string(offsets), "boottime")
	var seconds int64
	_, _ = fmt.Sscan(boottime, &seconds)
	return time.Duration(seconds) * time.Second
})
