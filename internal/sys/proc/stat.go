package proc

import (
	"bytes"
	"errors"
	"strconv"
	"strings"
	"syscall"
	"time"

	"smd/internal/sys/clock"
)

// stat returns the fields of /proc/PID/stat from the third on, or nil.
func stat(pid int) []string {
	line, _ := readSmall("/proc/" + strconv.Itoa(pid) + "/stat")
	fields := strings.Fields(string(line[bytes.LastIndexByte(line, ')')+1:]))
	if len(fields) < 20 {
		return nil
	}
	return fields
}

// Ended reports whether a process has ended with all its threads, reaped or not.
// It looks once, since a zombie can vanish between two looks.
func Ended(pid int) bool {
	fields := stat(pid)
	if fields == nil {
		// /proc also fails for want of descriptors, and hides other users' processes.
		return pid <= 0 || errors.Is(syscall.Kill(pid, 0), syscall.ESRCH)
	}
	return (fields[0] == "Z" || fields[0] == "X") && (fields[17] == "1" || fields[17] == "0")
}

// Parent returns a process's parent, or 0.
func Parent(pid int) (parent int) {
	if fields := stat(pid); fields != nil {
		parent, _ = strconv.Atoi(fields[1])
	}
	return parent
}

// Age returns how long a process has lived, if it has not exited.
func Age(pid int) (age time.Duration, alive bool) {
	const tick = 10 * time.Millisecond // USER_HZ is 100 on every architecture
	fields := stat(pid)
	if fields == nil || Ended(pid) {
		return 0, false
	}
	born, _ := strconv.ParseInt(fields[19], 10, 64)
	return time.Duration(clock.Now()) - time.Duration(born)*tick, true
}

// Stopped reports whether a signal or a debugger has stopped a process.
func Stopped(pid int) bool {
	fields := stat(pid)
	return fields != nil && strings.EqualFold(fields[0], "T")
}
