package exec

import (
	"fmt"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"smd/internal/config"
	"smd/internal/sys/clock"
	"smd/internal/sys/proc"
	"smd/internal/text/say"
)

const (
	usageInterval = 100 * time.Millisecond
	// scanInterval replaces it where finding a tree takes a scan of all processes, and after a look at page tables.
	scanInterval = time.Second
)

// prelude returns the shell's lines that set the umask and the limit on open files.
func prelude(e *config.Exec) string {
	var lines []string
	if e.Umask != "" {
		lines = append(lines, "umask "+e.Umask)
	}
	var own unix.Rlimit
	if n := e.Limits.OpenFiles; n != 0 && unix.Getrlimit(unix.RLIMIT_NOFILE, &own) == nil {
		// Like systemd, go as high as is allowed.
		lines = append(lines, fmt.Sprintf(`ulimit -n %d 2>/dev/null || { ulimit -n %d; echo "smd: open_files is %[2]d, as the guard's hard limit allows no more" >&2; }`,
			n, min(uint64(n), own.Max)))
	}
	return strings.Join(lines, "\n")
}

// enforceLimits kills the service once all its processes together have more memory or tasks than it may.
func (p *Process) enforceLimits() {
	limits := p.service.Exec.Limits
	if limits.Memory == 0 && limits.Processes == 0 {
		return
	}
	for pause := usageInterval; clock.Sleep(p.life, pause) && !closed(p.ended); {
		pause = usageInterval
		pids := p.tree.PIDs()
		usage := proc.UsageOf(pids)
		// Workers share most of their parent's pages, so the cheap figure may be far too high.
		doubtful := limits.Memory != 0 && usage.Memory > limits.Memory
		if doubtful {
			usage.Memory = proc.ExactMemoryOf(pids)
		}
		if doubtful || p.tree.ID().Cgroup == "" {
			pause = scanInterval
		}
		if why := overrun(limits, usage); why != "" {
			p.mu.Lock()
			p.killedFor = why
			p.mu.Unlock()
			p.main().signal(syscall.SIGKILL)
			return
		}
	}
}

func overrun(limits config.Limits, usage proc.Usage) string {
	switch {
	case limits.Memory != 0 && usage.Memory > limits.Memory:
		return fmt.Sprintf("was killed for using %s of memory, over its limit of %s", say.Size(usage.Memory), say.Size(limits.Memory))
	case limits.Processes != 0 && usage.Tasks > limits.Processes:
		return fmt.Sprintf("was killed for having %d processes and threads, over its limit of %d", usage.Tasks, limits.Processes)
	}
	return ""
}
