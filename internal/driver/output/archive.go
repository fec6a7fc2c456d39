package output

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// The limits of an Archive.
const (
	// MaxFile is the size of each of a service's two files.
	MaxFile = 256 << 10
	// MaxAge is how long a file lasts that nothing is added to.
	MaxAge = 90 * 24 * time.Hour
)

// Archive is a directory in which the services' output outlasts the guard. Each line of a file begins with its time.
type Archive string

func (a Archive) files(service string) (older, newer string) {
	newer = filepath.Join(string(a), service+".log")
	return newer + ".1", newer
}

// Add appends lines. When the newer file is full, it takes the place of the older.
func (a Archive) Add(service string, lines []Line) error {
	var text []byte
	for _, line := range lines {
		text = line.Time.UTC().AppendFormat(text, time.RFC3339Nano)
		text = append(text, " "+line.Text+"\n"...)
	}
	if len(text) > MaxFile {
		_, text, _ = bytes.Cut(text[len(text)-MaxFile:], []byte("\n"))
	}
	// Not MkdirAll: a data directory that has been moved away must stay away.
	if err := os.Mkdir(string(a), 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	older, newer := a.files(service)
	if info, err := os.Stat(newer); err == nil && info.Size()+int64(len(text)) > MaxFile {
		if err := os.Rename(newer, older); err != nil {
			return err
		}
	}
	file, err := os.OpenFile(newer, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600) //nolint:gosec // the node's own directory
	if err != nil {
		return err
	}
	_, err = file.Write(text)
	return errors.Join(err, file.Sync(), file.Close())
}

// Before returns the saved lines that are not among those in memory. It skips what a power cut has torn.
func (a Archive) Before(service string, inMemory []Line) (lines []Line) {
	known := map[int64]bool{}
	for _, line := range inMemory {
		known[line.Time.UnixNano()] = true
	}
	older, newer := a.files(service)
	for _, path := range []string{older, newer} {
		data, _ := os.ReadFile(path) //nolint:gosec // the node's own directory
		for record := range bytes.Lines(data) {
			stamp, text, _ := bytes.Cut(bytes.TrimLeft(record, "\x00"), []byte(" "))
			at, err := time.Parse(time.RFC3339Nano, string(stamp))
			if err == nil && known[at.UnixNano()] {
				return lines
			} else if err == nil {
				lines = append(lines, Line{Time: at, Text: lineText(text)})
			}
		}
	}
	return lines
}

// Prune deletes the files that have long been quiet, such as those of a service that was removed.
func (a Archive) Prune() {
	entries, _ := os.ReadDir(string(a))
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && strings.Contains(entry.Name(), ".log") && time.Since(info.ModTime()) > MaxAge {
			_ = os.Remove(filepath.Join(string(a), entry.Name()))
		}
	}
}
