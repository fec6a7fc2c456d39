package raftstore

import (
	"bytes"
	"os"
	"time"

	"smd/internal/sys/clock"
)

const (
	// markSize is fixed, so that a new mark overwrites the old within one sector.
	markSize = 64
	// markSyncDelay keeps the mark's fsync out of the way of the log's.
	markSyncDelay = 200 * time.Millisecond
)

// readCommitMark returns how far the log was known to be committed. Raft itself forgets
// that, so a node that restarts without quorum would not know its last state, such as a lock.
func readCommitMark(path string) position {
	data, _ := os.ReadFile(path) // without a mark the node only knows less
	if len(data) != markSize || int(data[0]) >= markSize {
		return position{}
	}
	mark, _ := unseal[position](data[1 : 1+int(data[0])])
	return mark
}

// writeCommitMarks follows the commits until the node stops. A failed write is made up for by the next.
func (n *node) writeCommitMarks(path string) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	for ; err != nil; file, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600) {
		if !clock.Sleep(n.ctx, time.Second) {
			return
		}
	}
	defer func() {
		_ = file.Sync()
		_ = file.Close()
	}()
	written := readCommitMark(path)
	var flush <-chan time.Time
	for alive := true; alive; {
		select {
		case <-n.markNow:
		case <-flush:
			_ = file.Sync()
			flush = nil
		case <-n.ctx.Done():
			alive = false
		}
		mark := n.committedHere()
		if mark.Term == 0 || mark.Index <= written.Index {
			continue
		}
		data := seal(mark)
		data = bytes.Join([][]byte{{byte(len(data))}, data, make([]byte, markSize-1-len(data))}, nil)
		if _, err := file.WriteAt(data, 0); err == nil {
			written = mark
		}
		if flush == nil {
			flush = time.After(markSyncDelay)
		}
	}
}

// committedHere is the last entry that is both committed and in this node's log.
func (n *node) committedHere() position {
	if last := n.store.machine.position(); n.disk.termAt(last.Index) == last.Term && last.Term != 0 {
		return last
	}
	if index := n.raft.CommitIndex(); index > n.loaded.Index {
		return position{index, n.disk.termAt(index)}
	}
	return n.loaded
}
