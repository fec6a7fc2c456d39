package datadir

import (
	"encoding/json"
	"net/netip"
	"os"
	"path/filepath"

	"smd/internal/sys/durable"
)

const hostsName = "hosts.json"

// ReadHosts returns where the peers that go by names were last found. It is only a hint, so a file that cannot be read counts as none.
func ReadHosts(dataDir string) (hosts map[string]netip.Addr) {
	data, err := os.ReadFile(filepath.Join(dataDir, hostsName))
	if err != nil || json.Unmarshal(data, &hosts) != nil {
		return nil
	}
	return hosts
}

// WriteHosts replaces that.
func WriteHosts(dataDir string, hosts map[string]netip.Addr) error {
	data, err := json.Marshal(hosts)
	if err != nil {
		return err
	}
	return durable.WriteFile(filepath.Join(dataDir, hostsName), data, 0o600)
}
