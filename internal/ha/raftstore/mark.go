package raftstore

import (
	"bytes"
	"os"
	"time"
)

const (
	// markSize is fixed, so that a new mark overwrites the old within one sector.
	markSize = 64
	// markSyncDelay keeps the mark's fsync out of the way of the log's.
	markSyncDelay = 200 * time.Millisecond
)

// readMark returns how far the log was known to be committed. Raft itself
// forgets that, and a node that restarts without quorum would not know that it is locked.
func readMark(path string) position {
	data, _ := os.ReadFile(path) // without a mark the node only knows less
	if len(data) != markSize || int(data[0]) >= markSize {
		return position{}
	}
	mark, _ := unseal[position](data[1 : 1+int(data[0])])
	return mark
}

// keepMark follows the commits until the node stops. A failed write is made up for by the next.
func (n *node) keepMark(path string) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	for ; err != nil; file, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600) {
		if !pause(n.ctx, time.Second, nil) {
			return
		}
	}
	defer func() { _, _ = file.Sync(), file.Close() }()
	written := readMark(path)
	var flush <-chan time.Time
	for alive := true; alive; {
		select {
		case <-n.markNow:
		case <-flush:
			_, flush = file.Sync(), nil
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
	index := n.raft.CommitIndex()
	return position{index, n.disk.termAt(index)}
}
