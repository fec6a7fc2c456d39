// Package footprint keeps a long-lived process small. smd is one binary, and its
// start-up touches code, such as that of the Kubernetes and etcd clients, that most processes never run again.
package footprint

import (
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// gcPercent lowers the smallest heap at which Go collects, which is most of what an idle process has.
	gcPercent = 50
	// startUp is about how long a node takes to open its store, meet its peers and start its services.
	startUp = 10 * time.Second
)

// KeepSmall is called once, at the start.
func KeepSmall() {
	runtime.MemProfileRate = 0 // a library links the profiler in, which turns it on
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	pin()
	time.AfterFunc(startUp, func() {
		trim()
		pin()
	})
}

// trim gives back what the start-up left behind. Pages that are needed again come back from the page cache.
func trim() {
	debug.FreeOSMemory()
	eachReadOnlyPart(unix.SYS_MUNLOCK, 0)
	eachReadOnlyPart(unix.SYS_MADVISE, unix.MADV_DONTNEED)
}

// pin keeps each page of the program in memory once it has been used, so that a
// hung disk cannot hold up code that has run before. It needs CAP_IPC_LOCK or a high enough limit.
func pin() {
	const onFault = 1 // MLOCK_ONFAULT
	eachReadOnlyPart(unix.SYS_MLOCK2, onFault)
}

// eachReadOnlyPart makes a system call on the program's code and constants. All uses are best effort.
func eachReadOnlyPart(call, flag uintptr) {
	program, err := os.Readlink("/proc/self/exe")
	maps, _ := os.ReadFile("/proc/self/maps")
	// In a position-independent build, the loader has written to some read-only pages.
	if info, ok := debug.ReadBuildInfo(); err != nil || !ok || !static(info) {
		return
	}
	for line := range strings.Lines(string(maps)) {
		var start, end uintptr
		var access string
		if _, err := fmt.Sscanf(line, "%x-%x %s", &start, &end, &access); err == nil &&
			!strings.Contains(access, "w") && strings.HasSuffix(line, " "+program+"\n") {
			_, _, _ = unix.Syscall(call, start, end-start, flag)
		}
	}
}

func static(info *debug.BuildInfo) bool {
	settings := map[string]string{}
	for _, s := range info.Settings {
		settings[s.Key] = s.Value
	}
	return settings["-buildmode"] == "exe" && settings["CGO_ENABLED"] == "0"
}
