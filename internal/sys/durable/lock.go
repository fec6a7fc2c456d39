package durable

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// ErrInUse means that another process has locked a directory.
var ErrInUse = errors.New("another smd is using it")

// DirLock keeps other processes out of a data directory.
type DirLock struct{ dir *os.File }

// LockDir makes a directory if need be, and locks it without writing to it.
func LockDir(path string) (*DirLock, error) {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, fmt.Errorf("cannot make the data directory: %w", err)
	}
	dir, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot open the data directory: %w", err)
	}
	err = unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		err = fmt.Errorf("%w: stop that one, or choose another --data-dir", ErrInUse)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("data directory %s: %w", path, err), dir.Close())
	}
	return &DirLock{dir}, nil
}

// Unlock does not leave it to Close, since a child between fork and exec shares the lock.
func (l *DirLock) Unlock() error {
	return errors.Join(unix.Flock(int(l.dir.Fd()), unix.LOCK_UN), l.dir.Close())
}
