package priority

import (
	"os"
	"os/exec"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// maxNewTasks bounds the search for what a child has started in its first moment.
const maxNewTasks = 256

const maxScore = 1000

// Lower gives a child that has just started the usual priority, and the usual OOM score with something extra.
// So it does with whatever that child has started already.
//
// It cannot be done before the program begins. Go runs nothing between fork and exec, and its
// runtime can stand still for that long, so a child that waited for the processor would hold smd up.
func Lower(pid, extraScore int) {
	if !raised.Load() {
		return
	}
	score := min(int(childScore.Load())+extraScore, maxScore)
	lowerTask(pid, score)
	family := map[int]bool{pid: true}
	// Whatever it has started has one of the next IDs.
	for id, last := pid+1, lastID(); id <= min(last, pid+maxNewTasks); id++ {
		if group, _ := unix.Getpgid(id); family[group] || family[parentOf(id)] {
			family[id] = true
			lowerTask(id, score)
			last = lastID()
		}
	}
}

// lowerTask leaves alone what the program has lowered by itself.
func lowerTask(id, score int) {
	if nice(id) < 0 {
		_ = unix.Setpriority(unix.PRIO_PROCESS, id, 0) // it may have ended
	}
	if task := strconv.Itoa(id); oomScore(task) < score {
		_ = os.WriteFile("/proc/"+task+"/oom_score_adj", []byte(strconv.Itoa(score)), 0)
	}
}

// Start is cmd.Start for a program that is not smd's own.
func Start(cmd *exec.Cmd) error {
	if err := cmd.Start(); err != nil {
		return err
	}
	Lower(cmd.Process.Pid, 0)
	return nil
}

// Hurry lets a session that has been killed end at once. Until it gets the processor it keeps its ports and its locks.
func Hurry(leader int) {
	_ = unix.Setpriority(unix.PRIO_PGRP, leader, first)
	_ = os.WriteFile("/proc/"+strconv.Itoa(leader)+"/autogroup", []byte(strconv.Itoa(first)), 0)
}

// lastID is the one that the kernel has last given to a process or a thread.
func lastID() int {
	load, _ := os.ReadFile("/proc/loadavg")
	text := strings.TrimSpace(string(load))
	id, _ := strconv.Atoi(text[strings.LastIndexByte(text, ' ')+1:])
	return id
}

func parentOf(id int) int {
	status, _ := os.ReadFile("/proc/" + strconv.Itoa(id) + "/status")
	_, rest, _ := strings.Cut(string(status), "\nPPid:")
	line, _, _ := strings.Cut(rest, "\n")
	parent, _ := strconv.Atoi(strings.TrimSpace(line))
	return parent
}
