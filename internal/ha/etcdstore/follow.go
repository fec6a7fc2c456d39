package etcdstore

import (
	"context"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/connectivity"

	"smd/internal/ha"
	"smd/internal/sys/clock"
)

const (
	// watchGrace is how long etcd's watch has to deliver a revision before the store looks for itself.
	watchGrace = 10 * time.Millisecond
	// watchTimeout is how long it may hold back a change before it counts as dead.
	watchTimeout = 300 * time.Millisecond
	// rewindCheck is the time between checks that etcd has not been restored from a backup.
	rewindCheck = 5 * time.Second
)

// Watch implements ha.Store. Revisions go back only if etcd's own do, after a restore.
func (s *Store) Watch(ctx context.Context, prefix string) <-chan ha.Update {
	return s.mirror.watch(ctx, s.ctx.Done(), prefix)
}

// follow keeps the mirror in step with etcd. Whatever breaks etcd's watch, be it
// compaction or a dead member, the cure is to read everything again.
func (s *Store) follow() {
	for first := true; first || clock.Sleep(s.ctx, hedge); first = false {
		entries, rev, err := s.List(s.ctx, "")
		if err != nil {
			continue
		}
		if known, _, _ := s.mirror.position(); rev < known {
			s.log.Warn("etcd's revision has gone back: it was restored or replaced", "from", known, "to", rev)
		}
		s.mirror.apply(ha.Update{Reset: true, Rev: rev, Put: entries})
		s.stream(rev)
	}
}

func (s *Store) stream(after ha.Revision) {
	ctx, cancel := s.bound(s.ctx)
	defer cancel()
	client := s.members[s.preferred.Load()].client.Load()
	go func() {
		// The client would resume its watch in silence, also on an etcd that was restored meanwhile.
		client.ActiveConnection().WaitForStateChange(ctx, connectivity.Ready)
		cancel()
	}()
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		defer cancel()
		for resp := range client.Watch(ctx, s.opts.Etcd.Prefix, clientv3.WithPrefix(), clientv3.WithRev(int64(after)+1)) {
			if resp.Err() != nil {
				return
			}
			s.applyEvents(resp.Events)
		}
	}()
	for s.keepsUp(ctx) {
	}
	cancel()
	<-ended
}

func (s *Store) applyEvents(events []*clientv3.Event) {
	var u ha.Update
	for i, event := range events {
		e := s.entry(event.Kv)
		u.Rev = e.Rev
		if event.Type == clientv3.EventTypeDelete {
			u.Deleted = append(u.Deleted, e.Key)
		} else {
			u.Put = append(u.Put, e)
		}
		if i == len(events)-1 || events[i+1].Kv.ModRevision != event.Kv.ModRevision {
			s.mirror.apply(u)
			u = ha.Update{}
		}
	}
}

// keepsUp waits until a call has seen a revision that the mirror lacks, and
// says whether the mirror then reached it. Keys outside the prefix use up
// revisions too, and etcd's own progress notices can overtake its events.
func (s *Store) keepsUp(ctx context.Context) bool {
	select {
	case <-s.mirror.behind:
	case <-time.After(rewindCheck):
		rev, _, _ := s.mirror.position()
		now, err := s.revision(ctx)
		return err == nil && now >= rev
	case <-ctx.Done():
		return false
	}
	_, wanted, _ := s.mirror.position()
	for deadline := time.Now().Add(watchTimeout); clock.Sleep(ctx, watchGrace) && time.Now().Before(deadline); {
		rev, _, keys := s.mirror.position()
		if rev >= wanted {
			return true
		}
		resp, err := callAnyMember(ctx, s, func(ctx context.Context, c *clientv3.Client) (*clientv3.TxnResponse, error) {
			prefix := s.opts.Etcd.Prefix
			return c.Txn(ctx).If(clientv3.Compare(clientv3.ModRevision(prefix).WithPrefix(), "<", int64(rev)+1)).
				Then(clientv3.OpGet(prefix, clientv3.WithPrefix(), clientv3.WithCountOnly())).Commit()
		})
		if err != nil || ha.Revision(resp.Header.GetRevision()) < wanted {
			return false
		}
		// No key is newer and none is gone, so the mirror is right at this revision too.
		if resp.Succeeded && resp.Responses[0].GetResponseRange().GetCount() == int64(keys) {
			s.mirror.advance(rev, ha.Revision(resp.Header.GetRevision()))
		}
	}
	return false
}
