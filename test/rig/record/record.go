// Package record keeps the evidence of when and where a test service ran.
//
// Each run has a file, on which it holds a lock that the kernel drops when the
// run's last process ends. Whoever sees the lock held stamps the file with the
// time. A starting run looks at all the others, so even the shortest overlap
// leaves a stamp, an idle service costs nothing, and a slow observer cannot
// invent one.
package record

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"smd/internal/sys/clock"
	"smd/test/judge"
)

// Run is one life of a service. To is the last moment at which it was seen alive.
type Run struct {
	judge.Span
	PID   int
	Alive bool
}

// A file is a stamp of this size, and then the Run as JSON.
const stampSize = 8

// Begin records that this process is the run r. Children that inherit the file are part of the run.
func Begin(dir string, r Run) (*os.File, error) {
	path := filepath.Join(dir, r.What, fmt.Sprintf("%d-%d.run", r.From, r.PID))
	defer unix.Umask(unix.Umask(0)) // services run as any user
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return nil, err
	}
	f, err := os.Create(path + ".new")
	if err != nil {
		return nil, err
	}
	if err := unix.FcntlFlock(f.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK}); err != nil {
		return nil, err
	}
	body, err := json.Marshal(r)
	if err != nil {
		return nil, err
	}
	if _, err := f.Write(append(make([]byte, stampSize), body...)); err != nil {
		return nil, err
	}
	if err := os.Rename(f.Name(), path); err != nil {
		return nil, err
	}
	return f, watchRivals(f, path, r)
}

// watchRivals stamps each other live run, and this one, for as long as both live.
func watchRivals(own *os.File, ownPath string, r Run) error {
	paths, err := filepath.Glob(filepath.Join(filepath.Dir(ownPath), "*.run"))
	for _, path := range paths {
		rival, _ := look(path)
		if path == ownPath || !rival.Alive || r.Everywhere && rival.Node != r.Node {
			continue
		}
		Stamp(own, Now())
		go func() {
			for rival.Alive {
				time.Sleep(5 * time.Millisecond)
				rival, _ = look(path)
				Stamp(own, Now())
			}
		}()
	}
	return err
}

// Stamp notes that the run of f was alive at the given time.
func Stamp(f *os.File, at clock.Instant) {
	// A lost stamp only shortens the evidence.
	_, _ = f.WriteAt(binary.LittleEndian.AppendUint64(nil, uint64(at)), 0)
}

// Read returns the runs of the services that match a glob pattern, oldest first.
func Read(dir, pattern string) ([]Run, error) {
	paths, err := filepath.Glob(filepath.Join(dir, pattern, "*.run"))
	if err != nil {
		return nil, err
	}
	runs := make([]Run, len(paths))
	for i, path := range paths {
		runs[i], err = look(path)
		if err != nil {
			return nil, err
		}
	}
	slices.SortFunc(runs, func(a, b Run) int { return cmp.Compare(a.From, b.From) })
	return runs, nil
}

// look reads a run, and stamps it if it is alive.
func look(path string) (Run, error) {
	var r Run
	f, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return r, err
	}
	defer f.Close()
	before := Now()
	lock := unix.Flock_t{Type: unix.F_WRLCK}
	if err := unix.FcntlFlock(f.Fd(), unix.F_OFD_GETLK, &lock); err != nil {
		return r, err
	}
	var stamp uint64
	if err := binary.Read(f, binary.LittleEndian, &stamp); err != nil {
		return r, err
	}
	if err := json.NewDecoder(f).Decode(&r); err != nil {
		return r, fmt.Errorf("%s: %w", path, err)
	}
	r.To = max(r.From, clock.Instant(stamp))
	r.Alive = lock.Type != unix.F_UNLCK
	if r.Alive && before > r.To {
		r.To = before
		Stamp(f, before)
	}
	return r, nil
}
