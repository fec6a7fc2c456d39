package fm

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"smd/internal/sys/durable"
	"smd/internal/text/textfile"
)

const (
	// maxSpooled bounds the logs that wait for the fault manager. The oldest give way.
	maxSpooled   = 1000
	maxSpoolSize = 4 << 20
)

// spool is the logs that have yet to be delivered. It is kept in a file, so that it outlasts pmon's SIGKILL.
type spool struct {
	// After is the revision of the last event that was looked at.
	After int64
	Logs  []Record
}

// readSpool reports false if there is none, as after a boot.
func readSpool(path string) (s spool, found bool, err error) {
	text, err := textfile.Read(path, maxSpoolSize)
	if errors.Is(err, fs.ErrNotExist) {
		return spool{}, false, nil
	}
	if err == nil {
		err = json.Unmarshal([]byte(text), &s)
	}
	if err != nil {
		return spool{}, false, err
	}
	return s, true, nil
}

func (s *spool) add(logs []Record) {
	for _, r := range logs {
		r.Reason = field(r.Reason)
		s.Logs = append(s.Logs, r)
	}
	s.Logs = s.Logs[max(0, len(s.Logs)-maxSpooled):]
}

func (s *spool) save(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	data, err := json.Marshal(s)
	if err != nil {
		return err
	}
	return durable.WriteFile(path, data, 0o600)
}
