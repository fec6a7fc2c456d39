// Package datadir knows what lies where in a node's data directory.
//
// Beside the store, the directory holds the cluster's config as the node last
// ran it. A daemon starts from that copy, so a stale or broken local file
// neither loses it its peers nor restarts its services.
package datadir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"smd/internal/config"
	"smd/internal/sys/durable"
)

const (
	name   = "cluster.yaml"
	header = "# smd wrote this copy of version %d of the cluster's config. Do not edit it."
)

// StoreDir is where the built-in store keeps its log and snapshots.
func StoreDir(dataDir string) string { return filepath.Join(dataDir, "store") }

// EtcdDir is where a node of a cluster on etcd keeps what it must remember.
func EtcdDir(dataDir string) string { return filepath.Join(dataDir, "etcd") }

// WriteConfig replaces the copy of the cluster's config.
func WriteConfig(dataDir string, cfg *config.Config, version uint64) error {
	return durable.WriteFile(filepath.Join(dataDir, name), fmt.Appendf(nil, header+"\n%s", version, cfg.Source), 0o600)
}

// ReadConfig returns the copy of the cluster's config, or nil if there is none.
// A copy with the same text as file, which may be nil, is not parsed again.
func ReadConfig(dataDir string, file *config.Config) (cfg *config.Config, version uint64, err error) {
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
	cfg, err = config.ParseStored(path, []byte(source))
	if err != nil {
		return nil, 0, err
	}
	return cfg, version, nil
}
