package datadir

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"smd/internal/engine"
	"smd/internal/sys/durable"
)

const memoryName = "clusters.json"

// ReadMemory returns what the node knows of the clusters of its name. Without a file it knows nothing.
func ReadMemory(dataDir string) (engine.Memory, error) {
	var memory engine.Memory
	path := filepath.Join(dataDir, memoryName)
	data, err := os.ReadFile(path) //nolint:gosec // the node's own directory
	if errors.Is(err, fs.ErrNotExist) {
		return memory, nil
	} else if err != nil {
		return memory, err
	}
	if err := json.Unmarshal(data, &memory); err != nil {
		return engine.Memory{}, fmt.Errorf("%s is damaged: %w", path, err)
	}
	return memory, nil
}

// WriteMemory replaces what the node knows of the clusters of its name.
func WriteMemory(dataDir string, memory engine.Memory) error {
	data, err := json.Marshal(memory)
	if err != nil {
		return err
	}
	return durable.WriteFile(filepath.Join(dataDir, memoryName), data, 0o600)
}

// ForgetMemory is for a node on which an operator starts the cluster over. That stops no service, so those that have yet to stop are kept.
func ForgetMemory(dataDir string) error {
	if memory, _ := ReadMemory(dataDir); len(memory.Unfinished.Outgoing) > 0 {
		return WriteMemory(dataDir, engine.Memory{Unfinished: memory.Unfinished})
	}
	err := os.Remove(filepath.Join(dataDir, memoryName))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
