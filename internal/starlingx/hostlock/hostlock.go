// Package hostlock keeps an application apply from starting in the middle of a host lock.
//
// StarlingX asks smd whether it may lock a host, then taints the host, and only then tells smd of the lock.
// An apply that began in between would be seen by nobody. So the pre-check first announces the lock and then
// looks for jobs, while an apply first starts its job and then looks for an announcement. Whichever
// comes second sees the other. Both run on the active controller, so an announcement is a file there.
package hostlock

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"smd/internal/config"
)

// Lasts bounds an announcement, since StarlingX does not say when it gives a lock up.
const Lasts = 10 * time.Minute

// Announcements is the directory that has a file for each host that is about to be locked.
type Announcements string

// Of returns a controller's.
func Of(s *config.StarlingX) Announcements { return Announcements(s.Path("/var/run/sm/locking")) }

// Announce says that a host is about to be locked. The host must be a valid name.
func (a Announcements) Announce(host string) error {
	if err := os.MkdirAll(string(a), 0o755); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(string(a), host), []byte("a lock has passed its pre-check\n"), 0o644)
}

// Withdraw ends an announcement. If that fails, it runs out by itself.
func (a Announcements) Withdraw(host string) { _ = os.Remove(filepath.Join(string(a), host)) }

// Pending names the hosts that are about to be locked.
func (a Announcements) Pending() ([]string, error) {
	entries, err := os.ReadDir(string(a))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var hosts []string
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()).Abs() < Lasts {
			hosts = append(hosts, entry.Name())
		}
	}
	return hosts, nil
}
