package raftstore

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"
)

var errDirLost = errors.New("it was deleted or replaced")

// dbFileWatch notices when the open database is no longer the one that a restart would find.
// The kernel lets writes to a deleted file succeed, and they would be acknowledged and then lost.
type dbFileWatch struct {
	file   *os.File
	opened fs.FileInfo
	// head is the start of bolt's two meta pages after this node's last write. Every write changes one.
	head [2][128]byte
}

func watchDBFile(path string) (*dbFileWatch, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	w := &dbFileWatch{file: file}
	w.opened, err = file.Stat()
	if err == nil {
		w.head, err = w.readHead()
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return w, nil
}

// inPlace returns an error unless the file still has its name.
func (w *dbFileWatch) inPlace() error {
	named, err := os.Stat(w.file.Name())
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || (err == nil && !os.SameFile(named, w.opened)) {
		return errDirLost
	}
	return err
}

// check also finds a file that was copied over. No write may be under way.
func (w *dbFileWatch) check() error {
	if err := w.inPlace(); err != nil {
		return err
	}
	head, err := w.readHead()
	if err == nil && head != w.head {
		return errDirLost
	}
	return err
}

// guard runs a write, and fails it unless the file was this node's own before and after.
func (w *dbFileWatch) guard(write func() error) error {
	if err := w.check(); err != nil {
		return err
	}
	err := write()
	if head, readErr := w.readHead(); readErr == nil {
		w.head = head
	}
	if err != nil {
		return err
	}
	return w.inPlace()
}

func (w *dbFileWatch) readHead() (head [2][128]byte, err error) {
	for page := range head {
		// A file that was cut short leaves zeros here, which differ too.
		_, err := w.file.ReadAt(head[page][:], int64(page*os.Getpagesize()))
		if err != nil && !errors.Is(err, io.EOF) {
			return head, err
		}
	}
	return head, nil
}
