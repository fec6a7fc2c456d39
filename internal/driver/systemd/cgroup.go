package systemd

import (
	"slices"

	"golang.org/x/sys/unix"

	"smd/internal/sys/proc"
)

// maxRounds bounds the chase after processes that keep forking.
const maxRounds = 16

// processes holds a pidfd for each PID, so that a late signal cannot reach another process of that number.
type processes map[int]int

// killCgroup kills all in a cgroup without systemd. Before Linux 5.14 there is no cgroup.kill, so it signals each process too.
func killCgroup(dir string) {
	if dir == "" {
		return
	}
	proc.KillCgroup(dir)
	signalCgroup(dir, unix.SIGKILL, func(int) bool { return true }).close()
}

// signalCgroup signals the chosen processes of a cgroup, until no new one appears. The caller closes the result.
func signalCgroup(dir string, signal unix.Signal, chosen func(pid int) bool) processes {
	all := processes{}
	for range maxRounds {
		found := processes{}
		for _, pid := range proc.CgroupPIDs(dir) {
			if _, done := all[pid]; done || !chosen(pid) {
				continue
			}
			if fd, err := unix.PidfdOpen(pid, 0); err == nil {
				found[pid] = fd
			}
		}
		if len(found) == 0 {
			break
		}
		// A PID that is still listed once its pidfd is open has not passed to a stranger.
		listed := proc.CgroupPIDs(dir)
		for pid, fd := range found {
			if !slices.Contains(listed, pid) {
				_ = unix.Close(fd)
				continue
			}
			_ = unix.PidfdSendSignal(fd, signal, nil, 0)
			all[pid] = fd
		}
	}
	return all
}

func (p processes) kill() {
	for _, fd := range p {
		_ = unix.PidfdSendSignal(fd, unix.SIGKILL, nil, 0)
	}
	p.close()
}

func (p processes) close() {
	for _, fd := range p {
		_ = unix.Close(fd)
	}
	clear(p)
}
