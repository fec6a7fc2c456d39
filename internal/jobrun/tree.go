package jobrun

import (
	"errors"
	"os"
	"syscall"
	"time"

	"smd/internal/sys/proc"
)

// killPause spaces the rounds of SIGKILL for a tree that forks as it dies.
const killPause = 10 * time.Millisecond

// reap collects children, and sends the exit status of one of them. With gone,
// it goes on until there are none, and then closes that.
func reap(pid int, gone chan<- struct{}) <-chan int {
	exited := make(chan int, 1)
	go func() {
		for {
			var status syscall.WaitStatus
			switch reaped, err := syscall.Wait4(-1, &status, 0, nil); {
			case errors.Is(err, syscall.ECHILD) && gone != nil:
				close(gone)
				return
			case reaped == pid:
				exited <- shellStatus(status)
				if gone == nil {
					return
				}
			}
		}
	}()
	return exited
}

func shellStatus(s syscall.WaitStatus) int {
	if s.Signaled() {
		return 128 + int(s.Signal())
	}
	return s.ExitStatus()
}

// killAll returns once this process has no descendant left.
func killAll() {
	for {
		reaped, err := syscall.Wait4(-1, nil, syscall.WNOHANG, nil)
		if errors.Is(err, syscall.ECHILD) {
			return
		} else if reaped == 0 {
			signalAll(0, syscall.SIGKILL)
			time.Sleep(killPause)
		}
	}
}

// signalAll signals every descendant of this process, but for one that it spares.
func signalAll(spared int, signals ...syscall.Signal) {
	for _, p := range proc.Descendants(os.Getpid()) {
		if p.PID != spared {
			p.Signal(signals...)
		}
	}
}
