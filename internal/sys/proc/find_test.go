package proc

import (
	"bufio"
	"context"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"
)

// startFamily starts a shell with a child, and a grandchild in a session of its own. It returns the PID of the last.
func startFamily(t *testing.T) (shell *exec.Cmd, grandchild int) {
	shell = exec.Command("sh", "-c", `(setsid sh -c 'echo $$; exec sleep 20' & wait) & wait`)
	out, err := shell.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := shell.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		KillWithDescendants(shell.Process.Pid)
		_ = shell.Wait()
	})
	lines := bufio.NewScanner(out)
	lines.Scan()
	grandchild, err = strconv.Atoi(lines.Text())
	if err != nil {
		t.Fatal(err)
	}
	return shell, grandchild
}

func pidsOf(processes []Process) []int {
	var pids []int
	for _, p := range processes {
		pids = append(pids, p.PID)
	}
	return pids
}

func TestDescendantsListsParentsFirst(t *testing.T) {
	shell, grandchild := startFamily(t)
	want := []int{Parent(grandchild), grandchild}
	if got := pidsOf(Descendants(shell.Process.Pid)); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if got := pidsOf(descendants(shell.Process.Pid, searchChildren())); !slices.Equal(got, want) {
		t.Errorf("a search got %v, want %v", got, want)
	}
}

// A job's command is killed by this list, shortly before its claim ends.
func TestDescendantsDoesNoWorkForOtherProcesses(t *testing.T) {
	if _, err := os.Stat("/proc/thread-self/children"); err != nil {
		t.Skip("this kernel lists no children")
	}
	shell, _ := startFamily(t)
	work := func() float64 { return testing.AllocsPerRun(5, func() { Descendants(shell.Process.Pid) }) }
	before := work()
	const others = 20
	for range others {
		startFamily(t)
	}
	if after := work(); after >= before+others {
		t.Errorf("it made %v allocations, and %v beside other processes", before, after)
	}
}

func TestKillWithDescendantsReachesAnotherSession(t *testing.T) {
	shell, grandchild := startFamily(t)
	handle, err := OpenPID(grandchild)
	if err != nil {
		t.Fatal(err)
	}
	defer handle.Close()
	KillWithDescendants(shell.Process.Pid)
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	if err := AwaitPID(ctx, handle); err != nil {
		t.Errorf("the grandchild lives on: %v", err)
	}
}

func TestAProcessThatNoLongerMatchesGetsNoSignal(t *testing.T) {
	_, grandchild := startFamily(t)
	wanted := grandchild
	found := Find(func(pid int) bool { return pid == wanted || pid == os.Getpid() })
	if len(found) != 1 || !found[0].Signal(syscall.SIGCONT) {
		t.Fatalf("found %v, want only %d", pidsOf(found), grandchild)
	}
	wanted = 0
	if found[0].Signal(syscall.SIGCONT) {
		t.Error("it got the signal")
	}
}
