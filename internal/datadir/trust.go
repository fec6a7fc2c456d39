package datadir

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"smd/internal/config"
	"smd/internal/sys/durable"
	"smd/internal/trust"
)

const trustName = "trust.json"

// WriteTrust replaces the record of what the node trusts. Write it before the
// first copy of the config, since a copy alone marks a directory from before vouchers.
func WriteTrust(dataDir string, m trust.Memory) error {
	data, _ := json.Marshal(m) // it holds plain data only
	return durable.WriteFile(filepath.Join(dataDir, trustName), append(data, '\n'), 0o600)
}

// ReadTrust returns what the node last trusted, or first if the directory is new. last and
// version are what ReadConfig gave. The memory is usable even with an error: it is then strict.
func ReadTrust(dataDir string, first trust.Memory, last *config.Config, version uint64) (trust.Memory, error) {
	path := filepath.Join(dataDir, trustName)
	data, err := os.ReadFile(path) //nolint:gosec // the node's own directory
	var m trust.Memory
	switch {
	case errors.Is(err, fs.ErrNotExist) && last == nil:
		return first, nil
	case errors.Is(err, fs.ErrNotExist):
		return m, nil
	case err == nil:
		err = json.Unmarshal(data, &m)
	}
	if err != nil {
		m = trust.Memory{Strict: true}
		err = fmt.Errorf("%s: %w", path, err)
	}
	// The copy is ahead if an older smd has run here meanwhile.
	if last != nil && version > m.Config.Version && (m.Config.Version != 0 || err != nil) {
		m.Config = m.Config.Then(version, last)
	}
	return m, err
}
