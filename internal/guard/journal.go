package guard

import (
	"encoding/json"
	"errors"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"smd/internal/driver"
	"smd/internal/guard/core"
	"smd/internal/sys/clock"
	"smd/internal/sys/wakeup"
	"smd/internal/text/textfile"
)

const (
	// journalWait is the longest that a start waits for its record.
	journalWait = 20 * time.Millisecond
	// pruneDelay lets several stops share one rewrite. A record that stays too long costs at worst a needless stop.
	pruneDelay = 100 * time.Millisecond
	// journalCheck is how often the guard looks whether the file is still there.
	journalCheck = time.Second
	// journalReserve is set aside for the records of starts, in case the file system fills up. It holds a few hundred.
	journalReserve = 256 << 10
)

var errReplaced = errors.New("its directory was removed, and another guard has taken that place")

// journal tells the next guard what this one has left. The file holds one JSON value of type leftovers, and
// then one for each unit that has started since. It is not synced, since nothing in it matters after a reboot.
type journal struct {
	path string
	wake wakeup.Signal

	mu      sync.Mutex
	added   []driver.Unit
	stale   bool // the file is to be written afresh
	pruning bool
	next    *journalWrite
	// lost is that of the last write.
	lost error
}

// journalWrite is one turn of the writer. Once done is closed, lost says why the file lacks its records, if it does.
type journalWrite struct {
	done chan struct{}
	lost error
}

func newJournal(h home) *journal {
	return &journal{path: h.path("journal"), wake: wakeup.New(), next: &journalWrite{done: make(chan struct{})}}
}

// read returns nothing for a journal that is missing, damaged or of another boot.
func (j *journal) read() leftovers {
	var l leftovers
	data, err := textfile.Read(j.path, maxMessage)
	in := json.NewDecoder(strings.NewReader(data))
	if err != nil || in.Decode(&l) != nil || l.Boot != clock.BootID() {
		return leftovers{}
	}
	for {
		var u driver.Unit
		if in.Decode(&u) != nil {
			return l
		}
		l.Units = append(slices.DeleteFunc(l.Units, func(old driver.Unit) bool { return old.Service.Name == u.Service.Name }), u)
	}
}

// add asks for the record of a unit that is about to start.
func (j *journal) add(u driver.Unit) *journalWrite {
	return j.ask(func() { j.added = append(j.added, u) })
}

// rewrite asks for the whole file afresh.
func (j *journal) rewrite() *journalWrite {
	return j.ask(func() {
		j.stale = true
		j.pruning = false
	})
}

func (j *journal) ask(note func()) *journalWrite {
	j.mu.Lock()
	defer j.mu.Unlock()
	note()
	j.wake.Raise()
	return j.next
}

// prune soon drops the records of what has stopped.
func (j *journal) prune() {
	j.mu.Lock()
	defer j.mu.Unlock()
	if !j.pruning {
		j.pruning = true
		time.AfterFunc(pruneDelay, func() { j.rewrite() })
	}
}

// await waits for a write, but not for a slow disk. A slow write is expected to end as the last one did.
func (j *journal) await(w *journalWrite) (lost error) {
	if w == nil {
		return nil
	}
	select {
	case <-w.done:
		return w.lost
	case <-time.After(journalWait):
		j.mu.Lock()
		defer j.mu.Unlock()
		return j.lost
	}
}

// runJournal does all writing of the journal, so that nothing else waits for the disk.
func (g *guard) runJournal() {
	j, boot := g.journal, clock.BootID()
	failing := false
	// sound says that the next guard would read a record that is added to the file.
	sound := j.read().Boot != ""
	for range j.wake {
		j.mu.Lock()
		added, stale, turn := j.added, j.stale, j.next
		j.added = nil
		j.stale = false
		j.next = &journalWrite{done: make(chan struct{})}
		j.mu.Unlock()
		var err error
		replaced := g.replaced()
		sound = sound && !replaced && j.append(added) == nil
		if replaced {
			err = errReplaced
		} else if stale || failing || !sound {
			g.mu.Lock()
			l := leftovers{Boot: boot, Scope: g.scope, Node: g.node, Units: g.core.Journal(), StopOrder: g.core.StopOrder(), ResetWithin: g.resetWithin}
			g.mu.Unlock()
			err = j.write(l)
		}
		if err != nil && !failing {
			g.log.Warn("cannot write the guard's journal", "error", err)
		}
		failing = err != nil
		sound = sound || !failing
		if !sound {
			turn.lost = err
		}
		j.mu.Lock()
		j.lost = turn.lost
		j.mu.Unlock()
		close(turn.done)
	}
}

// keepFiles puts back what someone has removed. A sweep has only the journal to go by, and the next daemon only the socket.
func (g *guard) keepFiles() {
	for range time.Tick(journalCheck) {
		removed := g.home.lacks("journal") || g.home.lacks("lock")
		g.mu.Lock()
		alone, done := !g.core.HasDaemon(), g.core.Closing() && g.core.Clean()
		g.mu.Unlock()
		switch {
		case alone && g.replaced():
			// No daemon can find this guard now, and it would take its successor's units for strays.
			g.log.Warn("the guard stops everything", "reason", errReplaced)
			g.step(core.StopSignal{})
			return
		case removed && !done && g.home.prepare() == nil:
			if err := g.listenAgain(); err != nil {
				g.log.Warn("no daemon can find the guard", "error", err)
			}
			g.journal.rewrite()
		}
	}
}

// replaced reports whether the files in the guard's directory are a successor's.
func (g *guard) replaced() bool {
	g.mu.Lock()
	lock := g.lock
	g.mu.Unlock()
	return g.home.passedFrom(lock)
}

func (j *journal) append(units []driver.Unit) error {
	file, err := os.OpenFile(j.path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	for _, u := range units {
		err = errors.Join(err, json.NewEncoder(file).Encode(u))
	}
	return errors.Join(err, file.Close())
}

func (j *journal) write(l leftovers) error {
	data, err := json.Marshal(l)
	if err != nil {
		return err
	}
	next := j.path + ".new"
	if err := writeWithReserve(next, data); err != nil {
		_ = os.Remove(next)
		if errors.Is(err, unix.ENOSPC) && j.overwrite(data) == nil {
			return nil
		}
		return err
	}
	// Renaming over a file makes ext4 write it out first, and an exchange does not.
	if unix.Renameat2(unix.AT_FDCWD, next, unix.AT_FDCWD, j.path, unix.RENAME_EXCHANGE) == nil {
		return os.Remove(next)
	}
	return os.Rename(next, j.path)
}

// overwrite is for a file system that has no room for a second file. The reserve takes what is new, and blanks cover the rest.
func (j *journal) overwrite(data []byte) error {
	file, err := os.OpenFile(j.path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	data = append(data, strings.Repeat(" ", max(int(info.Size())-len(data), 0))...)
	// A write that ran out of room would spoil the records that are there.
	if err := unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_KEEP_SIZE, 0, int64(len(data))); err != nil {
		return err
	}
	_, err = file.Write(data)
	return err
}

func writeWithReserve(path string, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	// Some file systems cannot set room aside, and the journal goes without.
	if full := unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_KEEP_SIZE, 0, int64(len(data))+journalReserve); errors.Is(full, unix.ENOSPC) {
		err = full
	} else {
		_, err = file.Write(data)
	}
	return errors.Join(err, file.Close())
}
