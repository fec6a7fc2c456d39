//go:build chaos

package etcd

import (
	"context"
	"syscall"
	"testing"
	"time"

	"smd/internal/ha/storetest"
	"smd/test/rig"
)

// A member that is wiped, and started without its peers, founds an etcd of its own.
func TestAMemberOfAnotherEtcdIsUsedOnlyOnceTheFirstIsGone(t *testing.T) {
	t.Parallel()
	c, other := newCluster(t, 1).startAll(t), newCluster(t, 1)
	s := openAt(t, t.TempDir(), anyone, c.endpoint(0), other.endpoint(0))
	storetest.Put(t, s, "key", "ours")
	storetest.Put(t, other.startAll(t).open(t, t.TempDir(), anyone, 0), "key", "theirs")
	value := func() string {
		e, _, err := s.Get(storetest.Context(t), "key")
		rig.Must(t, err)
		return string(e.Value)
	}

	rig.Must(t, c.processes[0].Process.Signal(syscall.SIGSTOP))
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	if e, _, err := s.Get(ctx, "key"); err == nil && string(e.Value) != "ours" {
		t.Fatal("a short silence sent the store to another etcd")
	}
	rig.Must(t, c.processes[0].Process.Signal(syscall.SIGCONT))
	if value() != "ours" {
		t.Fatal("the store has not come back to its etcd")
	}

	c.kill(0)
	if value() != "theirs" {
		t.Error("the store has not gone over to the only etcd that is left")
	}
}
