// Package lastconfig keeps, in a node's data directory, the cluster's config as
// the node last ran it. A daemon starts from that, so a stale or broken local
// file neither loses it its peers nor restarts its services.
package lastconfig

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"smd/internal/config"
	"smd/internal/ha/durable"
)

const (
	name   = "cluster.yaml"
	header = "# smd wrote this copy of version %d of the cluster's config. Do not edit it."
)

// Write replaces the copy.
func Write(dataDir string, cfg *config.Config, version uint64) error {
	return durable.WriteFile(filepath.Join(dataDir, name), fmt.Appendf(nil, header+"\n%s", version, cfg.Source), 0o600)
}

// Read returns the copy, or nil if there is none. If it has the text of file, which may be nil, it is not parsed again.
func Read(dataDir string, file *config.Config) (cfg *config.Config, version uint64, err error) {
	path := filepath.Join(dataDir, name)
	data, err := os.ReadFile(path) //nolint:gosec // the node's own directory
	if errors.Is(err, fs.ErrNotExist) {
		return nil, 0, nil
	} else if err != nil {
		return nil, 0, err
	}
	first, source, _ := strings.Cut(string(data), "\n")
	if _, err := fmt.Sscanf(first, header, &version); err != nil {
		return nil, 0, fmt.Errorf("%s does not name its version", path)
	}
	if file != nil && file.Source == source {
		return file, version, nil
	}
	if cfg, err = config.Parse(path, []byte(source)); err != nil {
		return nil, 0, err
	}
	return cfg, version, nil
}
