package watchdog

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"smd/internal/sys/proc"
)

// A keeper feeds a device that cannot be stopped, from a guard's clean exit until the next guard wants it.
// It is a shell, so it outlasts the removal of smd. No guard can count on a device while a keeper has it open.
const (
	keeperName = "watchdog-keeper"
	// Without the subshell, dash would move its own descriptor 3 aside for each sleep.
	keeperScript = `trap '' HUP; while printf . >&3; do (exec sleep 0.5 3>&-); done`
)

// Keep hands an open device to a keeper.
func Keep(fd int, shell string, inUnit bool) error {
	pid, err := syscall.ForkExec(shell, []string{keeperName, "-c", keeperScript}, &syscall.ProcAttr{
		Dir:   "/",
		Env:   []string{"PATH=" + os.Getenv("PATH")},
		Files: []uintptr{closed, closed, closed, uintptr(fd)},
		Sys:   &syscall.SysProcAttr{Setsid: true},
	})
	if root := proc.CgroupDir("/"); err == nil && inUnit && root != "" {
		// systemd ends all that is left in the guard's unit.
		err = os.WriteFile(root+"/cgroup.procs", []byte(strconv.Itoa(pid)), 0)
	}
	return err
}

const closed = ^uintptr(0)

// dismissKeeper ends the keeper of a device, if it has one. The kernel feeds the device as that closes it.
func dismissKeeper(path string) {
	for _, keeper := range keepersOf(path) {
		keeper.Signal(syscall.SIGKILL)
		for end := time.Now().Add(time.Second); !proc.Ended(keeper.PID) && time.Now().Before(end); {
			time.Sleep(time.Millisecond)
		}
	}
}

func keepersOf(path string) []proc.Process {
	return proc.Find(func(pid int) bool {
		line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
		return strings.HasPrefix(string(line), keeperName+"\x00") && sameDevice(fmt.Sprintf("/proc/%d/fd/3", pid), path)
	})
}
