package proc

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Descendants returns all that descend from a process, each before its own children.
//
// On a busy machine a search of all processes can take longer than a kill has, so it is only for a kernel that lists no children.
func Descendants(root int) []Process {
	if _, err := os.Stat("/proc/thread-self/children"); err != nil {
		return descendants(root, searchChildren())
	}
	return descendants(root, listChildren)
}

func descendants(root int, children func(parent int) []int) []Process {
	var found []Process
	// The listing is not of one instant, so a reused PID could make a loop.
	seen := map[int]bool{root: true}
	for queue := []int{root}; len(queue) > 0; queue = queue[1:] {
		parent := queue[0]
		for _, pid := range children(parent) {
			if !seen[pid] {
				seen[pid] = true
				found = append(found, childOf(parent, pid))
				queue = append(queue, pid)
			}
		}
	}
	return found
}

// listChildren reads the kernel's lists, of which each thread has its own.
func listChildren(parent int) (children []int) {
	dir := "/proc/" + strconv.Itoa(parent) + "/task/"
	threads, _ := os.ReadDir(dir) // it may have ended
	for _, thread := range threads {
		list, _ := os.ReadFile(dir + thread.Name() + "/children")
		for word := range strings.FieldsSeq(string(list)) {
			pid, _ := strconv.Atoi(word) // the kernel wrote it
			children = append(children, pid)
		}
	}
	return children
}

// searchChildren asks every process for its parent.
func searchChildren() func(parent int) []int {
	children := map[int][]int{}
	for pid := range allPIDs {
		parent := Parent(pid)
		children[parent] = append(children[parent], pid)
	}
	return func(parent int) []int { return children[parent] }
}

// KillWithDescendants kills an unreaped child, all that descend from it, and the process groups that those lead.
//
// It stops them all first. A stopped process forks nothing, and it does not exit
// and so hand its children to init, where no search by parent would find them.
func KillWithDescendants(child int) {
	root := Child(child)
	root.Signal(syscall.SIGSTOP)
	family := []Process{root}
	seen := map[int]bool{}
	for grew := true; grew; {
		grew = false
		for _, p := range Descendants(child) {
			if seen[p.PID] {
				continue
			}
			seen[p.PID] = true
			family = append(family, p)
			// One that cannot be stopped might fork for ever, so it earns no further round.
			grew = p.Signal(syscall.SIGSTOP) || grew
		}
	}
	// Children go first, while their stopped parents keep their PIDs from being reused.
	for _, p := range slices.Backward(family) {
		if p.matches(p.PID) {
			_ = unix.Kill(-p.PID, syscall.SIGKILL)
			p.Signal(syscall.SIGKILL)
		}
	}
}
