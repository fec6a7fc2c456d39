package proc

import (
	"strconv"
	"strings"
)

// Usage is what some processes hold together.
type Usage struct {
	// Tasks counts processes and threads.
	Tasks int
	// Memory is in bytes. It leaves out the cache of files, which the kernel can take back.
	Memory int64
}

// UsageOf is cheap, and counts a page once for each process that shares it.
func UsageOf(pids []int) (u Usage) {
	for _, pid := range pids {
		status, _ := readSmall("/proc/" + strconv.Itoa(pid) + "/status")
		u.Tasks += int(sumOf(status, "Threads:"))
		u.Memory += sumOf(status, "RssAnon:", "RssShmem:", "VmSwap:") << 10
	}
	return u
}

// ExactMemoryOf counts each page once. The kernel walks all page tables for that.
func ExactMemoryOf(pids []int) (bytes int64) {
	for _, pid := range pids {
		if rollup, err := readSmall("/proc/" + strconv.Itoa(pid) + "/smaps_rollup"); err == nil {
			bytes += sumOf(rollup, "Pss_Anon:", "Pss_Shmem:", "SwapPss:") << 10
		} else {
			bytes += UsageOf([]int{pid}).Memory
		}
	}
	return bytes
}

// sumOf adds up the numbers on the lines that start with the given labels.
func sumOf(text []byte, labels ...string) (sum int64) {
	for _, label := range labels {
		_, rest, _ := strings.Cut(string(text), "\n"+label)
		rest, _, _ = strings.Cut(rest, "\n")
		n, _ := strconv.ParseInt(strings.TrimSpace(strings.TrimSuffix(rest, "kB")), 10, 64)
		sum += n
	}
	return sum
}
