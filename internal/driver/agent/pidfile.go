package agent

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"smd/internal/config"
	"smd/internal/driver"
	"smd/internal/driver/host"
	"smd/internal/sys/clock"
	"smd/internal/sys/proc"
	"smd/internal/text/textfile"
)

const (
	// writeSlack allows for the coarseness of file times and of process ages.
	writeSlack = time.Second
	// settleTime is how long a new pid file may name a dead process, such as the parent of a daemon.
	settleTime   = 250 * time.Millisecond
	longestPause = 2 * time.Second
)

// pidWatch reports the death of the process that a pid file names. It never signals that process.
type pidWatch struct {
	path  string
	ended func(driver.Result)
	// stale is the file as it was before the start, if there has been one.
	stale *pidFile

	mu     sync.Mutex
	cancel context.CancelFunc
	pid    int
	// named holds the processes that the file has named, as far as they may still live.
	named []pidFile
	// doubted is the file as it was before the start, if its process was not known as the service's.
	// It may be another node's, on a shared disk, so it counts only until the file names another process.
	doubted pidFile
}

type pidFile struct {
	pid     int
	written time.Time
}

func newPIDWatch(s config.Service, ended func(driver.Result)) *pidWatch {
	return &pidWatch{path: s.Traits().PIDFile, ended: ended}
}

// read returns the zero value for a file that is missing or names no PID.
func (w *pidWatch) read(ctx context.Context) pidFile {
	f, _ := proc.Abandonable(ctx, func() (pidFile, error) {
		data, err := textfile.Read(w.path, 4096)
		if err != nil {
			return pidFile{}, err
		}
		info, err := os.Stat(w.path)
		if err != nil {
			return pidFile{}, err
		}
		first, _, _ := strings.Cut(strings.TrimSpace(data), "\n")
		pid, _ := strconv.ParseUint(strings.TrimSpace(first), 10, 31)
		return pidFile{int(pid), info.ModTime()}, nil
	})
	return f
}

// open returns a handle of the file's process, or nil. A process that is
// younger than the file did not write it, and only has the same PID.
func (f pidFile) open() *os.File {
	handle, err := proc.OpenPID(f.pid)
	if err != nil {
		return nil
	}
	if age, alive := proc.Age(f.pid); !alive || age+writeSlack < time.Since(f.written) {
		_ = handle.Close()
		return nil
	}
	return handle
}

func (w *pidWatch) beforeStart(ctx context.Context) {
	if w.path != "" {
		f := w.read(ctx)
		w.stale = &f
		w.mu.Lock()
		defer w.mu.Unlock()
		if !w.knows(f.pid) {
			w.doubted = f
		}
	}
}

// follow watches the service's process from now on, and returns its PID if that is known yet.
func (w *pidWatch) follow(ctx context.Context) int {
	w.mu.Lock()
	pid, watching := w.pid, w.cancel != nil
	w.mu.Unlock()
	if w.path == "" || watching {
		return pid
	}
	f := w.read(ctx)
	handle := f.open()
	if handle != nil {
		pid = f.pid
	}
	watch, cancel := context.WithCancel(context.Background())
	w.mu.Lock()
	w.cancel = cancel
	w.pid = pid
	w.mu.Unlock()
	w.remember(f)
	go w.watch(watch, w.stale, f, handle)
	w.stale = nil
	return pid
}

// resume watches a service that was running a moment ago.
func (w *pidWatch) resume() {
	if w.path != "" {
		watch, cancel := context.WithCancel(context.Background())
		w.cancel = cancel
		go w.watch(watch, &pidFile{}, pidFile{}, nil)
	}
}

func (w *pidWatch) watch(ctx context.Context, stale *pidFile, f pidFile, handle *os.File) {
	if handle == nil {
		f, handle = w.awaitProcess(ctx, stale)
	}
	for handle != nil {
		w.mu.Lock()
		w.pid = f.pid
		w.mu.Unlock()
		w.remember(f)
		_ = proc.AwaitPID(ctx, handle)
		_ = handle.Close()
		// A daemon may hand over to a successor, as nginx does in an upgrade.
		next := w.read(ctx)
		handle = next.open()
		if handle != nil {
			if ctx.Err() != nil {
				_ = handle.Close()
				return
			}
			f = next
		}
	}
	if ctx.Err() == nil {
		w.stop()
		r := host.Failed(driver.Unknown, fmt.Sprintf("lost its process %d, which %s names", f.pid, w.path))
		r.PID = f.pid
		w.ended(r)
	}
}

// awaitProcess waits for the file to name a living process. It returns no
// handle if the start has written the file, and that process is dead already.
func (w *pidWatch) awaitProcess(ctx context.Context, stale *pidFile) (pidFile, *os.File) {
	var last pidFile
	var since time.Time
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, longestPause) {
		if !clock.Sleep(ctx, pause) {
			return last, nil
		}
		f := w.read(ctx)
		if handle := f.open(); handle != nil {
			return f, handle
		}
		if f != last {
			last = f
			since = time.Now()
		}
		if _, alive := proc.Age(f.pid); !alive && f.pid != 0 && stale != nil && f != *stale && time.Since(since) > settleTime {
			return f, nil
		}
	}
}

// remember notes the file's process as the service's, if it lives.
func (w *pidWatch) remember(f pidFile) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if f.pid != 0 && f != w.doubted {
		w.named = slices.DeleteFunc(w.named, func(earlier pidFile) bool { return earlier.pid == w.doubted.pid })
		w.doubted = pidFile{}
	}
	w.add(f)
}

// inherit is remember for a process that the file may no longer name.
func (w *pidWatch) inherit(f pidFile) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.add(f)
}

// add needs the lock.
func (w *pidWatch) add(f pidFile) {
	w.named = slices.DeleteFunc(w.named, func(earlier pidFile) bool { return !earlier.lives() })
	if f.lives() && !w.knows(f.pid) {
		// Unlike the file's own time, this one is not upset by a step of the wall clock.
		w.named = append(w.named, pidFile{f.pid, time.Now()})
	}
}

// certain lists the living processes that are known to be the service's.
func (w *pidWatch) certain() (pids []int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, f := range w.named {
		if f.pid != w.doubted.pid && f.lives() {
			pids = append(pids, f.pid)
		}
	}
	return pids
}

// knows needs the lock.
func (w *pidWatch) knows(pid int) bool {
	return slices.ContainsFunc(w.named, func(f pidFile) bool { return f.pid == pid })
}

func (f pidFile) lives() bool {
	handle := f.open()
	return handle != nil && handle.Close() == nil
}

// beforeChange notes a process that an earlier guard has watched, that someone has put in place of the last, or that
// a failed start has left. A file that no start here has written may be another node's, on a shared disk.
func (w *pidWatch) beforeChange(ctx context.Context, started bool) {
	if w.path == "" || !started && w.stale == nil {
		return
	}
	if f := w.read(ctx); started || f != *w.stale {
		w.remember(f)
	}
}

// survivor returns a process of the service that still lives, or zero. With wait, each has until ctx ends.
func (w *pidWatch) survivor(ctx context.Context, wait bool) int {
	w.mu.Lock()
	named := slices.Clone(w.named)
	w.mu.Unlock()
	for _, f := range named {
		if handle := f.open(); handle != nil {
			ended := wait && proc.AwaitPID(ctx, handle) == nil
			_ = handle.Close()
			if !ended {
				return f.pid
			}
		}
	}
	return 0
}

func (w *pidWatch) stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.cancel != nil {
		w.cancel()
	}
	w.cancel = nil
	w.pid = 0
}
