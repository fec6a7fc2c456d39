//go:build chaos

package etcd

import (
	"os"
	"path/filepath"
	"testing"

	"smd/internal/ha/storetest"
	"smd/test/rig"
)

// A node moves to a new lease after each election that it notices. A restore sets etcd's term back, as a wipe does.
func TestAnElectionIsNoticedAfterTheTermWentBack(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1).startAll(t)
	s := c.open(t, t.TempDir(), anyone, 0)
	elections := func() uint64 {
		_, _, err := s.Get(storetest.Context(t), "key")
		rig.Must(t, err)
		return s.Status().LeaderChanges
	}
	elections()
	c.kill(0)
	c.start(t, 0)
	elections()
	c.kill(0)
	rig.Must(t, os.RemoveAll(filepath.Join(c.dir, "m0")))
	c.start(t, 0)
	before := elections()
	c.kill(0)
	c.start(t, 0)
	if elections() == before {
		t.Error("the election went unnoticed")
	}
}
